import { setTimeout as sleep } from 'node:timers/promises'
import { Admin } from '../../src/kafka/admin'
import { Cluster } from '../../src/kafka/connection/cluster'
import { Fetcher } from '../../src/kafka/consumer/fetcher'
import { succeeded } from '../../src/kafka/errors'
import { LIST_OFFSETS } from '../../src/kafka/wire/apis'
import { stderrLogger } from '../../src/support/logger'
import { WakeSignal } from '../../src/support/wake-signal'
import { progressOf } from '../harness/progress'
import { STALL_MS } from '../harness/rig'

const POLL_MS = 40
const QUIET_MS = 1500
const LATEST = -1

const sum = (numbers) => numbers.reduce((sum, number) => sum + number, 0)

/** Watches a namespace's topics from outside. While a run is timed it only asks where they end, which costs little. */
export class Observer {
  /** By topic: the offsets before which everything has been forgotten. */
  #starts = new Map()

  constructor(brokers, partitionCount, read = ({ value }) => JSON.parse(value)) {
    this.read = read
    this.cluster = new Cluster({ brokers }, stderrLogger)
    this.admin = new Admin(this.cluster)
    this.channel = this.cluster.channel()
    this.partitions = Array.from({ length: partitionCount }, (_, partition) => partition)
  }

  /** Where each partition's committed records end. */
  async ends(topic) {
    const partitions = this.partitions.map((partition) => ({ topic, partition, leaderEpoch: -1, timestamp: LATEST }))
    const byLeader = new Map()
    for (const partition of partitions) {
      const leader = JSON.stringify(await this.cluster.onLeader(partition, async (leader) => leader))
      byLeader.set(leader, [...(byLeader.get(leader) ?? []), partition])
    }
    const ask = ([leader, partitions]) =>
      this.channel.send(JSON.parse(leader), LIST_OFFSETS, { replicaId: -1, readCommitted: true, partitions })
    return (await Promise.all([...byLeader].map(ask)))
      .flatMap(({ partitions }) => partitions)
      .sort((a, b) => a.partition - b.partition)
      .map((part) => succeeded(part, 'find the end of').offset)
  }

  /** In offsets, which count commit markers too. */
  async size(topic) {
    return sum(await this.ends(topic)) - sum(this.#starts.get(topic) ?? [])
  }

  /** From now on the topic is taken to start where it now ends. Returns where it was taken to start before. */
  async forget(topic) {
    const former = this.#starts.get(topic) ?? []
    this.#starts.set(topic, await this.ends(topic))
    return former
  }

  /** Waits until the topic has `sizeMin` offsets and has stopped growing. Returns when it was first seen at that size. */
  async settled(topic, sizeMin) {
    for (let size = -1, grewAt; ; await sleep(POLL_MS)) {
      const current = await this.size(topic)
      if (current !== size) [size, grewAt] = [current, Date.now()]
      if (size >= sizeMin && Date.now() - grewAt > QUIET_MS) return grewAt
      if (Date.now() - grewAt > STALL_MS) throw new Error(`${topic} has stalled at ${size} of ${sizeMin} records`)
      progressOf(`records in ${topic}`, size, sizeMin)
    }
  }

  /** Calls back with each committed record's value, or with what `read` makes of it, until `isDone(feeds)`. */
  async follow(topic, visit, { isDone, starts = this.#starts.get(topic) ?? [], read = this.read }) {
    const wakeSignal = new WakeSignal()
    const fetcher = new Fetcher(this.cluster, { onProgress: wakeSignal.notify, onGap: () => {} })
    const feeds = this.partitions.map((partition) => fetcher.follow({ topic, partition }, starts[partition] ?? 0))
    while (!isDone(feeds)) {
      const waitingSince = Date.now()
      await wakeSignal.wait(STALL_MS)
      if (Date.now() - waitingSince >= STALL_MS) throw new Error(`no more records came from ${topic}`)
      for (const feed of feeds) for (const record of feed.take(Infinity)) visit(read(record), record.timestamp)
    }
    fetcher.close()
  }

  /** As `follow`, up to the topic's present end. */
  async scan(topic, visit, options) {
    const ends = await this.ends(topic)
    const isDone = (feeds) => {
      progressOf(`checked in ${topic}`, sum(feeds.map(({ readOffset }) => readOffset)), sum(ends))
      return feeds.every(({ readOffset, partition }) => readOffset >= ends[partition])
    }
    await this.follow(topic, visit, { ...options, isDone })
  }

  close() {
    this.cluster.close()
  }
}
