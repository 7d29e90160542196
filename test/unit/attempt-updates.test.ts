import { LIMITS } from '../../src/model/limits'
import { Executor } from '../../src/worker/handlers/executor'
import { readHandlers } from '../../src/worker/handlers/read-handlers'
import { Attempts } from '../../src/worker/engine/attempts'
import { ClaimGroup } from '../../src/claiming/offset-committer'
import { pack } from '../../src/worker/messages'
import { recordingLogger } from '../support/kafka-tools'

const endOfTurn = () => new Promise((resolve) => setImmediate(resolve))

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick', 'Date'] }))
afterEach(() => void jest.useRealTimers())

/** A worker's two halves, on one thread and with no Kafka. */
function workerOf(handler) {
  const [messages, reports, logger] = [[], [], recordingLogger()]
  const post = (message) => {
    messages.push(message)
    attempts.update(message)
  }
  const executor = new Executor(readHandlers({ t: handler }), { post, now: () => new Date(), logger, concurrency: 9 })
  const attempts = new Attempts({
    reporter: { add: (_, report) => reports.push(report), flush: async () => true },
    handlerThread: { run: () => 0 },
    logger,
  })
  let lastId = 0
  const start = (...payloads) => {
    const claimed = payloads.map((payload) => {
      const id = ++lastId
      const execution = { job_id: `job-${id}`, type: 't', token: `${id}`, timeout_ms: 60_000 }
      return { id, shard: 0, headers: null, execution: { ...execution, payload: Buffer.from(payload) } }
    })
    const packed = pack(claimed)
    const taken = attempts.claim(claimed, new ClaimGroup(), () => {})
    attempts.start(taken)
    attempts.reportStarts(taken)
    executor.runAll(packed, () => true)
  }
  const afterStarts = () =>
    reports.filter(({ event }) => event !== 'attempt.started').map(({ job_id, event, logs }) => [job_id, event, logs])
  return { start, messages, afterStarts }
}

test('the logs and results of one turn share a message, and each report has its own logs', async () => {
  const { start, messages, afterStarts } = workerOf(async ({ payload, log }) => {
    log('job', payload)
    await null
    log('done')
    if (payload === 2) throw new Error('no')
  })
  start('1', '2', '{not JSON')
  await endOfTurn()
  expect(messages).toHaveLength(1)
  expect(afterStarts().sort()).toEqual([
    ['job-1', 'attempt.succeeded', 'job 1\ndone'],
    ['job-2', 'attempt.failed', 'job 2\ndone'],
    ['job-3', 'attempt.failed', undefined],
  ])
})

test('a log line waits for the next heartbeat, and the outcome has the end of all lines', async () => {
  let job, finish
  const { start, afterStarts } = workerOf((given) => new Promise((resolve) => ([job, finish] = [given, resolve])))
  start('null')
  job.log('first')
  await endOfTurn()
  await jest.advanceTimersByTimeAsync(3900)
  expect(afterStarts()).toEqual([])
  await jest.advanceTimersByTimeAsync(4200)
  job.log('x'.repeat(LIMITS.logsLength))
  await endOfTurn()
  job.log('last')
  finish()
  await Promise.resolve()
  job.log('too late')
  await endOfTurn()
  expect(afterStarts()).toEqual([
    ['job-1', 'attempt.heartbeat', 'first'],
    ['job-1', 'attempt.heartbeat', undefined],
    ['job-1', 'attempt.succeeded', `…${'x'.repeat(LIMITS.logsLength - 6)}\nlast`],
  ])
})

test('a result is sent before more handlers start, since those may block the event loop', () => {
  const seen = []
  const { start, afterStarts } = workerOf(() => void seen.push(afterStarts().length))
  start('1')
  start('2')
  expect(seen).toEqual([0, 1])
})
