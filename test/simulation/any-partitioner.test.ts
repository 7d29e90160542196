// Commands count, and keep their order, on whichever partitions their producers put them.
import { shardOf } from '../../src/protocol/partition'
import { SimulatedLog } from './log'
import { at, Scenario } from './scenario'

const SHARD_COUNT = 3
const HOME = shardOf('job', SHARD_COUNT)
const [OTHER, THIRD] = [1, 2].map((step) => (HOME + step) % SHARD_COUNT)

let story
beforeEach(async () => {
  story = new Scenario({ shardCount: SHARD_COUNT, serverCount: SHARD_COUNT })
  await story.wait('500ms')
})
afterEach(() => jest.restoreAllMocks())

const partitionOf = (partition) => story.world.broker.partition({ topic: 'sim.jobs', partition })
const dispatched = () => story.executions().map(({ job_id, payload }) => `${job_id} ${payload}`)
const idsOn = (shard, count) =>
  Array.from({ length: 5 * count + 20 }, (_, index) => `other-${index}`)
    .filter((id) => shardOf(id, SHARD_COUNT) === shard)
    .slice(0, count)

/** Each is sent once Kafka has acknowledged the last. */
async function sendInTurn(...commands) {
  for (const [partition, command, jobId = 'job'] of commands) {
    story.world.produce('jobs', jobId, command, partition)
    await story.wait('1ms')
  }
}

test('a waiter does not take the old result of a job that was just scheduled anew on a slow partition', async () => {
  const [waiter] = idsOn(THIRD, 1)
  await story.send({ type: 'email', payload: 1 })
  await story.report('succeeded', { result: '"old"' })
  await story.wait('1s')
  partitionOf(OTHER).isSlow = true
  await sendInTurn([OTHER, { type: 'email', payload: 2 }], [THIRD, { type: 'email', after: ['job'] }, waiter])
  await story.wait('2s')
  partitionOf(OTHER).isSlow = false
  await story.wait('3s')
  await story.report(
    'succeeded',
    { result: '"new"' },
    story.executions().findLast(({ job_id }) => job_id === 'job'),
  )
  await story.wait('2s')
  expect(story.executions().filter(({ job_id }) => job_id === waiter)).toMatchObject([{ results: { job: '"new"' } }])
})

describe.each([
  ['while all servers run', () => {}],
  ['while the other servers are down', () => [OTHER, THIRD].forEach((shard) => story.world.servers[shard].crash())],
  [
    'while the other partitions are slow to be fetched',
    () => [OTHER, THIRD].forEach((shard) => (partitionOf(shard).isSlow = true)),
  ],
  ["after a restart of the job's server", () => story.world.crashAndRestart(story.world.servers[HOME], 300)],
])('%s,', (_, disturb) => {
  beforeEach(() => void disturb())

  test.each([
    [OTHER, HOME],
    [HOME, OTHER],
    [OTHER, THIRD],
  ])('a job made on partition %i is cancelled from partition %i', async (first, second) => {
    await sendInTurn([first, { type: 'email', run_at: at('2s') }], [second, { op: 'cancel' }])
    await story.until('3s')
    expect([story.news(), dispatched()]).toEqual([['job.scheduled', 'run.cancelled', 'job.cancelled'], []])
  })

  test('the last upsert wins, although the first was the first ever to be misplaced', async () => {
    const upsert = (partition, payload) => [partition, { type: 'email', run_at: at('2s'), payload }]
    await sendInTurn(upsert(OTHER, 1), upsert(HOME, 2), upsert(THIRD, 3), upsert(OTHER, 4), upsert(HOME, 5))
    await story.until('3s')
    expect([dispatched(), (await story.job()).version]).toEqual([['job 5'], 5])
  })

  test('a read sees a command that Kafka has just acknowledged', async () => {
    await story.wait('1s')
    story.world.produce('jobs', 'job', { type: 'email', delay: '1h' }, OTHER)
    expect(await story.job()).toMatchObject({ status: 'PENDING' })
  })
})

