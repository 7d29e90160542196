import { TABLE } from '../../src/shard/format/keys'
import { at, Scenario } from './scenario'

/** The rows of a job: all but the shard's own bookkeeping, its receipts, and its chores, which hold only ids. */
const jobRows = ({ world }) => world.storedKeys().filter((key) => !/^[012CGHIe]/.test(key))

test.each([
  ['pending', { delay: '1h' }, []],
  ['queued', {}, []],
  ['running', {}, ['started']],
  ['succeeded', {}, ['succeeded']],
  ['waiting for a retry', {}, ['failed']],
  ['failed', { max_attempts: 1 }, ['failed']],
])('deleting a job that is %s leaves no row, and a late report does not bring it back', async (_, fields, reports) => {
  const scenario = new Scenario()
  await scenario.send({ type: 't', payload: 'secret', ...fields })
  for (const report of reports) await scenario.report(report)
  await scenario.wait('1s')
  await scenario.send({ op: 'delete', command_id: 'erase' })
  expect(scenario.events().at(-1)).toMatchObject({ event: 'job.deleted', command_id: 'erase' })
  for (const execution of scenario.executions()) await scenario.report('succeeded', {}, execution)
  await scenario.wait('1s')
  expect([await scenario.job(), jobRows(scenario), scenario.events().at(-1).event]).toEqual([null, [], 'job.deleted'])
})

test("a deleted job's id leaves the page of leases that it shares with jobs that still run", async () => {
  const scenario = new Scenario()
  const { world } = scenario
  const storedLeases = () =>
    world.broker.topics
      .get(world.names.state)[0]
      .committed()
      .filter(({ key }) => String(key)[0] === TABLE.leasePage && world.storedKeys().includes(String(key)))
      .map(({ value }) => value?.toString('latin1'))
      .join()
  for (const jobId of ['erased', 'kept']) await scenario.send({ type: 't' }, jobId)
  for (const execution of scenario.executions()) world.report(execution, 'started')
  await scenario.wait('1s')
  expect(storedLeases()).toMatch(/erased.*kept/s)
  await scenario.send({ op: 'delete' }, 'erased')
  expect(storedLeases().match(/erased|kept/g)).toEqual(['kept'])
})

test("all of a recurring job's failed runs go, and those of a new job under its id stay", async () => {
  const scenario = new Scenario()
  const { world } = scenario
  await scenario.send({ type: 't', every: '200ms', max_attempts: 1, max_runs: 30, payload: 'x'.repeat(50_000) })
  await scenario.wait('7s')
  for (const execution of scenario.executions()) world.report(execution, 'failed')
  await scenario.wait('1s')
  const failedRuns = () => world.storedKeys().filter((key) => key.startsWith('r'))
  expect(failedRuns()).toHaveLength(30)
  world.produce('jobs', 'job', { op: 'delete' })
  await scenario.send({ type: 't', max_attempts: 1 })
  await scenario.report('failed')
  await scenario.wait('1s')
  expect(failedRuns()).toHaveLength(1)
})

test('deleting the failed job that holds a strict key lets the next one go', async () => {
  const scenario = new Scenario()
  scenario.world.setType('t', { per_key: { ordered: 'strict', concurrency: null, rate: null } })
  await scenario.send({ type: 't', max_attempts: 1 }, '{k}first')
  await scenario.send({ type: 't' }, '{k}second')
  await scenario.report('failed')
  await scenario.send({ op: 'delete' }, '{k}first')
  expect(scenario.executions().map(({ job_id }) => job_id)).toEqual(['{k}first', '{k}second'])
})

describe('a bulk operation', () => {
  let scenario
  const countOf = (name) => scenario.events().filter(({ event }) => event === name).length
  beforeEach(async () => {
    scenario = new Scenario()
    for (let index = 0; index < 2600; index++) {
      scenario.world.produce('jobs', `${index < 2500 ? 'a' : 'b'}-${index}`, {
        type: index % 10 ? 't' : 'u',
        delay: '1h',
      })
    }
    await scenario.wait('1s')
  })

  async function untilSomeAre(name) {
    while (countOf(name) === 0) await scenario.wait('5ms')
    expect(countOf(name)).toBeLessThan(2250)
  }

  test('changes each job that fits once, through a crash, and the next one follows it', async () => {
    scenario.world.bulk('pause', { prefix: 'a-', type: 't' })
    scenario.world.bulk('cancel', { status: 'paused' })
    await untilSomeAre('job.paused')
    await scenario.outage('1s')
    await scenario.wait('2s')
    expect([countOf('job.paused'), countOf('job.cancelled')]).toEqual([2250, 2250])
  })

  test('can be called off', async () => {
    const bulk = scenario.world.bulk('delete', { prefix: 'a-' })
    await untilSomeAre('job.deleted')
    bulk.isStopped = true
    await scenario.wait('2s')
    expect(countOf('job.deleted')).toBeLessThan(2500)
  })
})

test.each([
  ['one-off', { run_at: at('1s') }],
  ['recurring', { cron: '1 0 9 * * *', overlap: 'skip' }],
])('a queued %s job whose type was mistyped can be corrected, and keeps its run key', async (_, schedule) => {
  const scenario = new Scenario()
  await scenario.send({ type: 'emial', ...schedule })
  await scenario.until('2s')
  await scenario.send({ op: 'update', type: 'email' })
  await scenario.report('succeeded')
  await scenario.wait('1s')
  expect(scenario.executions()).toMatchObject(
    ['emial', 'email'].map((type) => ({ type, scheduled_time: at('1s'), attempt: 1 })),
  )
  expect(scenario.news().slice(2)).toEqual(['run.retrying type_changed', 'job.updated', 'run.queued', 'run.succeeded'])
  expect(scenario.world.records('control')).toMatchObject([{ token: scenario.executions()[0].token }])
})
