// A pipeline that is sent again under the same ids, while one partition is slow to take its command.
import { Client } from '../../src'
import { Producer } from '../../src/kafka/producer/producer'
import { LIMITS } from '../../src/model/limits'
import { shardOf } from '../../src/protocol/partition'
import { CliProcess } from '../support/cli-process'
import { Deployment, http } from '../support/deployment'
import { until } from '../support/until'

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
/** When the last step is listed first, each key's order contradicts `after`. */
const throughKeys = (name) => [`{${name}}a`, `{${name}2}b`, `{${name}}c`, `{${name}2}d`]

function clientOverHttp() {
  const client = new Client({ url: server.url })
  deployment.adopt({ kill: () => client.close() })
  return client
}

const overKafka = (jobs) => deployment.client.scheduleMany(jobs)
const overHttp = (jobs) => clientOverHttp().scheduleMany(jobs)
const inBatch = (jobs) => http(server, 'POST', '/batch', jobs.map(toWire))
const toWire = ({ jobId, runAt, ifVersion, ...rest }) => ({
  job_id: jobId,
  run_at: runAt,
  if_version: ifVersion,
  ...rest,
})

/** Large jobs come between the steps, so that these are in different batches. */
function padded([last, first]) {
  const payload = String(first.payload).repeat(450_000)
  const padding = numbered('padding', 5).map((jobId) => ({ jobId, type: 'step', runAt: '2099-01-01T00:00Z', payload }))
  return [last, ...padding, first]
}

const applyInBatches = (jobs) => deployment.client.operations.apply({ jobs: padded(jobs) })

function importInBatches(jobs) {
  const lines = padded(jobs).map((job) => JSON.stringify(toWire(job)))
  return new CliProcess(['import', '-', '--url', server.url], { input: lines.join('\n') }).output()
}

async function expectOldStepToWait(ids, send, flaw) {
  const { client } = deployment
  const [[oldLast, oldFirst], [last, first]] = [chain(ids, 1), chain(ids, 2)]
  await send([oldLast, { ...oldFirst, delay: '1h' }])
  await until(async () => (await client.get(ids[1]))?.dependencies[0].state === 'unfinished')
  await Promise.allSettled([send([first, { ...last, ...flaw }])])
  await until(async () => (await client.get(ids[1])).dependencies[0].state === 'succeeded')
  expect((await client.get(ids[1])).waitingFor).toMatchObject({ reason: 'call', ownCommand: true })
  await send([last])
  expect(await client.result(ids[1])).toEqual([2, 2])
}

