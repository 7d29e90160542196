// A pipeline that is sent again under the same ids, while one partition is slow to take its command.
import { Client } from '../../src'
import { Producer } from '../../src/kafka/producer/producer'
import { shardOf } from '../../src/protocol/partition'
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
const chain = (name, length, payload) =>
  Array.from({ length }, (_, index) => ({
    jobId: `${name}-${index}`,
    type: 'step',
    payload,
    after: index > 0 ? [`${name}-${index - 1}`] : undefined,
  })).reverse()

function clientOverHttp() {
  const client = new Client({ url: server.url })
  deployment.adopt({ kill: () => client.close() })
  return client
}

test.each([
  ['kafka', 3, (jobs) => deployment.client.scheduleMany(jobs)],
  ['url', 3, (jobs) => clientOverHttp().scheduleMany(jobs)],
  ['short-batch', 3, (jobs) => deployment.client.batch(jobs)],
  ['long-batch', 7, (jobs) => deployment.client.batch(jobs)],
])('no step takes the last round for this one: %s', async (name, length, send) => {
  expect(shardOf(`${name}-0`, 4)).not.toBe(shardOf(`${name}-1`, 4))
  const lastResult = () => deployment.client.result(`${name}-${length - 1}`)
  await send(chain(name, length, 1))
  expect(await lastResult()).toEqual(Array(length).fill(1))
  fault = { jobId: `${name}-0`, strike: () => new Promise((resolve) => setTimeout(resolve, SLOW_MS)) }
  await send(chain(name, length, 2))
  expect(await lastResult()).toEqual(Array(length).fill(2))
})

test('a batch sends no job whose earlier step Kafka has not taken', async () => {
  fault = { jobId: 'broken-0', strike: () => Promise.reject(new Error('no leader')) }
  expect(await deployment.client.batch(chain('broken', 2, 1))).toMatchObject([
    { outcome: 'unavailable', code: 'not_ready' },
    { outcome: 'unavailable', code: 'outcome_unknown' },
  ])
  expect(await deployment.client.get('broken-1')).toBeNull()
})

test('a long chain of new jobs takes one write for each shard', async () => {
  Producer.prototype.send.mockClear()
  const outcomes = await deployment.client.batch(chain('new', 500, 1).map((job) => ({ ...job, delay: '1h' })))
  expect(outcomes.map(({ outcome }) => outcome)).toEqual(Array(500).fill('created'))
  expect(Producer.prototype.send.mock.calls.filter(([{ topic }]) => topic.endsWith('.jobs'))).toHaveLength(4)
})
