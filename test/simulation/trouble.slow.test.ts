import { crc32c } from '@node-rs/crc32'
import { LATEST_FORMAT } from '../../src/model/format'
import { shardOf } from '../../src/protocol/partition'
import { at, Scenario } from './scenario'
import { DAY_MS } from './world'

let story
beforeEach(() => void (story = new Scenario()))

const dispatchedIds = () => story.executions().map(({ job_id }) => job_id)
const logged = (level) => story.world.logged.filter((entry) => entry.level === level).map(({ message }) => message)

test('a backlog that turns out to be over leaves its shard asleep', async () => {
  // They fill a page exactly, so the shard cannot know that they are the last.
  for (const jobId of ['a', 'b']) {
    await story.send({ type: 'big', payload: 'x'.repeat(400_000), run_at: at('5m') }, jobId)
  }
  await story.until('5m10s')
  expect(story.executions().map(({ job_id }) => job_id)).toEqual(['a', 'b'])
})

test('a backlog larger than memory goes out in due order, and does not hold another type up', async () => {
  const payload = 'x'.repeat(100_000)
  const ids = Array.from({ length: 300 }, (_, index) => `job-${index}`)
  // Latest first, so that each lands ahead of all that are in memory.
  for (const [index, id] of [...ids.entries()].reverse()) {
    story.world.produce('jobs', id, { type: 'bulk', payload, run_at: at('10s') + Math.floor(index / 100) })
  }
  await story.send({ type: 'urgent', run_at: at('10s') + 30 }, 'urgent')
  await story.until('12s')
  const executions = story.executions()
  const bulk = executions.filter(({ type }) => type === 'bulk')
  expect(bulk.map(({ job_id }) => job_id).sort()).toEqual(ids.sort())
  expect(bulk.map(({ scheduled_time }) => scheduled_time - at('10s'))).toEqual(
    bulk.map((_, index) => Math.floor(index / 100)),
  )
  expect(
    bulk.filter(({ timestamp }) => timestamp > executions.find(({ type }) => type === 'urgent').timestamp).length,
  ).toBeGreaterThan(150)
})

test("a job that comes due during a backlog's commit does not wait for the backlog's next turn", async () => {
  const payload = 'x'.repeat(100_000)
  for (let index = 0; index < 100; index++) {
    story.world.produce('jobs', `job-${index}`, { type: 'bulk', payload, run_at: at('10s') })
  }
  await story.send({ type: 'urgent', run_at: at('10s') + 300 }, 'first')
  await story.send({ type: 'urgent', run_at: at('10s') + 304 }, 'second')
  await story.until('9s')
  // Other shards' backlogs have the next five seconds.
  for (let count = 0; count < 50; count++) story.server.backlogSemaphore.request(() => {})
  await story.until('12s')
  const urgent = story.executions().filter(({ type }) => type === 'urgent')
  expect(urgent.map(({ timestamp, scheduled_time }) => timestamp - scheduled_time < 50)).toEqual([true, true])
})

test('a type whose topic cannot be written waits alone, is reported once, and recovers', async () => {
  story.world.broker.forbidden.add('sim.run.blocked')
  await story.send({ type: 'blocked' }, 'waits')
  await story.wait('1m')
  await story.send({ type: 'fine' }, 'runs')
  await story.wait('1s')
  expect(dispatchedIds()).toEqual(['runs'])
  story.world.broker.forbidden.clear()
  await story.wait('32s')
  expect(dispatchedIds().sort()).toEqual(['runs', 'waits'])
  expect(logged('warn')).toEqual([expect.stringContaining('dispatch of the type blocked is held up')])
})

test('when a clock that jumped a day is put right, nothing fires twice and new jobs do not wait', async () => {
  await story.send({ type: 'email', delay: '1h' }, 'fired-by-the-jump')
  await story.send({ type: 'email' }, 'running')
  await story.report('started', { lease_ms: 15_000 })
  story.server.clockSkewMs = DAY_MS
  await story.wait('2s')
  story.server.clockSkewMs = 0
  await story.send({ type: 'email', delay: '1s' }, 'new')
  await story.wait('2s')
  expect(dispatchedIds()).toEqual(['running', 'fired-by-the-jump', 'new'])
  await story.report('succeeded', {}, story.executions()[0])
  await story.until('61m')
  expect(story.executions()).toHaveLength(3)
})

