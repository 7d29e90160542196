// A command or report that was committed before a run was due counts for that run, however late it is read.
import { shardOf } from '../../src/protocol/partition'
import { at, Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

const dispatched = () => story.executions().map(({ job_id, payload }) => `${job_id} ${payload}`)
const secondsRun = () => story.executions().map(({ scheduled_time }) => (scheduled_time - at('0s')) / 1000)
const partitionOf = (kind, partition = 0) => story.world.broker.partition({ topic: `sim.${kind}`, partition })

/** Commands about other jobs, which take many steps to apply. */
function fill(count = 2000, partition = 0) {
  for (let index = 0; index < count; index++) story.world.produce('jobs', `other-${index}`, { op: 'pause' }, partition)
}

async function restartAt(time) {
  await story.until(time)
  story.server.start()
  await story.wait('5s')
}

describe.each([
  ['a one-off job', { run_at: at('10s') }],
  ['a recurring job', { cron: '10 0 * * * *' }],
  ['a job that may not overlap', { cron: '10 0 * * * *', overlap: 'skip' }],
])('%s, with the server down across its time,', (_, schedule) => {
  describe.each([
    ['briefly', '20s'],
    ['for long enough to miss it', '5m'],
  ])('%s,', (_, backAt) => {
    test.each([
      ['is cancelled', [{ op: 'cancel' }], []],
      ['is paused', [{ op: 'pause' }], []],
      ['is moved', [{ op: 'update', run_at: at('1h') }], []],
      [
        'gets its last payload',
        [
          { op: 'update', payload: 2 },
          { op: 'update', payload: 3 },
        ],
        ['job 3'],
      ],
      ['runs after a pause that ended in time', [{ op: 'pause' }, { op: 'resume' }], ['job 1']],
    ])('%s', async (_, commands, expected) => {
      await story.send({ type: 'email', payload: 1, ...schedule })
      story.server.crash()
      for (const command of commands) {
        fill(500)
        story.world.produce('jobs', 'job', command)
      }
      await restartAt(backAt)
      expect(dispatched()).toEqual(expected)
      expect(story.news().filter((event) => event.startsWith('run.skipped'))).toEqual([])
    })
  })
})

test('a job whose own command was unread too is cancelled', async () => {
  story.server.crash()
  story.world.produce('jobs', 'job', { type: 'email', run_at: at('10s') })
  fill()
  story.world.produce('jobs', 'job', { op: 'cancel' })
  await restartAt('20s')
  expect(story.news().filter((event) => !event.startsWith('command.'))).toEqual([
    'job.scheduled',
    'run.cancelled',
    'job.cancelled',
  ])
})

test('missed occurrences each get the payload that their job had at their time', async () => {
  await story.send({ type: 'email', payload: 'old', cron: '* * * * *', misfire: 'all' })
  story.server.crash()
  await story.until('2m30s')
  story.world.produce('jobs', 'job', { op: 'update', payload: 'new' })
  await restartAt('5m30s')
  expect(dispatched()).toEqual(['old', 'old', 'new', 'new', 'new'].map((payload) => `job "${payload}"`))
})

test('edits during an outage do not multiply the one run that makes up for it', async () => {
  await story.send({ type: 'email', payload: 0, cron: '* * * * *' })
  story.server.crash()
  for (const minute of [2, 4]) {
    await story.until(`${minute}m30s`)
    story.world.produce('jobs', 'job', { op: 'update', payload: minute })
  }
  await restartAt('7m30s')
  expect([dispatched(), secondsRun()]).toEqual([['job 4'], [420]])
})

test('a new schedule during an outage keeps to max_runs', async () => {
  await story.send({ type: 'email', cron: '* * * * *', max_runs: 3 })
  await story.until('1m10s')
  story.server.crash()
  await story.until('6m10s')
  story.world.produce('jobs', 'job', { op: 'update', end_at: at('5h') })
  await restartAt('11m10s')
  await story.until('20m')
  expect(secondsRun().sort((a, b) => a - b)).toEqual([60, 360, 660])
})

test.each([
  ['20m', ['job "old"', 'job "new"'], [360, 1200]],
  ['30s', ['job "old"', 'job "new"'], [360, 30]],
])('a job that is replaced in an outage, by one for %s, makes its missed run up as it was', async (time, ...runs) => {
  await story.send({ type: 'email', payload: 'old', cron: '* * * * *' })
  story.server.crash()
  await story.until('6m10s')
  story.world.produce('jobs', 'job', { type: 'email', payload: 'new', run_at: at(time) })
  await restartAt('11m10s')
  await story.until('21m')
  expect([dispatched(), secondsRun()]).toEqual(runs)
})

test.each([
  ['the next run', undefined, [8, 16]],
  ['a trigger', { op: 'trigger' }, [8, 12.1]],
])('a result that came while the server was down makes way for %s', async (_, command, expected) => {
  await story.send({ type: 'email', cron: '8,16 0 * * * *', overlap: 'skip' })
  await story.until('9s')
  await story.report('started')
  story.server.crash()
  for (let count = 0; count < 500; count++) {
    story.world.produce('status', 'other', { event: 'none', job_id: 'other', event_id: 1 })
  }
  await story.report('succeeded')
  if (command) story.world.produce('jobs', 'job', command)
  await restartAt(command ? '12s' : '17s')
  expect(secondsRun().map(Math.floor).slice(0, 2)).toEqual(expected.map(Math.floor))
})

test('a late success that came while the server was down spares the retry', async () => {
  await story.send({ type: 'email' })
  await story.report('failed', { delay_ms: 5000 })
  story.server.crash()
  for (let count = 0; count < 500; count++) {
    story.world.produce('status', 'other', { event: 'none', job_id: 'other', event_id: 1 })
  }
  await story.report('succeeded')
  await restartAt('10s')
  expect(story.executions()).toHaveLength(1)
})

test('while fetches get no answer, a cancelled job waits and another type is on time', async () => {
  await story.send({ type: 'email', run_at: at('10s') })
  await story.send({ type: 'report', run_at: at('11s') }, 'other')
  partitionOf('jobs').isSlow = true
  await story.send({ op: 'cancel' })
  await story.until('11s')
  expect(dispatched()).toEqual(['other null'])
  partitionOf('jobs').isSlow = false
  await story.wait('2s')
  expect([dispatched(), (await story.job()).status]).toEqual([['other null'], 'CANCELLED'])
})

test('an open transaction is not waited for, but a cancel that was committed behind it counts', async () => {
  const { broker } = story.world
  await story.send({ type: 'email', run_at: at('10s') }, 'in-the-transaction')
  await story.send({ type: 'report', run_at: at('10s') }, 'behind-it')
  const producer = broker.fence('user')
  broker.write(
    producer,
    { topic: 'sim.jobs', partition: 0, records: [{ key: 'in-the-transaction', value: null }] },
    story.world.now(),
  )
  await story.send({ op: 'cancel' }, 'behind-it')
  await story.until('10s200ms')
  expect(dispatched()).toEqual(['in-the-transaction null'])
  broker.abortIfOpen(producer)
  await story.wait('1s')
  expect([dispatched(), (await story.job('behind-it')).status]).toEqual([['in-the-transaction null'], 'CANCELLED'])
})

describe("on another shard's partition,", () => {
  const [home, other] = [shardOf('job', 2), 1 - shardOf('job', 2)]
  beforeEach(() => void (story = new Scenario({ shardCount: 2, serverCount: 2 })))

  test('a cancel counts after a restart of all servers', async () => {
    await story.send({ type: 'email', run_at: at('10s') })
    for (const server of story.world.servers) server.crash()
    fill(2000, other)
    story.world.produce('jobs', 'job', { op: 'cancel' }, other)
    await story.until('20s')
    story.world.servers[home].start()
    await story.wait('3s')
    story.world.servers[other].start()
    await story.wait('15s')
    expect([dispatched(), (await story.job()).status]).toEqual([[], 'CANCELLED'])
  })

  test('a shard that stays down does not hold the others up', async () => {
    await story.send({ type: 'email', run_at: at('10s') })
    for (const server of story.world.servers) server.crash()
    fill(1, other)
    await story.until('20s')
    story.world.servers[home].start()
    await story.wait('500ms')
    expect(dispatched()).toEqual(['job null'])
  })

  test('heartbeats keep their lease while that shard is down, and the lease lapses once they stop', async () => {
    await story.send({ type: 'email' })
    const say = (event) =>
      story.world.produce('status', 'job', { ...story.executions()[0], event, lease_ms: 5000 }, other)
    say('attempt.started')
    await story.wait('1s')
    story.world.crashAndRestart(story.world.servers[other], 30_000)
    for (let second = 0; second < 40; second++) {
      say('attempt.heartbeat')
      await story.wait('1s')
    }
    expect(story.executions()).toHaveLength(1)
    await story.wait('8s')
    expect(story.executions()).toHaveLength(2)
  })
})

test.each([
  ['succeeded', 0],
  ['succeeded', 20_000],
  ['failed', 20_000],
])('after waits for a job that had %s, and was scheduled anew behind %d commands', async (outcome, backlog) => {
  story = new Scenario({ shardCount: 2 })
  const home = shardOf('job', 2)
  const [filler, merge] = [home, 1 - home].map((shard) => [...'abcdefgh'].find((id) => shardOf(id, 2) === shard))
  await story.send({ type: 't', payload: 1, max_attempts: 1 })
  await story.report(outcome, { result: '"old"' })
  await story.wait('500ms')
  for (let count = 0; count < backlog; count++) story.world.produce('jobs', filler, { op: 'pause' }, home)
  story.world.produce('jobs', 'job', { type: 't', payload: 2 })
  await story.send({ type: 't', after: ['job'], if_failed: 'run' }, merge)
  await story.wait('10s')
  expect(dispatched()).toEqual(['job 1', 'job 2'])
  await story.report('succeeded', { result: '"new"' })
  await story.wait('500ms')
  expect(story.executions().find(({ job_id }) => job_id === merge).results).toEqual({ job: '"new"' })
})
