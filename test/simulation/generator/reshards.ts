import { capacityOf, isUnderWay } from '../../../src/model/reshard'
import { ReshardLog, reshardNumberOf, reshardRecord } from '../../../src/namespace/reshard-log'
import { standingOf } from '../../../src/shard/driver/split/next-move'
import { TARGET } from './mix'

const WATCH_MS = 30

/** Starts reshards and calls them off, as an operator does, and moves them on, as the server with shard 0 does. */
export class Reshards {
  #isWatching = false

  constructor(world) {
    this.world = world
  }

  /** Does nothing while one is under way. */
  start(factor) {
    const { world } = this
    const { broker, names, random, shardCount: from } = world
    if (isUnderWay(world.reshard) || world.isLost) return
    const to = from * factor
    const runTopics = [...broker.topics].filter(([topic]) => topic.startsWith(names.run('')))
    const runPartitions = Object.fromEntries(
      runTopics.map(([topic, { length }]) => [topic.slice(names.run('').length), length]),
    )
    for (const topic of broker.topics.keys()) {
      if (![TARGET, names.config, names.jobs].includes(topic)) broker.createTopic(topic, to)
    }
    for (const listener of world.growthListeners) listener()
    while (world.owners.length < to) world.owners.push(random.pick(world.servers))
    this.#write((world.reshard?.number ?? 0) + 1, 'request', { from, to, createdAt: world.now(), runPartitions })
    if (!this.#isWatching) this.#watch()
  }

  /** It is too late once the decision to go has been written. */
  callOff() {
    if (isUnderWay(this.world.reshard) && !this.world.isLost) this.#write(this.world.reshard.number, 'decision', 'stop')
  }

  /** Resolves once none is under way, and every server knows it. */
  async ended() {
    const { world } = this
    const isKnown = ({ shards, config }) => shards && config.reshard?.phase === world.reshard?.phase
    while (isUnderWay(world.reshard) || !world.servers.every(isKnown)) {
      await new Promise((resolve) => world.time.after(100, resolve))
    }
  }

  /** After a restore. */
  readAgain(records) {
    const { world } = this
    const latest = new Map(records.map(({ key, value }) => [String(key), value]))
    world.reshards = new ReshardLog()
    world.reshardRecords = [...latest].flatMap(([key, value]) =>
      reshardNumberOf(key) && value ? { key, value: String(value) } : [],
    )
    for (const { key, value } of world.reshardRecords) world.reshards.apply(key, value)
    world.owners.length = capacityOf(world)
  }

  #growJobsTopic({ number, to }) {
    const { world } = this
    const hasHeard = ({ shards, config }) => !shards || config.reshard?.number === number
    if (!world.servers.every(hasHeard)) return
    world.broker.createTopic(world.names.jobs, to)
    world.time.after(world.random.pick([0, 0, 1000]), () => (world.producersPartitionCount = to))
  }

  #watch() {
    const { world } = this
    const { reshard, servers, broker, random } = world
    this.#isWatching = isUnderWay(reshard)
    if (!this.#isWatching) return
    world.time.after(WATCH_MS, () => this.#watch())
    if (broker.topics.get(world.names.jobs).length < reshard.to) return this.#growJobsTopic(reshard)
    const statuses = servers.flatMap(({ shards, isFrozen }) =>
      shards && !isFrozen ? shards.map((shard) => shard.splitStatus()) : [],
    )
    const { obstacle, move } = standingOf(reshard, statuses)
    if (obstacle !== null || broker.isAway) return
    // What it has seen can be out of date by the time that it is written, and can be written twice.
    const { namespaceId } = world
    world.time.after(random.pick([1, 1, 50, 500]), () => {
      if (!world.isLost && world.namespaceId === namespaceId) this.#write(reshard.number, move.fact, move.value)
    })
  }

  #write(number, fact, value) {
    const { world } = this
    const record = {
      ...reshardRecord(number, fact, value),
      key: `reshard/${number}/${fact}-${world.reshardRecords.length}`,
    }
    world.writeConfig(record.key, record.value)
    world.reshardRecords.push(record)
    world.reshards.apply(record.key, record.value)
    world.owners.length = capacityOf(world)
    for (const server of world.servers) server.hearOfReshard(world.random.pick([1, 5, 5, 300, 1500]))
  }
}