test('when the clock goes back, what was about to fire waits for its time', async () => {
  await story.send({ type: 'email', delay: '5s' })
  await story.until('4s')
  story.server.clockSkewMs = -10_000
  await story.until('14s')
  expect(dispatchedIds()).toEqual([])
  await story.until('15s')
  expect(dispatchedIds()).toEqual(['job'])
})

test('when the clock goes back, a retry does not come before the time of its run', async () => {
  await story.send({ type: 'email' })
  story.server.clockSkewMs = -60_000
  await story.report('failed', { delay_ms: 0 })
  await story.until('59s')
  expect(dispatchedIds()).toEqual(['job'])
  await story.until('60s')
  expect(dispatchedIds()).toEqual(['job', 'job'])
})

test('a zombie commits nothing and serves nothing stale', async () => {
  story = new Scenario({ serverCount: 2 })
  const [zombie, successor] = story.world.servers
  await story.send({ type: 'email', payload: 'old', delay: '10s' })
  zombie.hearOfRoles = () => {}
  zombie.frozenUntilMs = 20_000
  story.world.assign(0, successor)
  await story.until('19s')
  const staleRead = story.world.read('job', zombie)
  await story.until('30s')
  expect(await staleRead).toBeNull()
  expect(dispatchedIds()).toEqual(['job'])
  expect(successor.shards[0].isServing).toBe(true)
})

test('a store that was away for longer than tombstones last is rebuilt, so a cancelled job stays so', async () => {
  story = new Scenario({ serverCount: 2 })
  const [away, other] = story.world.servers
  await story.send({ type: 'email', delay: '10d' })
  away.crash()
  story.world.assign(0, other)
  await story.wait('1s')
  await story.send({ op: 'cancel' })
  other.crash()
  await story.wait('11d')
  story.world.broker.partition({ topic: 'sim.state', partition: 0 }).compact(story.world.now() - 4 * DAY_MS)
  away.start()
  story.world.assign(0, away)
  await story.wait('5s')
  expect(logged('warn')).toEqual([expect.stringContaining('may have missed deletions')])
  expect(dispatchedIds()).toEqual([])
})

test('a store that is ahead of its changelog is rebuilt', async () => {
  await story.send({ type: 'email', delay: '10s' }, 'kept')
  const changelog = story.world.broker.partition({ topic: 'sim.state', partition: 0 })
  const backup = { entries: [...changelog.entries], end: changelog.end }
  await story.send({ type: 'email', delay: '10s' }, 'read-again')
  story.server.crash()
  Object.assign(changelog, backup)
  story.server.start()
  await story.until('11s')
  expect(logged('warn')).toEqual([expect.stringContaining('ahead of the changelog')])
  expect(dispatchedIds()).toEqual(['kept', 'read-again'])
})

test.each(['owner', 'standby'])('a hole in the store of the %s is noticed, and loses no job', async (role) => {
  story = new Scenario({ serverCount: 2 })
  const server = story.world.servers[role === 'owner' ? 0 : 1]
  for (const jobId of ['before', 'in the hole', 'after']) await story.send({ type: 'email', delay: '5s' }, jobId)
  story.world.crashAndRestart(server, 100)
  server.disks[0].loseLatestWrites(1, 1)
  await story.wait('1s')
  expect(logged('warn')).toEqual([expect.stringContaining('some of its writes are missing')])
  story.world.assign(0, server)
  await story.wait('5s')
  expect(dispatchedIds()).toEqual(['before', 'in the hole', 'after'])
})

test('a full disk stops the shard, says so, and loses nothing', async () => {
  await story.send({ type: 'email', delay: '1s' }, 'before')
  story.server.disks[0].isFull = true
  await story.send({ type: 'email' }, 'during')
  await story.wait('20s')
  expect(logged('warn')).toEqual([expect.stringContaining('No space left on device')])
  story.server.disks[0].isFull = false
  await story.wait('3s')
  expect(dispatchedIds().sort()).toEqual(['before', 'during'])
})

