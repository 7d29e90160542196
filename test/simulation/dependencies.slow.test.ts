import { stuckDependencies } from '../../src/server/health/dependency-checks'
import { TABLE } from '../../src/shard/format/keys'
import { findHeldBackJobs } from '../../src/shard/queries/held-back-jobs'
import { Scenario } from './scenario'

let scenario
beforeEach(() => void (scenario = new Scenario({ shardCount: 3 })))

const send = (jobId, fields) => scenario.send({ ...(!fields?.op && { type: 't', max_attempts: 1 }), ...fields }, jobId)
const executionOf = (jobId) => scenario.executions().findLast(({ job_id }) => job_id === jobId)
const started = () =>
  scenario
    .executions()
    .map(({ job_id }) => job_id)
    .sort()
const statuses = async (...jobIds) => {
  const found = []
  for (const jobId of jobIds) found.push((await scenario.job(jobId))?.status)
  return found
}
async function end(jobId, event = 'succeeded', details = {}) {
  await scenario.report(event, details, executionOf(jobId))
  await scenario.wait('500ms')
}
async function sendAll(jobs) {
  for (const [jobId, fields] of Object.entries(jobs)) await send(jobId, fields)
  await scenario.wait('500ms')
}
async function findings() {
  const { world, server } = scenario
  const asked = Promise.all(server.shards.map((shard) => shard.query(findHeldBackJobs, 5000)))
  await scenario.wait('1s')
  return [...stuckDependencies({ servers: [{ report: { heldBack: await asked } }], now: world.now() })]
}

