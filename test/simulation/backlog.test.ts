// A backlog of commands is fetched by its owners alone, unless something else needs to know what it holds.
import { SimulatedLog } from './log'
import { at, Scenario } from './scenario'

const SHARD_COUNT = 2
/** For each shard: what is sent before the surveys can know of a backlog, and what is sent on top of that. */
const [ONSET_COUNT, REST_COUNT] = [1300, 700]

let story, home, other
beforeEach(async () => {
  story = new Scenario({ shardCount: SHARD_COUNT })
  home = story.world.shardOf('job')
  other = 1 - home
  await story.wait('500ms')
})
afterEach(() => jest.restoreAllMocks())

const partitionOf = (partition) => story.world.broker.partition({ topic: 'sim.jobs', partition })
const slowDown = (partitions, isSlow) => partitions.forEach((partition) => (partitionOf(partition).isSlow = isSlow))
const idOn = (shard) => ['a', 'b', 'c', 'd', 'e'].find((id) => story.world.shardOf(id) === shard)
const eventsOfJob = () => story.events().flatMap(({ job_id, event }) => (job_id === 'job' ? event : []))

async function sendToEachShard(count) {
  for (let index = 0; index < count; index++) {
    for (const shard of [home, other]) story.world.produce('jobs', idOn(shard), { type: 'filler', delay: '1h' })
    if (index % 200 === 199) await story.wait('1ms')
  }
  await story.wait('1ms')
}

/** Leaves both shards with a backlog that they fetch no further. Returns a spy on the surveys' fetches from then on. */
async function buildBacklog() {
  for (let index = 0; index < ONSET_COUNT; index++) {
    for (const shard of [home, other]) story.world.produce('jobs', idOn(shard), { type: 'filler', delay: '1h' })
  }
  await story.wait('10ms')
  slowDown([home, other], true)
  await story.wait('1s')
  const fetches = jest.spyOn(SimulatedLog.prototype, 'fetch')
  await sendToEachShard(REST_COUNT)
  return fetches
}

test('a survey waits for the fetches that owners have under way', async () => {
  await story.send({ type: 'email', delay: '1s' })
  const fetches = jest.spyOn(SimulatedLog.prototype, 'fetch')
  story.world.produce('jobs', 'job', { op: 'cancel' }, home)
  for (let index = 0; index < 400; index++) story.world.produce('jobs', idOn(other), { type: 'filler', delay: '1h' })
  await story.wait('300ms')
  expect([eventsOfJob().at(-1), fetches.mock.calls.length]).toEqual(['job.cancelled', 0])
})

test('no survey fetches a backlog, and a misplaced command in it keeps its place', async () => {
  const fetches = await buildBacklog()
  story.world.produce('jobs', 'job', { type: 'email', delay: '1h' }, other)
  await story.wait('1ms')
  story.world.produce('jobs', 'job', { op: 'cancel' }, home)
  await sendToEachShard(ONSET_COUNT)
  await story.wait('1s')
  slowDown([home], false)
  await story.wait('1s')
  expect([eventsOfJob(), fetches.mock.calls.length]).toEqual([[], 0])

  slowDown([other], false)
  await story.wait('1s')
  expect(eventsOfJob()).toEqual(['job.scheduled', 'run.cancelled', 'job.cancelled'])
})

test('a shard waits only a few seconds for another that is stuck', async () => {
  await buildBacklog()
  story.world.produce('jobs', 'job', { type: 'email', delay: '1h' }, home)
  await sendToEachShard(ONSET_COUNT)
  slowDown([home], false)
  await story.wait('4s')
  expect(eventsOfJob()).toEqual(['job.scheduled'])
})

test('a run is on time, unless a misplaced cancel for it lies in the backlog', async () => {
  const untouched = ['f', 'g', 'h', 'i'].find((id) => story.world.shardOf(id) === home)
  await story.send({ type: 'email', run_at: at('10s') })
  await story.send({ type: 'report', run_at: at('10s') }, untouched)
  const fetches = await buildBacklog()
  story.world.produce('jobs', 'job', { op: 'cancel' }, other)
  await story.until('4s')
  expect(fetches).not.toHaveBeenCalled()
  await story.until('9s')
  expect(fetches).toHaveBeenCalled()
  await story.until('10s')
  expect(story.executions().map(({ job_id }) => job_id)).toEqual([untouched])
})