test.each([
  [numbered('kafka', 3), overKafka],
  [numbered('url', 3), overHttp],
  [numbered('in-batch', 3), inBatch],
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

describe.each([
  ['kafka', overKafka],
  ['url', overHttp],
  ['batch', inBatch],
])('over %s', (way, send) => {
  test('a pipeline that is sent again halfway runs its last step once, with the new results', async () => {
    const [ids, gate, last] = [numbered(`halfway-${way}`, 8), `gate-${way}`, `last-${way}`]
    const roundOf = (payload, delay) => [
      ...chain(ids, payload),
      { jobId: gate, type: 'step', payload, delay },
      { jobId: last, type: 'step', payload, after: [ids.at(-1), gate] },
    ]
    await send(roundOf(1, '1h'))
    await deployment.client.result(ids.at(-1))
    await send(roundOf(2))
    await deployment.seen({ jobId: last, event: 'run.succeeded' })
    const { history } = await deployment.client.get(last)
    expect(history.map(({ result }) => result)).toEqual([Array(10).fill(2)])
  })

  test("a parent that is sent again halfway does not count a child's earlier run", async () => {
    const ids = numbered(`family-${way}`, 40)
    const [parent, slow, quick] = [0, 1, 2].map((shard) => ids.find((jobId) => shardOf(jobId, 4) === shard))
    const roundOf = (payload, delay) => [
      { jobId: slow, type: 'step', payload, parent },
      { jobId: quick, type: 'step', payload, parent, delay },
      { jobId: parent, type: 'step', payload, children: 2 },
    ]
    await send(roundOf(1, '1h'))
    await until(async () => (await deployment.client.get(parent)).childCounts.succeeded === 1)
    const isHeld = async () => (await deployment.client.get(parent)).waitingFor?.childCommands === 1
    fault = { jobId: slow, strike: () => deployment.client.result(quick).then(() => until(isHeld)) }
    await send(roundOf(2))
    expect(await deployment.client.result(parent)).toEqual([2])
    expect((await deployment.client.get(slow)).history.at(-1).result).toEqual([2])
  })

  test('a step whose own command is refused does not run on the new result', async () => {
    await expectOldStepToWait(numbered(`outdated-${way}`, 2), send, { ifVersion: 7 })
  })

  test('a step waits until a refused one has been corrected', async () => {
    const ids = numbered(`refused-${way}`, 2)
    await send(chain(ids, 1))
    await deployment.client.result(ids[1])
    const [last, first] = chain(ids, 2)
    await Promise.allSettled([send([last, { ...first, ifVersion: 7 }])])
    await until(async () => (await deployment.client.get(ids[1])).waitingFor?.missing.length > 0)
    await send([first])
    expect(await deployment.client.result(ids[1])).toEqual([2, 2])
  })
})

test.each([
  ['invalid', (first) => ({ ...first, delay: 'soon' })],
  ['lost', (first) => ((fault = { jobId: first.jobId, strike: () => Promise.reject(new Error('no leader')) }), first)],
])('a step of a batch waits until one that is %s has been sent again', async (name, spoil) => {
  const ids = numbered(name, 2)
  await inBatch(chain(ids, 1))
  await deployment.client.result(ids[1])
  const [last, first] = chain(ids, 2)
  await inBatch([last, spoil(first)])
  await until(async () => (await deployment.client.get(ids[1])).waitingFor?.missing.length > 0)
  fault = null
  await inBatch([first])
  expect(await deployment.client.result(ids[1])).toEqual([2, 2])
})

test.each([
  ['batch', inBatch],
  ['file', (jobs) => (jobs.length > 1 ? importInBatches(jobs) : overKafka(jobs))],
])('a step whose own command in a %s is invalid does not run on the new result', async (name, send) => {
  await expectOldStepToWait(numbered(`invalid-${name}`, 2), send, { delay: 'soon' })
})

test('a command that is corrected later in its batch holds nothing up', async () => {
  const ids = numbered('corrected', 2)
  const [last, first] = chain(ids, 1)
  await inBatch([{ ...first, delay: 'soon' }, first, last])
  expect(await deployment.client.result(ids[1])).toEqual([1, 1])
})

test('export leaves out a job that a call holds, and counts the extra children that a parent waits for', async () => {
  const { client } = deployment
  const far = { type: 'step', delay: '1h' }
  const waiter = { jobId: 'exported-waiter', type: 'step', after: ['input'] }
  const parent = { jobId: 'exported-parent', type: 'step', children: 1 }
  await client.schedule(waiter, { wait: true })
  await client.batch([
    { ...far, jobId: 'input' },
    { ...waiter, payload: 2, ifVersion: 7 },
  ])
  for (const jobId of ['old-child', 'new-child']) await client.batch([{ ...far, jobId, parent: parent.jobId }, parent])
  await until(async () => (await client.get(waiter.jobId)).waitingFor.reason === 'call')
  await until(async () => (await client.get(parent.jobId)).waitingFor.expected === 2)
  const { code, stdout, stderr } = await new CliProcess([
    'export',
    '--prefix',
    'exported-',
    '--url',
    server.url,
  ]).outcome()
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { job_id: parent.jobId, children: 2 }])
  expect(stderr).toContain('"exported-waiter" has an unfinished run')
})

test('apply runs no step on the old result of one that it cannot run again', async () => {
  const [ids, runAt] = [numbered('fixed', 2), new Date()]
  const apply = ([last, first]) => deployment.client.operations.apply({ jobs: [last, { ...first, runAt }] })
  await apply(chain(ids, 1))
  await deployment.client.result(ids[1])
  await expect(apply(chain(ids, 2))).rejects.toThrow('"fixed-0" has run already with another payload')
  expect(await deployment.client.get(ids[1])).toMatchObject({ payload: 1 })
})

test('a full batch still reaches another server once its commands have been tied', async () => {
  const own = deployment.sibling()
  const servers = [await own.server('first'), await own.server('second')]
  const commands = numbered('{big}job', 32).map((job_id, index, ids) => ({
    job_id,
    type: 'idle',
    after: ids.slice(0, index),
    payload: 'x'.repeat(LIMITS.batchBytes / 32 - 400),
  }))
  for (const server of servers) {
    await until(async () => {
      const { json } = await http(server, 'POST', '/batch', commands)
      expect(json.results.filter(({ detail }) => /bytes/.test(detail))).toEqual([])
      return json.results.every(({ outcome }) => outcome === 'created' || outcome === 'unchanged')
    })
  }
})

test('a long chain takes one write for each shard', async () => {
  Producer.prototype.send.mockClear()
  await overKafka(chain(numbered('new', 500), 1).map((job) => ({ ...job, delay: '1h' })))
  expect(Producer.prototype.send.mock.calls.filter(([{ topic }]) => topic.endsWith('.jobs'))).toHaveLength(4)
})
