import { startWorkers } from './paced-workers'
import { at, Scenario } from './scenario'

let story, starts

/** Starts the workers, and then sends a backlog of `low` jobs. */
async function begin({ shardCount = 12, partitionCount = shardCount, serverCount = 1, jobs = 300, ...group }, workers) {
  story = new Scenario({ shardCount, serverCount })
  story.world.broker.createTopic(story.world.names.run('hook'), partitionCount)
  starts = startWorkers(story.world, workers, group)
  send('low', jobs)
  await story.wait('1s')
}

function send(priority, count, idOf = (index) => `${priority}-${index}`) {
  for (let index = 0; index < count; index++) story.world.produce('jobs', idOf(index), { type: 'hook', priority })
}

/** Sends `high` jobs one by one. Returns for each how long it waited, and how many others started meanwhile. */
async function sendUrgentJobs(count) {
  const waits = []
  for (let index = 0; index < count; index++) {
    const [jobId, sentAt, before] = [`urgent-${index}`, story.world.now(), starts.length]
    send('high', 1, () => jobId)
    const place = () => starts.findIndex((start) => start.jobId === jobId)
    while (place() < 0) await story.wait('100ms')
    waits.push({ waitedMs: starts[place()].at - sentAt, overtakers: place() - before })
    await story.wait(`${300 + 170 * index}ms`)
  }
  return waits
}

async function startsWithin(duration) {
  const before = starts.length
  await story.wait(duration)
  return starts.slice(before)
}

const most = (waits, name) => Math.max(...waits.map((wait) => wait[name]))

test.each([{ handlerMs: 500 }, { handlerMs: 500, reportsStarts: false }, { slots: 4, handlerMs: 2000 }])(
  'at two jobs a second, at most three low jobs start before a new high one: %j',
  async (worker) => {
    await begin({}, [worker])
    await story.wait('3s')
    expect(most(await sendUrgentJobs(8), 'overtakers')).toBeLessThanOrEqual(3)
    expect((await startsWithin('20s')).length).toBeGreaterThanOrEqual(38)
  },
)

test.each([1, 3])('every shard of %d servers has its turn', async (serverCount) => {
  await begin({ serverCount }, [{ handlerMs: 500 }])
  const shards = (await startsWithin('12s')).map(({ jobId }) => story.world.shardOf(jobId))
  expect(new Set(shards).size).toBe(12)
})

test("one shard's high jobs go first, and do not starve the other shards", async () => {
  await begin({}, [{ handlerMs: 200 }])
  send('high', 400, (index) => `{vip}${index}`)
  const lows = (await startsWithin('60s')).filter(({ jobId }) => jobId.startsWith('low'))
  expect(lows.length).toBeLessThan(45)
  expect(new Set(lows.map(({ jobId }) => story.world.shardOf(jobId))).size).toBe(12)
})

test('shards that a server takes over join its window', async () => {
  await begin({ serverCount: 2 }, [{ handlerMs: 500 }])
  const [first, second] = story.world.servers
  second.crash()
  for (let shard = 0; shard < 12; shard++) story.world.assign(shard, shard === 0 ? second : first)
  await story.wait('5s')
  expect((await startsWithin('10s')).length).toBeGreaterThanOrEqual(19)
})

test.each([
  ['a worker for each partition', {}, Array(12).fill({ handlerMs: (index) => 1000 + (index % 7) * 1000 }), 12 / 4],
  [
    'workers outside the group',
    { isInGroup: false },
    Array(4).fill({ handlerMs: (index) => (index % 2) * 4000 }),
    4 / 2,
  ],
  ['many slots that come free together', {}, [{ slots: 40, handlerMs: 5000 }], 40 / 5],
  ['long jobs, and only results', {}, [{ slots: 10, handlerMs: 5000, reportsStarts: false }], 10 / 5],
  [
    'some long jobs, and only results',
    {},
    [{ slots: 8, handlerMs: (index) => (index % 2) * 4000, reportsStarts: false }],
    8 / 2,
  ],
])('no slot stays idle with %s', async (_, options, workers, jobsPerSecond) => {
  await begin({ ...options, jobs: 600 }, workers)
  await story.wait('10s')
  expect((await startsWithin('30s')).length / 30 / jobsPerSecond).toBeGreaterThan(0.9)
})

test.each([
  [1, 2],
  [2, 8],
])('with %d shards and %d partitions, work goes to the worker that has room', async (shardCount, partitionCount) => {
  await begin({ shardCount, partitionCount, jobs: 1500 }, [{ handlerMs: 2000 }, { handlerMs: 50 }])
  const workers = (await startsWithin('20s')).map(({ worker }) => worker)
  expect(workers.filter((worker) => worker === 0)).toHaveLength(10)
  expect(workers.filter((worker) => worker === 1).length).toBeGreaterThan(390)
  expect(most(await sendUrgentJobs(8), 'waitedMs')).toBeLessThan(4500)
})

test("a fast worker's pace at the start sends no backlog to a slow one", async () => {
  await begin({ shardCount: 4, jobs: 1500 }, [{ handlerMs: 1000 }, { handlerMs: 5 }])
  expect(most(await sendUrgentJobs(6), 'waitedMs')).toBeLessThan(3500)
})

test('jobs that come due at once on all shards do not wait for a timer', async () => {
  await begin({ jobs: 0 }, [{ slots: 100, handlerMs: 1000 }])
  for (let index = 0; index < 100; index++) {
    story.world.produce('jobs', `{key${index}}1`, { type: 'hook', run_at: at('3s') })
  }
  await story.until('3300ms')
  expect(starts).toHaveLength(100)
})

test.each([
  ['the worker is far from Kafka', 400, 4],
  ['Kafka is slow', 1, 150],
])('the window grows although %s', async (_, distanceMs, latencyMsMax) => {
  await begin({ jobs: 0 }, [{ slots: 1000, handlerMs: 10, distanceMs }])
  story.world.latencyMs = () => story.world.random.between(1, latencyMsMax)
  send('low', 1500)
  expect(await startsWithin('12s')).toHaveLength(1500)
})

test('delayed messages need no room in the window', async () => {
  await begin({}, [{ handlerMs: 60_000 }])
  story.world.broker.createTopic('out', 1)
  for (let index = 0; index < 50; index++) {
    story.world.produce('jobs', `{key${index}}1`, { type: 'hook', target: { topic: 'out' } })
  }
  await story.wait('500ms')
  expect(story.world.broker.topics.get('out')[0].committed()).toHaveLength(50)
})
