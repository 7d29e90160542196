// One bad job, record or partition must hold nothing else up.
import { Cron } from '../../src/model/time/cron'
import { DAY_MS } from '../../src/model/time/duration'
import { shardOf } from '../../src/protocol/partition'
import { Contents } from '../../src/shard/core/persist/contents'
import { Scans } from '../../src/shard/driver/scans'
import { JOB } from '../../src/shard/format/values'
import { at, Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))
afterEach(() => jest.restoreAllMocks())

const dispatchedIds = () => story.executions().map(({ job_id }) => job_id)
const logged = (level) => story.world.logged.filter((entry) => entry.level === level).map(({ message }) => message)
const idOn = (shard, prefix) =>
  Array.from({ length: 20 }, (_, index) => prefix + index).find((id) => shardOf(id, 2) === shard)
const failedRunCount = () => story.world.storedKeys().filter((key) => key.startsWith('r')).length

/** Starts a job of shard 1, and reports on it by way of partition 0, while nothing can be copied to partition 1. */
async function reportWhileLeaderless(reports) {
  story = new Scenario({ shardCount: 2 })
  const [misplaced, own] = [idOn(1, 'misplaced-'), idOn(0, 'own-')]
  for (const jobId of [misplaced, own]) await story.send({ type: 'email' }, jobId)
  const partition = story.world.broker.partition({ topic: 'sim.status', partition: 1 })
  partition.isLeaderless = true
  const executionOf = (jobId) => story.executions().find(({ job_id }) => job_id === jobId)
  for (const report of [...reports, { event: 'attempt.succeeded' }]) {
    story.world.produce('status', misplaced, { ...executionOf(misplaced), ...report }, 0)
  }
  await story.report('succeeded', {}, executionOf(own))
  await story.wait('5s')
  const statuses = async () => [(await story.job(own)).status, (await story.job(misplaced)).status]
  expect(await statuses()).toEqual(['SUCCEEDED', 'QUEUED'])
  return async () => {
    partition.isLeaderless = false
    await story.wait('5s')
    expect(await statuses()).toEqual(['SUCCEEDED', 'SUCCEEDED'])
  }
}

test('a partition with no leader holds up only what is forwarded to it, and that outlives a crash', async () => {
  const recover = await reportWhileLeaderless([])
  await story.outage('1s')
  await recover()
})

test('more reports for a partition with no leader than fit in memory hold nothing up, and all arrive', async () => {
  const recover = await reportWhileLeaderless(Array(40).fill({ event: 'attempt.heartbeat', logs: 'x'.repeat(500_000) }))
  await recover()
})

test('a rule that uses a payload which was not read costs that command, and not the store', async () => {
  await story.send({ type: 'email', delay: '1h' })
  await story.outage('1s')
  const undeclared = jest.spyOn(Contents.prototype, 'want').mockImplementation(() => {})
  await story.send({ op: 'update', delay: '2h' })
  await story.wait('1s')
  undeclared.mockRestore()
  expect(logged('error')).toEqual([expect.stringMatching(/^a fault in duewheel has hit a job: .*a payload/)])
  expect(logged('warn').filter((message) => message.includes('rebuilding'))).toEqual([])
  await story.send({ type: 'email' }, 'other')
  expect([dispatchedIds(), (await story.job()).version]).toEqual([['other'], 1])
})

describe('an origin header', () => {
  beforeEach(() => void (story = new Scenario({ shardCount: 2 })))
  const append = (key, command, headers) =>
    story.world.broker.partition({ topic: 'sim.jobs', partition: 0 }).append(
      [
        {
          key,
          value: JSON.stringify(command),
          headers: Object.entries(headers).map(([name, value]) => ({ name, value })),
        },
      ],
      story.world.now(),
    )

  test.each([{}, { 'duewheel-forwarded-by': 'elsewhere 1 1' }])(
    'from another namespace drops no command: %j',
    async (more) => {
      const ids = ['first-', 'second-', 'third-'].map((prefix) => idOn(0, prefix))
      append(ids[0], { type: 'email' }, { 'duewheel-origin': 'jobs:1.0@999999', ...more })
      append(ids[1], { type: 'email' }, { 'duewheel-origin': 'jobs:1.0@5', ...more })
      story.world.produce('jobs', ids[2], { type: 'email' }, 1)
      await story.wait('1s')
      expect(dispatchedIds().sort()).toEqual(ids)
    },
  )
})

test("a misplaced command's delay counts from when it was sent", async () => {
  story = new Scenario({ shardCount: 2 })
  story.server.crash()
  story.world.produce('jobs', idOn(0, 'job-'), { type: 'email', delay: '1m' }, 1)
  await story.until('30s')
  story.server.start()
  await story.until('1m')
  expect(story.executions()).toMatchObject([{ scheduled_time: at('1m') }])
})

test('a standby that falls behind is not warm until it has caught up', async () => {
  story = new Scenario({ serverCount: 2 })
  const standby = story.world.servers[1].shards[0]
  const changelog = story.world.broker.partition({ topic: 'sim.state', partition: 0 })
  await story.send({ type: 'email' })
  expect(standby.isWarm).toBe(true)
  changelog.isSlow = true
  await story.send({ type: 'email' }, 'later')
  await story.wait('15s')
  expect(standby.isWarm).toBe(false)
  changelog.isSlow = false
  await story.wait('1s')
  expect(standby.isWarm).toBe(true)
})

test('a second marker for one commit is not taken for a new owner', async () => {
  await story.send({ type: 'email', delay: '1h' })
  const changelog = story.world.broker.partition({ topic: 'sim.state', partition: 0 })
  changelog.mark(changelog.entries.at(-1).transaction)
  const { end } = changelog
  expect(await story.job()).toMatchObject({ status: 'PENDING' })
  expect(changelog.end).toBe(end)
})