test.each([
  [
    'store',
    () => {
      const stamp = story.server.disks[0].rows.get('A')
      stamp[0] = LATEST_FORMAT + 1
      stamp.writeUInt32LE(crc32c(stamp.subarray(0, -4), 'A'.charCodeAt(0) >>> 1), stamp.length - 4)
    },
  ],
  [
    'changelog',
    () =>
      story.world.broker
        .partition({ topic: 'sim.state', partition: 0 })
        .append([{ key: 'F', value: Buffer.from([LATEST_FORMAT + 1]) }], 0),
  ],
  ['namespace', () => story.world.config.format++],
])('a %s of a newer format is refused, and never wiped', async (_, upgrade) => {
  await story.send({ type: 'email', delay: '1h' })
  story.server.crash()
  upgrade()
  const rowCount = story.server.disks[0].rows.size
  await story.wait('1s')
  story.server.start()
  await story.wait('5s')
  expect(logged('error')).toEqual([expect.stringContaining('upgrade duewheel')])
  expect(story.server.disks[0].rows.size).toBe(rowCount)
})

test('commands that aged out unread are reported loudly, and later ones work', async () => {
  await story.send({ type: 'email' }, 'first')
  story.server.crash()
  await story.send({ type: 'email' }, 'aged-out')
  await story.send({ type: 'email' }, 'last')
  story.world.broker.partition({ topic: 'sim.jobs', partition: 0 }).start = 2
  story.server.start()
  await story.wait('1s')
  expect(story.world.logged).toMatchObject([
    { level: 'error', from: 1, to: 2, message: expect.stringContaining('COMMANDS may have been lost') },
  ])
  expect(dispatchedIds()).toEqual(['first', 'last'])
})

test('blocked types do not keep the lease of a healthy one from running out', async () => {
  for (const type of ['a', 'b', 'c']) {
    story.world.broker.forbidden.add(`sim.run.${type}`)
    await story.send({ type }, type)
    await story.wait('10s')
  }
  await story.wait('2m')
  await story.send({ type: 'fine' })
  await story.report('started', { lease_ms: 15_000 })
  await story.wait('30s')
  expect(story.news().slice(-2)).toEqual(['run.retrying worker_lost', 'run.queued'])
})

test('occurrences that waited for a blocked type are a backlog, and none is skipped', async () => {
  story.world.broker.forbidden.add('sim.run.report')
  await story.send({ type: 'report', cron: '* * * * *' })
  await story.until('10m')
  story.world.broker.forbidden.clear()
  await story.wait('35s')
  expect(story.news()).toEqual(['job.scheduled', ...Array(10).fill('run.queued')])
})

test('when a clock is put right, a job does not come again to what was backfilled meanwhile', async () => {
  await story.send({ type: 'report', cron: '0 * * * *' })
  story.server.clockSkewMs = DAY_MS
  await story.wait('5s')
  await story.send({ op: 'backfill', from: at('3h'), to: at('4h') })
  await story.wait('1s')
  story.server.clockSkewMs = 0
  await story.until('5h30m')
  const hours = story.executions().map(({ scheduled_time }) => (scheduled_time - at('0s')) / 3_600_000)
  // The run at 1 has ended as skipped.
  expect(hours).toEqual([24, 3, 4, 2, 5])
})

test('when a clock that jumped a day is put right, a recurring job goes on, and repeats nothing tomorrow', async () => {
  await story.send({ type: 'report', cron: '0 * * * *' })
  story.server.clockSkewMs = DAY_MS
  await story.wait('5s')
  story.server.clockSkewMs = 0
  await story.until('25h')
  const hours = story.executions().map(({ scheduled_time }) => (scheduled_time - at('0s')) / 3_600_000)
  // The first hour was reported as skipped, and a run ends only once.
  expect(hours).toEqual([24, ...Array.from({ length: 22 }, (_, index) => index + 2), 25])
})

