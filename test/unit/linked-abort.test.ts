import { getEventListeners, once } from 'node:events'
import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { linkedAbort } from '../../src/support/linked-abort'

test('a timeout that nothing else refers to fires after a garbage collection', async () => {
  setFlagsFromString('--expose-gc')
  const collectGarbage = runInNewContext('gc')
  const { signal } = linkedAbort(new AbortController().signal, undefined, AbortSignal.timeout(50))
  const aborted = once(signal, 'abort')
  await setImmediate()
  collectGarbage()
  await aborted
  expect(signal.reason.name).toBe('TimeoutError')
})

test('a source has one listener for all its links, and none once they have ended', () => {
  const [first, second] = [new AbortController(), new AbortController()]
  const listenerCount = () => getEventListeners(first.signal, 'abort').length
  const [done, ...others] = Array.from({ length: 20 }, () => linkedAbort(first.signal, second.signal))
  done.abort('done')
  expect([listenerCount(), others[0].signal.aborted]).toEqual([1, false])
  second.abort('why')
  const late = linkedAbort(first.signal, second.signal)
  expect([...others, late].map(({ signal }) => signal.reason)).toEqual(Array(20).fill('why'))
  expect(listenerCount()).toBe(0)
})
