// A pipeline that is sent again under the same ids, while one partition is slow to take its command.
import { Client } from '../../src'
import { Producer } from '../../src/kafka/producer/producer'
import { shardOf } from '../../src/protocol/partition'
import { CliProcess } from '../support/cli-process'
import { Deployment } from '../support/deployment'

const SLOW_MS = 700

let deployment, server, fault
beforeAll(async () => {
  deployment = new Deployment()
  server = await deployment.server()
  await deployment.worker({ step: ({ payload, results }) => [payload, ...Object.values(results).flat()] })
  const { send } = Producer.prototype
  jest.spyOn(Producer.prototype, 'send').mockImplementation(async function (target, records) {
    const isHit = fault && target.topic.endsWith('.jobs') && records.some(({ key }) => key === fault.jobId)
    if (isHit) await fault.strike()
    return send.call(this, target, records)
  })
})
beforeEach(() => void (fault = null))
afterAll(() => deployment.close())

/** The last step comes first. */
const chain = (ids, payload) =>
  ids
    .map((jobId, index) => ({ jobId, type: 'step', payload, after: index > 0 ? [ids[index - 1]] : undefined }))
    .reverse()
const numbered = (name, length) => Array.from({ length }, (_, index) => `${name}-${index}`)
/** Listed last step first, the order within its keys contradicts `after`. */
const throughKeys = (name) => [`{${name}}a`, `{${name}2}b`, `{${name}}c`, `{${name}2}d`]

function clientOverHttp() {
  const client = new Client({ url: server.url })
  deployment.adopt({ kill: () => client.close() })
  return client
}

const overKafka = (jobs) => deployment.client.scheduleMany(jobs)
const overHttp = (jobs) => clientOverHttp().scheduleMany(jobs)
const inBatch = (jobs) => deployment.client.batch(jobs)

/** Large jobs come between the steps, so that these are in different batches. */
function padded([last, first]) {
  const payload = String(first.payload).repeat(450_000)
  const padding = numbered('padding', 5).map((jobId) => ({ jobId, type: 'step', runAt: '2099-01-01T00:00Z', payload }))
  return [last, ...padding, first]
}

const applyInBatches = (jobs) => deployment.client.operations.apply({ jobs: padded(jobs) })

function importInBatches(jobs) {
  const lines = padded(jobs).map(({ jobId, runAt, ...rest }) =>
    JSON.stringify({ job_id: jobId, run_at: runAt, ...rest }),
  )
  return new CliProcess(['import', '-', '--url', server.url], { input: lines.join('\n') }).output()
}

test.each([
  [numbered('kafka', 3), overKafka],
  [numbered('url', 3), overHttp],
  [numbered('short-batch', 3), inBatch],
  [numbered('long-batch', 7), inBatch],
  [numbered('applied', 2), applyInBatches],
  [numbered('imported', 2), importInBatches],
  [throughKeys('kafka'), overKafka],
  [throughKeys('url'), overHttp],
  [throughKeys('batch'), inBatch],
])('no step takes the last round for this one: %j', async (ids, send) => {
  expect(shardOf(ids[0], 4)).not.toBe(shardOf(ids[1], 4))
  const lastResult = () => deployment.client.result(ids.at(-1))
  await send(chain(ids, 1))
  expect(await lastResult()).toEqual(ids.map(() => 1))
  fault = { jobId: ids[0], strike: () => new Promise((resolve) => setTimeout(resolve, SLOW_MS)) }
  await send(chain(ids, 2))
  expect(await lastResult()).toEqual(ids.map(() => 2))
})

test('a batch sends no job whose earlier step Kafka has not taken', async () => {
  fault = { jobId: 'broken-0', strike: () => Promise.reject(new Error('no leader')) }
  expect(await deployment.client.batch(chain(numbered('broken', 2), 1))).toMatchObject([
    { outcome: 'unavailable', code: 'not_ready' },
    { outcome: 'unavailable', code: 'outcome_unknown' },
  ])
  expect(await deployment.client.get('broken-1')).toBeNull()
})

test('apply sends no later batch while Kafka has not taken an earlier step', async () => {
  const ids = numbered('retried', 2)
  await applyInBatches(chain(ids, 3))
  await deployment.client.result(ids[1])
  let waiterBeforeRetry
  const noteWaiter = async () => void (waiterBeforeRetry = await deployment.client.get(ids[1]))
  const strikes = [() => Promise.reject(new Error('no leader')), noteWaiter]
  fault = { jobId: ids[0], strike: () => strikes.shift()() }
  await applyInBatches(chain(ids, 4))
  expect(waiterBeforeRetry.payload).toBe(3)
  expect(await deployment.client.result(ids[1])).toEqual([4, 4])
})

test('a long chain of new jobs takes one write for each shard', async () => {
  Producer.prototype.send.mockClear()
  const outcomes = await deployment.client.batch(chain(numbered('new', 500), 1).map((job) => ({ ...job, delay: '1h' })))
  expect(outcomes.map(({ outcome }) => outcome)).toEqual(Array(500).fill('created'))
  expect(Producer.prototype.send.mock.calls.filter(([{ topic }]) => topic.endsWith('.jobs'))).toHaveLength(4)
})