test.each([
  ['is noticed while idle', async () => story.wait('12s')],
  [
    'is first written to',
    async () => [story.world.broker.createTopic('sim.run.email', 1), await story.send({ type: 'email' }, 'later')],
  ],
])('queued runs are dispatched again once their deleted topic %s', async (_, notice) => {
  await story.send({ type: 'email' }, 'running')
  await story.report('started')
  await story.send({ type: 'email' }, 'queued')
  story.world.broker.topics.delete('sim.run.email')
  await notice()
  await story.wait('1m')
  expect(dispatchedIds().filter((id) => id !== 'later')).toEqual(['queued'])
})

test('misplaced commands still arrive after the jobs topic has been made anew', async () => {
  story = new Scenario({ shardCount: 2 })
  const misplace = (id) => story.world.produce('jobs', id, { type: 'email' }, 1 - shardOf(id, 2))
  for (let index = 0; index < 20; index++) misplace(`old-${index}`)
  await story.wait('1s')
  story.server.crash()
  story.world.broker.topics.delete('sim.jobs')
  story.world.broker.createTopic('sim.jobs', 2)
  misplace('new')
  story.server.start()
  // A partition counts as new once it has been too short for three seconds.
  await story.wait('4s')
  expect(dispatchedIds()).toContain('new')
})

describe('when a clock that jumped a day is put right,', () => {
  const minutesRun = () => story.executions().map(({ scheduled_time }) => (scheduled_time - at('0s')) / 60_000)

  test('a retry that it planned waits only its backoff', async () => {
    await story.send({ type: 'email' })
    story.server.clockSkewMs = DAY_MS
    await story.report('failed', { delay_ms: 10_000 })
    story.server.clockSkewMs = 0
    await story.until('12s')
    expect(dispatchedIds()).toEqual(['job', 'job'])
  })

  test('a recurring job that it created goes on', async () => {
    story.server.clockSkewMs = DAY_MS
    await story.send({ type: 'report', cron: '*/10 * * * *' })
    story.server.clockSkewMs = 0
    await story.until('20m')
    expect(minutesRun()).toEqual([1440, 10, 20])
  })

  test('so does one that also sat out an outage meanwhile', async () => {
    await story.send({ type: 'report', cron: '*/10 * * * *' })
    story.server.clockSkewMs = DAY_MS
    await story.wait('5s')
    await story.outage('35m')
    story.server.clockSkewMs = 0
    await story.until('50m')
    expect(minutesRun()).toEqual([1440, 1470, 40, 50])
  })

  test('one whose schedule was edited meanwhile runs no occurrence twice', async () => {
    await story.send({ type: 'report', cron: '*/10 * * * *', misfire: 'skip' })
    story.server.clockSkewMs = DAY_MS
    await story.wait('5s')
    await story.send({ type: 'report', cron: '25 9 * * *' })
    await story.wait('5s')
    story.server.clockSkewMs = 0
    await story.until('30m')
    expect(minutesRun()).toEqual([25])
  })
})

test('a blocked type does not keep an outage from counting as one', async () => {
  await story.send({ type: 'report', cron: '* * * * *' })
  await story.send({ type: 'blocked', delay: '1m' }, 'blocked')
  story.world.broker.forbidden.add('sim.run.blocked')
  await story.outage('30m')
  await story.wait('5s')
  expect(dispatchedIds()).toEqual(['job'])
})

test('an audit that is put off outlives the lane that it is about', async () => {
  story = new Scenario({ retentionMs: 60_000, runRetentionMs: 600_000 })
  for (let index = 0; index < 12; index++) {
    story.world.produce('jobs', `big-${index}`, { type: 'big', payload: 'x'.repeat(400_000) })
  }
  await story.wait('1s')
  await story.send({ type: 'small' })
  await story.report(
    'succeeded',
    {},
    story.executions().find(({ type }) => type === 'small'),
  )
  await story.wait('2m')
  await story.outage('10m')
  await story.wait('5s')
  expect([logged('error'), story.executions().length]).toEqual([[], 25])
})