test('of two commands in the same millisecond, the one that makes the job goes first', async () => {
  story.world.produce('jobs', 'job', { type: 'email', run_at: at('2s') }, HOME)
  story.world.produce('jobs', 'job', { op: 'cancel' }, OTHER)
  await story.until('3s')
  expect([(await story.job()).status, dispatched()]).toEqual(['CANCELLED', []])
})

test("an older server's copy counts only if it was made before the migration, and then once", async () => {
  await sendInTurn([HOME, { type: 'email', delay: '1h' }])
  await story.wait('100ms')
  story.world.servers[HOME].shards[HOME].driver.core.checkpoint.positions[`copied:${OTHER}`] = 5
  for (const offset of [4, 4, 5]) {
    const headers = [
      { name: 'duewheel-origin', value: `jobs:${OTHER}.0@${offset}` },
      { name: 'duewheel-forwarded-by', value: 'sim 1 1' },
    ]
    partitionOf(HOME).append(
      [{ key: 'job', value: `{"op":"update","payload":${partitionOf(HOME).end}}`, headers }],
      story.world.now(),
    )
  }
  expect(await story.job()).toMatchObject({ version: 2, payload: '1' })
})

test('a server that is down delays no job of the others', async () => {
  await sendInTurn([OTHER, { type: 'email', run_at: at('5s') }])
  story.world.servers[OTHER].crash()
  await story.until('5s')
  expect(dispatched()).toEqual(['job null'])
})

test('more misplaced commands than fit in memory apply in order, and hold up only the jobs that they name', async () => {
  const [untouched] = idsOn(HOME, 1)
  await sendInTurn([HOME, { type: 'email', run_at: at('5s') }], [HOME, { type: 'report', run_at: at('5s') }, untouched])
  await story.wait('100ms')
  story.world.servers[HOME].crash()
  for (let count = 0; count < 60; count++) {
    await sendInTurn([
      [OTHER, HOME, OTHER, THIRD][count % 4],
      { op: 'update', if_version: count + 1, payload: `${count}`.padEnd(500_000) },
    ])
  }
  await sendInTurn([OTHER, { op: 'cancel' }])
  await story.until('10s')
  story.world.servers[HOME].start()
  await story.wait('3s')
  const news = story.news()
  expect(news.indexOf('run.queued')).toBeLessThan(news.indexOf('job.cancelled'))
  expect([await story.job(), dispatched()]).toMatchObject([{ status: 'CANCELLED', version: 62 }, [`${untouched} null`]])
})

describe('an open transaction on another partition', () => {
  function open(key, value) {
    const producer = story.world.broker.fence('user')
    story.world.broker.write(
      producer,
      { topic: 'sim.jobs', partition: OTHER, records: [{ key, value }] },
      story.world.now(),
    )
    return producer
  }

  test('holds up no other job', async () => {
    open(idsOn(HOME, 1)[0], '{"type":"report"}')
    await story.send({ type: 'email', delay: '2s' })
    await story.until('3s')
    expect(dispatched()).toEqual(['job null'])
  })

  test('does not hide a cancel that was committed behind it', async () => {
    await story.send({ type: 'email', run_at: at('3s') })
    const producer = open(idsOn(OTHER, 1)[0], '{"op":"pause"}')
    await sendInTurn([OTHER, { op: 'cancel' }])
    await story.until('5s')
    story.world.broker.abortIfOpen(producer)
    await story.wait('1s')
    expect([(await story.job()).status, dispatched()]).toEqual(['CANCELLED', []])
  })

  test.each([
    ['commit', 'CANCELLED'],
    ['abortIfOpen', undefined],
  ])('is not overtaken by a later command for its job, and ends with %s', async (ending, status) => {
    const producer = open('job', '{"type":"email","delay":"1h"}')
    await story.wait('1ms')
    await story.send({ op: 'cancel' })
    story.world.broker[ending](producer)
    await story.wait('1s')
    expect([(await story.job())?.status, story.news().at(-1)]).toEqual([
      status,
      status ? 'job.cancelled' : 'command.rejected not_found',
    ])
  })
})

