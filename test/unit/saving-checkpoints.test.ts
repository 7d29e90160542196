import { Attempts } from '../../src/worker/engine/attempts'

beforeEach(() => jest.useFakeTimers())
afterEach(() => jest.useRealTimers())

test('an attempt does not time out while Kafka lacks its checkpoint, and then has its whole timeout', async () => {
  const reports = []
  let acknowledge
  const flushed = new Promise((resolve) => (acknowledge = resolve))
  const attempts = new Attempts({
    reporter: { add: (_, report) => reports.push(report), flush: () => flushed },
    handlerThread: { run: () => 0, hasStarted: () => true },
    startGate: { noteAbortPosted() {} },
    post() {},
  })
  const execution = { token: 't', timeout_ms: 1000, payload: Buffer.from('1') }
  attempts.start(attempts.claim([{ id: 1, shard: 0, execution }], null, () => {}))
  void attempts.saveCheckpoint(1, '1')
  await jest.advanceTimersByTimeAsync(5000)
  acknowledge(true)
  await jest.advanceTimersByTimeAsync(900)
  expect(reports.filter(({ code }) => code === 'timeout')).toEqual([])
  await jest.advanceTimersByTimeAsync(200)
  expect(reports.at(-1)).toMatchObject({ code: 'timeout' })
})
