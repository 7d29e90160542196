import { DAY_MS } from '../world'
import { TARGET, TYPES } from './mix'

const DURATION_MS_MAX = 8000
const RESTART_MS_MAX = 2000

/** A power cut in which later writes have reached the disk, and earlier ones have not. */
export function leaveHoles(world, server) {
  const { random } = world
  world.crashAndRestart(server)
  for (const disk of server.disks) disk.loseLatestWrites(random.between(1, 5), random.between(1, 5))
}

/** Starts a fault, which ends by itself. Returns for how long it can last. */
export function injectFault(world, { jumpsClocks }) {
  const { random, time, broker, names } = world
  const server = random.pick(world.servers)
  const disk = random.pick(server.disks)
  const shard = random.between(0, world.owners.length - 1)
  const failOver = () =>
    world.assign(
      shard,
      world.servers.find((other) => other !== server),
    )
  const durationMs = random.between(100, DURATION_MS_MAX)
  const forAWhile = (set) => [set(true), time.after(durationMs, () => set(false))]
  const type = random.pick(TYPES)
  // In a reshard, the jobs topic gets its partitions a little later than the others.
  const partitionOf = (topic) => broker.topics.get(topic)[shard] ?? broker.topics.get(topic)[0]
  const input = partitionOf(names[random.pick(['jobs', 'jobs', 'status', 'inbox'])])
  const commands = partitionOf(names.jobs)
  const runTopic = random.pick([names.run(type), names.run(type), TARGET])
  random.pick([
    () => world.crashAndRestart(server),
    () => [world.crashAndRestart(server, durationMs), failOver()],
    () => [world.crashAndRestart(server), disk.loseLatestWrites(random.between(1, 5))],
    () => leaveHoles(world, server),
    () => [world.crashAndRestart(server), disk.wipe()],
    () => disk.damage(random),
    () => forAWhile((isOn) => (disk.isFull = isOn)),
    () => [(server.frozenUntilMs = time.elapsedMs + durationMs), failOver()],
    () => failOver(),
    () => forAWhile((isOn) => (broker.isAway = isOn)),
    () => [
      forAWhile((isOn) => broker.forbidden[isOn ? 'add' : 'delete'](runTopic)),
      (world.hasBrokenTargets ||= runTopic === TARGET),
    ],
    () => forAWhile((isOn) => world.pauseType(type, isOn)),
    () => forAWhile((isOn) => [(world.workersHold = !isOn), world.limitType(type, isOn ? 3 : null)]),
    () => forAWhile((isOn) => (input.isSlow = isOn)),
    () => forAWhile((isOn) => (commands.isSlowToFetch = isOn)),
    () => forAWhile((isOn) => (input.isLeaderless = isOn)),
    () => broker.partition({ topic: names.state, partition: shard }).compact(world.now() - world.tombstoneRetentionMs),
    () => [broker.createTopic(names.status, world.shardCount + 1), world.growthListeners.map((listener) => listener())],
    () => [
      broker.createTopic(names.jobs, world.shardCount + 1),
      time.after(1000, () => (world.producersPartitionCount = broker.topics.get(names.jobs).length)),
    ],
    () =>
      (world.hasSkewedClocks = jumpsClocks) &&
      forAWhile((isOn) => (server.clockSkewMs = isOn ? random.pick([-1, 1]) * random.pick([300, 5000, DAY_MS]) : 0)),
  ])()
  return Math.max(durationMs, RESTART_MS_MAX)
}