test('a record key such as {acme} can be a key or a whole id, and each is applied once', async () => {
  story.world.setType('email', { paced: false })
  const keys = ['acme', 'globex', 'initech', 'hooli']
  for (const key of keys) {
    for (let partition = 0; partition < SHARD_COUNT; partition++) {
      story.world.produce('jobs', `{${key}}`, { job_id: `{${key}}${partition}`, type: 'email' }, partition)
    }
    story.world.produce('jobs', `{${key}}`, { type: 'email' }, 0)
  }
  await story.wait('1s')
  const ids = keys.flatMap((key) => ['', 0, 1, 2].map((rest) => `{${key}}${rest}`))
  expect(
    story
      .executions()
      .map(({ job_id }) => job_id)
      .sort(),
  ).toEqual(ids.sort())
  expect(story.news().filter((event) => event !== 'run.queued')).toEqual(ids.map(() => 'job.scheduled'))
})

test('commands on their own partitions are fetched by their owners alone', async () => {
  const fetches = jest.spyOn(SimulatedLog.prototype, 'fetch')
  for (let index = 0; index < 30; index++) await story.send({ type: 'email' }, `job-${index}`)
  expect([dispatched().length, fetches.mock.calls.length]).toEqual([30, 0])
})

test('a misplaced command is applied without waiting for the next routine survey', async () => {
  for (const jobId of idsOn(HOME, 5)) {
    await sendInTurn([OTHER, { type: 'email' }, jobId])
    await story.wait('130ms')
    expect(dispatched().at(-1)).toBe(`${jobId} null`)
  }
})

test('while another partition cannot be read, a job waits for the cancel that may be there, and the shard says why', async () => {
  await sendInTurn([HOME, { type: 'email', run_at: at('3s') }])
  await story.wait('100ms')
  const { end } = SimulatedLog.prototype
  const outage = jest.spyOn(SimulatedLog.prototype, 'end').mockImplementation(function (source) {
    return source.topic === 'sim.jobs' && source.partition === OTHER
      ? Promise.reject(new Error('no leader'))
      : end.call(this, source)
  })
  await sendInTurn([OTHER, { op: 'cancel' }])
  await story.until('5s')
  const surveyError = () => story.world.servers[HOME].shards[HOME].health().vitals.surveyError
  expect(surveyError()).toBe('no leader')
  outage.mockRestore()
  await story.wait('1s')
  expect([surveyError(), (await story.job()).status, dispatched()]).toEqual([null, 'CANCELLED', []])
})

test('a partition that is added later is read', async () => {
  story.world.broker.createTopic('sim.jobs', SHARD_COUNT + 1)
  await sendInTurn([SHARD_COUNT, { type: 'email' }])
  await story.wait('1s')
  expect(dispatched()).toEqual(['job null'])
})

test('misplaced commands that aged out unread are reported loudly, and later ones work', async () => {
  story.world.servers[HOME].crash()
  await sendInTurn([OTHER, { type: 'email', payload: 'lost' }])
  await story.wait('100ms')
  partitionOf(OTHER).start = partitionOf(OTHER).end
  await sendInTurn([OTHER, { type: 'email', payload: 'kept' }])
  story.world.servers[HOME].start()
  await story.wait('2s')
  expect(dispatched()).toEqual(['job "kept"'])
  expect(story.world.logged).toContainEqual(
    expect.objectContaining({ level: 'error', message: expect.stringContaining('aged out') }),
  )
})

test('a partition that is made anew is read from its start', async () => {
  await sendInTurn(...idsOn(HOME, 3).map((jobId) => [OTHER, { type: 'email', delay: '1h' }, jobId]))
  await story.wait('1s')
  Object.assign(partitionOf(OTHER), { entries: [], end: 0 })
  await sendInTurn([OTHER, { type: 'email' }])
  await story.wait('5s')
  expect(dispatched()).toEqual(['job null'])
})