test.each([
  ['one-off', {}, 30],
  ['recurring', { every: '1000d', start_at: at('0s') + 1000 }, 60],
])('the failed run of a %s job is forgotten although the retention was raised', async (_, schedule, days) => {
  await story.send({ type: 'email', max_attempts: 1, ...schedule })
  await story.wait('2s')
  await story.report('failed')
  story.world.retentionMs = 60 * DAY_MS
  await story.outage(`${days - 1}d`)
  await story.wait('5s')
  expect(failedRunCount()).toBe(1)
  await story.outage('2d')
  await story.wait('5s')
  expect(failedRunCount()).toBe(0)
})

test('a redrive whose job never has room scans less and less often, and then ends', async () => {
  await story.send({ type: 'email', every: '1s', overlap: 'skip', max_attempts: 1, max_runs: 2 })
  await story.until('1s500ms')
  await story.report('failed')
  await story.until('3s')
  const scans = jest.spyOn(Scans.prototype, 'restIfRunsAreLeft')
  story.world.redrive()
  await story.wait('62m')
  expect(scans.mock.calls.length).toBeLessThan(150)
  expect(scans.mock.calls.at(-1)[0]).toMatchObject({ isDone: true, retried: 0 })
  expect([failedRunCount(), logged('warn')]).toEqual([1, [expect.stringContaining('left some runs failed')]])
})

test('an execution that is dispatched again has its old token aborted', async () => {
  story = new Scenario({ runRetentionMs: 5000 })
  await story.send({ type: 'email' })
  await story.wait('6s')
  expect(story.executions()).toHaveLength(2)
  expect(story.world.records('control')).toMatchObject([{ op: 'abort', token: story.executions()[0].token }])
})

test('chores are done while commands fill every step', async () => {
  const payload = 'x'.repeat(400_000)
  for (let index = 0; index < 20; index++) await story.send({ type: 'big', payload, delay: '1h' }, `big-${index}`)
  await story.send({ type: 'tick', cron: '5,6 0 * * * *' })
  await story.until('4s')
  for (let index = 0; index < 3000; index++) story.world.produce('jobs', `big-${index % 20}`, { op: 'resume' })
  await story.until('6s200ms')
  expect(dispatchedIds()).toEqual(['job', 'job'])
  expect(story.server.shards[0].health().vitals.commandLag.offsets).toBeGreaterThan(0)
})

test('a message that is too large for its target fails, and those around it arrive', async () => {
  const { broker } = story.world
  broker.createTopic('out', 1)
  broker.recordBytesMax.set('out', 1000)
  for (const [index, length] of [10, 5000, 900, 2000, 10].entries()) {
    story.world.produce('jobs', `m${index}`, { target: { topic: 'out' }, payload: 'x'.repeat(length), delay: '1s' })
  }
  await story.wait('2s')
  expect(
    broker
      .partition({ topic: 'out', partition: 0 })
      .committed()
      .map(({ value }) => value.length),
  ).toEqual([12, 902, 12])
  expect(story.world.records('dead')).toMatchObject(['m1', 'm3'].map((job_id) => ({ job_id, code: 'too_large' })))
})

describe('when a rule throws', () => {
  function breakCron(expression) {
    const { parse } = Cron
    return jest.spyOn(Cron, 'parse').mockImplementation((text, ...rest) => {
      if (text === expression) throw new TypeError('a bug')
      return parse.call(Cron, text, ...rest)
    })
  }

  test('for a stored job, that job is paused, loudly, and can be resumed once the bug is gone', async () => {
    await story.send({ type: 'email', cron: '*/10 * * * * *' })
    await story.send({ type: 'email', run_at: at('15s') }, 'other')
    const bug = breakCron('*/10 * * * * *')
    await story.until('25s')
    expect(dispatchedIds()).toEqual(['job', 'other'])
    expect(await story.job()).toMatchObject({ status: 'PAUSED' })
    expect(story.news()).toContain('job.paused internal_error')
    expect(logged('error')).toEqual(['a fault in duewheel has hit a job: a bug'])
    expect(story.server.shards[0].health().setAside).toEqual([{ jobId: 'job', type: 'email', error: 'a bug' }])
    bug.mockRestore()
    await story.send({ op: 'resume' })
    await story.until('30s')
    expect([dispatchedIds(), story.server.shards[0].health().setAside]).toEqual([['job', 'other', 'job'], []])
  })

  test('for a command, that command is rejected, and its job goes on', async () => {
    await story.send({ type: 'email', run_at: at('5s') })
    breakCron('1 1 1 1 1')
    story.world.produce('jobs', 'job', { op: 'update', cron: '1 1 1 1 1' })
    await story.send({ op: 'update', payload: 'later' })
    await story.until('5s')
    expect(story.news()).toEqual(['job.scheduled', 'command.rejected internal_error', 'job.updated', 'run.queued'])
  })

  test('while a job is stored, the other jobs go on', async () => {
    const { row } = JOB
    jest
      .spyOn(JOB, 'row')
      .mockImplementation((key, ...rest) => (key === 'jjob' ? null.broken : row.call(JOB, key, ...rest)))
    story.world.produce('jobs', 'job', { type: 'email' })
    await story.send({ type: 'email' }, 'other')
    await story.wait('1s')
    expect([dispatchedIds(), story.news()[0]]).toEqual([['other'], 'command.rejected internal_error'])
  })
})

test('cancelled jobs give their type’s place back at once, even those that were dispatched', async () => {
  await story.send({ type: 'emial' })
  await story.send({ op: 'cancel' })
  expect(story.world.storedKeys().filter((key) => key.startsWith('B'))).toEqual([])
})