describe('after', () => {
  test('waits for jobs that have ended, are running, or come later, and passes their results on', async () => {
    await sendAll({ done: {}, running: {} })
    await end('done', 'succeeded', { result: '{"rows":1.10}' })
    await sendAll({ merge: { after: ['done', 'running', 'payload'] } })
    expect((await scenario.job('merge')).waiting_for).toMatchObject({
      reason: 'jobs',
      jobs: ['running', 'payload'],
      missing: ['payload'],
    })

    await sendAll({ payload: {} })
    await end('payload', 'succeeded', { result: '3' })
    expect(executionOf('merge')).toBeUndefined()
    await end('running')
    expect(executionOf('merge').results).toEqual({ done: '{"rows":1.10}', running: 'null', payload: '3' })
  })

  test('a retry gets the latest outcomes, or those that it had while a job that it waited for runs again', async () => {
    await sendAll({ a: { parent: 'b' }, b: { children: 1, if_failed: 'run' } })
    await end('a', 'failed')
    await end('b', 'failed')
    await sendAll({ a: { op: 'retry' } })
    await sendAll({ b: { op: 'retry' } })
    expect(executionOf('b')).toMatchObject({ attempt: 2, children: { succeeded: 0, failed: 1 } })
    await end('b', 'failed')
    await end('a')
    await sendAll({ b: { op: 'retry' } })
    expect(executionOf('b')).toMatchObject({ attempt: 3, children: { succeeded: 1, failed: 0 } })
  })

  test('a job that is not due yet also waits for its time, and sees the latest outcomes', async () => {
    await sendAll({ a: {}, b: { after: ['a'], delay: '1m', if_failed: 'run' } })
    await end('a', 'failed')
    await sendAll({ a: { op: 'retry' } })
    await end('a', 'succeeded', { result: '2' })
    expect(executionOf('b')).toBeUndefined()
    await scenario.wait('1m')
    expect(executionOf('b')).toMatchObject({ results: { a: '2' } })
  })

  test('results that do not fit are left out, and named', async () => {
    const ids = [...'abcdefghijklmnopq']
    await sendAll({ ...Object.fromEntries(ids.map((id) => [id, {}])), merge: { after: ids } })
    for (const id of ids) await end(id, 'succeeded', { result: JSON.stringify('x'.repeat(16_000)) })
    const { results, results_omitted } = executionOf('merge')
    expect([Object.keys(results), results_omitted]).toEqual([ids.slice(0, 16), ['q']])
  })

  test('a failure cancels all downstream but a cleanup, and one retry brings them back', async () => {
    await sendAll({ a: {}, b: { after: ['a'] }, c: { after: ['b'] }, cleanup: { after: ['c'], if_failed: 'run' } })
    await end('a', 'failed')
    expect(await statuses('b', 'c')).toEqual(['CANCELLED', 'CANCELLED'])
    expect(executionOf('cleanup').failed_dependencies).toEqual(['c'])
    expect(scenario.events().find(({ job_id, code }) => job_id === 'b' && code)).toMatchObject({
      code: 'dependency_failed',
      error: 'the job "a" has failed',
    })
    await sendAll({ b: { op: 'retry' } })
    expect(scenario.events().find(({ code }) => code === 'conflict').error).toContain('Retry what has failed')

    // The failure is kept for 30 days, and so is what it has cancelled.
    scenario.world.clockShiftMs += 20 * 86_400_000
    await scenario.wait('2s')
    await sendAll({ a: { op: 'retry' } })
    expect(await statuses('b', 'c')).toEqual(['PENDING', 'PENDING'])
    for (const jobId of ['a', 'b', 'c']) await end(jobId)
    expect(await statuses('b', 'c')).toEqual(['SUCCEEDED', 'SUCCEEDED'])
  })

  test.each([
    ['is cancelled', { op: 'cancel' }, 'CANCELLED'],
    ['is deleted', { op: 'delete' }, 'CANCELLED'],
    ['becomes recurring', { op: 'update', every: '1h' }, 'CANCELLED'],
    ['is rescheduled', { op: 'update', delay: '1h' }, 'PENDING'],
  ])('when the awaited job %s', async (_, command, status) => {
    await sendAll({ a: {}, b: { after: ['a'] } })
    await sendAll({ a: command })
    expect(await statuses('b')).toEqual([status])
  })

  test('a cancel is for good even after a failure upstream, but a bulk cancel leaves such a job alone', async () => {
    await sendAll({ a: {}, one: { after: ['a'] }, 'bulk-1': { after: ['a'] }, other: { after: ['a'] } })
    await end('a', 'failed')
    scenario.world.bulk('cancel', { prefix: 'bulk-' })
    await scenario.wait('2s')
    await sendAll({ one: { op: 'cancel' }, a: { op: 'retry' } })
    expect(await statuses('one', 'bulk-1', 'other')).toEqual(['CANCELLED', 'PENDING', 'PENDING'])
  })

  test('a retry sees the latest outcomes, and waits for a job that has been reopened', async () => {
    const job = { after: ['a'], if_failed: 'run' }
    await sendAll({ a: {}, failing: job, later: { ...job, delay: '1m' } })
    await end('a', 'failed')
    await end('failing', 'failed')
    await sendAll({ later: { op: 'cancel' } })
    await sendAll({ later: { op: 'retry' }, a: { op: 'retry' } })
    await scenario.wait('2m')
    expect(executionOf('later')).toBeUndefined()
    await end('a', 'succeeded', { result: '1' })
    await sendAll({ failing: { op: 'retry' } })
    expect(executionOf('failing')).toMatchObject({ attempt: 2, results: { a: '1' } })
  })

  test('a result that was dropped for its size is named as left out', async () => {
    await sendAll({ a: {}, b: { after: ['a'] } })
    await end('a', 'succeeded', { result: JSON.stringify('x'.repeat(17_000)) })
    expect(executionOf('b')).toMatchObject({ results: {}, results_omitted: ['a'] })
  })

  test("a first waiter leaves a job's spread after its calendar's opening alone", async () => {
    await sendAll({ a: { calendar: { timezone: 'UTC', hours: '09:01-20:00' }, spread: '5s' } })
    await scenario.wait('6s')
    const before = await scenario.job('a')
    await sendAll({ b: { after: ['a'] } })
    expect(await scenario.job('a')).toEqual({
      ...before,
      waiters: ['b'],
      waiting_for: expect.objectContaining({ reason: 'calendar' }),
    })
  })

  test('a success counts for good, even if the job is triggered again and then forgotten', async () => {
    await sendAll({ a: {}, b: {}, c: { after: ['a', 'b'] } })
    await end('a', 'succeeded', { result: '1' })
    await sendAll({ a: { op: 'trigger' } })
    await sendAll({ a: { op: 'delete' } })
    await end('b')
    expect(executionOf('c').results.a).toBe('1')
  })

  test('a job that does not exist counts as failed after an hour, and its late creation still helps', async () => {
    await sendAll({ b: { after: ['a'] } })
    await scenario.until('59m')
    expect(await statuses('b')).toEqual(['PENDING'])
    await scenario.until('61m')
    expect(await scenario.job('b')).toMatchObject({ status: 'CANCELLED', dependencies: [{ state: 'never_created' }] })
    await sendAll({ a: {} })
    await end('a')
    expect(started()).toEqual(['a', 'b'])
  })

  test('a job that was created during an outage of over an hour is not taken for missing', async () => {
    await sendAll({ b: { after: ['a'], if_failed: 'run' } })
    scenario.world.time.after(1000, () => scenario.world.produce('jobs', 'a', { type: 't' }))
    await scenario.outage('2h')
    await scenario.wait('20s')
    expect(started()).toEqual(['a'])
  })

  test('a waiting job can be edited, cancelled, retried, paused and triggered', async () => {
    await sendAll({ a: {}, b: {}, c: { after: ['a', 'b'] }, d: { after: ['a'] }, e: { after: ['a'] } })
    await end('b', 'succeeded', { result: '2' })
    await sendAll({ c: { op: 'update', after: ['b'] }, d: { op: 'trigger' }, e: { op: 'cancel' } })
    await sendAll({ e: { op: 'retry' } })
    expect([started(), executionOf('c').results]).toEqual([['a', 'b', 'c', 'd'], { b: '2' }])

    await sendAll({ e: { op: 'pause' } })
    await end('a', 'failed')
    expect(await statuses('e')).toEqual(['PAUSED'])
    await sendAll({ e: { op: 'resume' } })
    expect(await statuses('e')).toEqual(['CANCELLED'])
  })

  test('more waiters than a head holds hear of a failure and of its retry, through a crash', async () => {
    const ids = Array.from({ length: 200 }, (_, index) => `${'w'.repeat(240)}-${index}`)
    for (const jobId of ids) scenario.world.produce('jobs', jobId, { type: 't', after: ['a'] })
    await sendAll({ a: {} })
    const pages = () => scenario.world.storedKeys().filter((key) => key.startsWith('m'))
    expect(pages()).toHaveLength(2)

    await scenario.report('failed', {}, executionOf('a'))
    await scenario.outage('1s')
    await sendAll({ a: { op: 'retry' } })
    await end('a')
    await scenario.wait('15s')
    expect(scenario.news().filter((news) => news === 'run.cancelled dependency_failed')).toHaveLength(200)
    expect([started().slice(2), pages()]).toEqual([ids.sort(), []])
  })
})

