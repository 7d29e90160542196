import { recordingLogger } from '../support/kafka-tools'

jest.mock('../../src/support/real-timers', () => ({
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (timer) => clearTimeout(timer),
  setImmediate: (callback) => setTimeout(callback, 0),
}))
// An import would load these before the mock is set.
const { Executor } = require('../../src/worker/handlers/executor')
const { readHandlers } = require('../../src/worker/handlers/read-handlers')

beforeEach(() => void jest.useFakeTimers())
afterEach(() => void jest.useRealTimers())

function executorOf(handler) {
  const options = { post() {}, now: () => new Date(), logger: recordingLogger(), concurrency: 1 }
  const executor = new Executor(readHandlers({ t: handler }), options)
  const details = { type: 't', scheduledTime: 0, attempt: 1, maxAttempts: 1, startBy: Infinity, headers: null }
  const start = (id, timeoutMs = 900_000) => executor.run({ ...details, id, jobId: `job-${id}`, timeoutMs }, `${id}`)
  return { executor, start }
}

test('a call that hangs gives up its place 30 seconds after its jobs were aborted', async () => {
  const handle = jest.fn(() => new Promise(() => {}))
  const { executor, start } = executorOf({ batch: { size: 1 }, handle })
  void [start(1), start(2)]
  await jest.advanceTimersByTimeAsync(60_000)
  executor.abort(1, 'timeout')
  await jest.advanceTimersByTimeAsync(29_000)
  expect(handle).toHaveBeenCalledTimes(1)
  await jest.advanceTimersByTimeAsync(2000)
  expect(handle).toHaveBeenCalledTimes(2)
})

test('a job waits for its batch for at most half of its timeout', async () => {
  const handle = jest.fn()
  const { start } = executorOf({ batch: { size: 9, wait: '30s' }, handle })
  void [start(1), start(2, 10_000)]
  await jest.advanceTimersByTimeAsync(4900)
  expect(handle).not.toHaveBeenCalled()
  await jest.advanceTimersByTimeAsync(200)
  expect(handle.mock.calls).toMatchObject([[[{ payload: 1 }, { payload: 2 }]]])
})