describe('children', () => {
  test('are counted once each, whether they come before or after their parent', async () => {
    await sendAll({ a: { parent: 'p' } })
    await end('a')
    await sendAll({
      p: { children: 'open', if_failed: 'run' },
      a: { parent: 'p' },
      b: { parent: 'p' },
      c: { parent: 'p' },
    })
    await end('b', 'failed')
    await sendAll({ b: { op: 'retry' }, p: { op: 'update', children: 3 } })
    await end('b')
    expect((await scenario.job('p')).waiting_for).toMatchObject({
      reason: 'children',
      expected: 3,
      succeeded: 2,
      failed: 0,
      unfinished: 1,
    })
    await sendAll({ c: { op: 'delete' } })
    expect(executionOf('p').children).toEqual({ succeeded: 2, failed: 0, cancelled: 1 })
  })

  test('can be counted after one has failed, and the parent still comes back', async () => {
    await sendAll({ p: { children: 'open' }, a: { parent: 'p' } })
    await end('a', 'failed')
    await sendAll({ p: { op: 'update', children: 1 }, a: { op: 'retry' } })
    await end('a')
    expect(executionOf('p').children.succeeded).toBe(1)
  })

  test('that schedule themselves again count only once they stop', async () => {
    await sendAll({ p: { children: 1 }, a: { parent: 'p' } })
    await end('a', 'succeeded', { follow_ups: [{ job_id: 'a', type: 't', parent: 'p' }] })
    expect(started()).toEqual(['a', 'a'])
    await end('a')
    expect(started()).toEqual(['a', 'a', 'p'])
  })

  test('beyond the count change nothing once the parent has started', async () => {
    await sendAll({ p: { children: 1 }, a: { parent: 'p' }, b: { parent: 'p' } })
    await end('a')
    await end('b', 'failed')
    await end('p')
    expect(await scenario.job('p')).toMatchObject({
      status: 'SUCCEEDED',
      runs: 1,
      child_counts: { succeeded: 1, failed: 1 },
    })
  })

  test('cancel their parent by failing, and bring it back when they are redriven', async () => {
    await sendAll({ p: { children: 2 }, a: { parent: 'p' }, b: { parent: 'p' } })
    await end('a', 'failed')
    await end('b')
    expect(await statuses('p')).toEqual(['CANCELLED'])
    scenario.world.redrive()
    await scenario.wait('3s')
    await end('a')
    expect(executionOf('p').children).toEqual({ succeeded: 2, failed: 0, cancelled: 0 })
  })

  test('that never come are a finding, and are forgotten if their parent never does', async () => {
    await sendAll({ p: { children: 2 }, a: { parent: 'p' }, orphan: { parent: 'nobody' } })
    await end('orphan')
    await end('a')
    expect(await findings()).toEqual([])
    scenario.world.clockShiftMs += 8 * 86_400_000
    expect(await findings()).toMatchObject([
      { code: 'children_missing', message: expect.stringContaining('expects 2') },
    ])
    expect(scenario.world.storedKeys().filter((key) => key.startsWith('l'))).toEqual([])
  })
})

test('a job that waits for its own command of a call is a finding, until that is sent again', async () => {
  await sendAll({ a: { delay: '1h' }, b: { after: ['a'] } })
  await sendAll({ a: { sent_with: { call: 'second', waiters: ['b'] } } })
  await end('a')
  expect(await findings()).toEqual([])
  await scenario.wait('5m')
  expect(await findings()).toMatchObject([
    { code: 'commands_missing', message: expect.stringContaining('"b" waits for its own command') },
  ])
  await sendAll({ b: { after: ['a'] } })
  expect([started(), await findings()]).toEqual([['a', 'b'], []])
})

describe('a cycle', () => {
  test('is a finding, until expire_after ends it', async () => {
    await sendAll({ a: { after: ['b'], parent: 'p', expire_after: '1m' }, b: { after: ['p'] }, p: { children: 1 } })
    expect(await findings()).toMatchObject([
      { code: 'dependency_cycle', message: expect.stringContaining('"a" -> "b"') },
    ])
    await scenario.wait('1m')
    expect([await statuses('a', 'b', 'p'), await findings()]).toEqual([['CANCELLED', 'CANCELLED', 'CANCELLED'], []])
  })

  test('does not pass a cancel and a revival round for ever', async () => {
    await sendAll({ x: {}, a: { after: ['c', 'x'] }, b: { after: ['a'] }, c: { after: ['b'] } })
    scenario.world.report(executionOf('x'), 'failed')
    scenario.world.time.after(20, () => scenario.world.produce('jobs', 'x', { op: 'retry' }))
    await scenario.wait('5s')
    expect(scenario.news()).toContain('run.reopened')
    await scenario.wait('5s')
    expect(scenario.news()).toEqual([])
  })
})

describe('follow-ups', () => {
  test('are applied only with the report that ends the run, and keep their payloads', async () => {
    await sendAll({ a: { max_attempts: 2, backoff: { initial: '0s' } } })
    await end('a', 'failed', { follow_ups: [{ job_id: 'never', type: 't' }] })
    const follow_ups = '[{"job_id":"b","type":"t","payload":1.10}, {"job_id":"bad","type":"t","delay":"soon"}]'
    await end('a', 'succeeded', { follow_ups })
    await end('a', 'succeeded', { follow_ups: [{ job_id: 'repeat', type: 't' }] })

    expect([started(), executionOf('b').payload]).toEqual([['a', 'a', 'b'], '1.10'])
    expect(scenario.events().find(({ job_id }) => job_id === 'bad')).toMatchObject({
      event: 'command.rejected',
      code: 'invalid_field',
      sent_by: 'a',
    })
  })

  test('let a job schedule itself again, unchanged', async () => {
    const job = { type: 't', delay: '5s' }
    await scenario.send(job, 'poll')
    for (const count of [1, 2, 3]) {
      await scenario.wait('5s')
      expect(started()).toHaveLength(count)
      await end('poll', 'succeeded', { follow_ups: [{ job_id: 'poll', ...job }] })
    }
  })

  test.each([
    ['untrusted', [{ job_id: 'b', type: 't' }], 'forbidden_follow_up'],
    ['t', [{ job_id: 'b', type: 't' }, { type: 't' }], 'invalid_follow_up'],
    ['t', { job_id: 'b', type: 't' }, 'invalid_follow_up'],
    ['t', Array(1001).fill({ job_id: 'b', type: 't' }), 'invalid_follow_up'],
  ])('that cannot be taken fail the run, and none is applied (%#)', async (type, follow_ups, code) => {
    await sendAll({ a: { type, max_attempts: 5 } })
    await end('a', 'succeeded', { follow_ups })
    expect([scenario.news().at(-1), started()]).toEqual([`run.failed ${code}`, ['a']])
  })

  test('for a shard that cannot be reached delay no others', async () => {
    const { world } = scenario
    const ids = ['b', 'c', 'd', 'e', 'f', 'g']
    const cutOff = world.broker.partition({ topic: world.names.inbox, partition: world.shardOf('b') })
    await sendAll({ a: {} })
    cutOff.isLeaderless = true
    await end('a', 'succeeded', { follow_ups: ids.map((job_id) => ({ job_id, type: 't' })) })
    expect(started()).toEqual(['a', ...ids.filter((id) => world.shardOf(id) !== world.shardOf('b'))])
    await scenario.outage('1s')
    cutOff.isLeaderless = false
    await scenario.wait('10s')
    expect(started()).toEqual(['a', ...ids])
  })

  test('are not lost if the disk damages them while they wait to be sent', async () => {
    const { world, server } = scenario
    const cutOff = world.broker.partition({ topic: world.names.inbox, partition: world.shardOf('b') })
    await sendAll({ a: {} })
    cutOff.isLeaderless = true
    await end('a', 'succeeded', { follow_ups: [{ job_id: 'b', type: 't' }] })
    const { rows } = server.disks[world.shardOf('a')]
    const [key, value] = [...rows].find(([key, value]) => key[0] === TABLE.outbox && value.length > 1)
    rows.set(key, Buffer.from(value).fill(0, 8, 12))
    await scenario.wait('5s')
    cutOff.isLeaderless = false
    await scenario.wait('10s')
    expect(started()).toEqual(['a', 'b'])
  })
})
