const { setTimeout: sleep } = require('node:timers/promises')
const { Admin } = require('../dist/kafka/admin')
const { Cluster } = require('../dist/kafka/cluster')
const { Fetcher } = require('../dist/kafka/fetcher')
const { Doorbell } = require('../dist/runtime/doorbell')
const { stderrLogger } = require('../dist/runtime/logger')

const POLL_MS = 100
const QUIET_MS = 2000
const STALL_MS = 60_000

/** Watches topics from outside. While a run is timed it only asks for end offsets, which costs the machine little. */
class Observer {
  constructor(brokers) {
    this.cluster = new Cluster({ brokers }, stderrLogger)
    this.admin = new Admin(this.cluster)
  }

  async ends(topic) {
    this.partitionCount ??= await this.admin.partitionCount(topic)
    return Promise.all(
      Array.from({ length: this.partitionCount }, (_, partition) => this.admin.offset({ topic, partition }, 'end')),
    )
  }

  /** Waits until the topic has `countMin` offsets and has stopped growing. Returns when it was first seen at that size. */
  async settled(topic, countMin) {
    for (let size = -1, grewAt = Date.now(); ; await sleep(POLL_MS)) {
      const current = (await this.ends(topic)).reduce((sum, end) => sum + end)
      if (current !== size) [size, grewAt] = [current, Date.now()]
      if (size >= countMin && Date.now() - grewAt > QUIET_MS) return grewAt
      if (Date.now() - grewAt > STALL_MS) throw new Error(`${topic} has stalled at ${size} of ${countMin} records`)
    }
  }

  /** Calls back with every committed record's JSON. */
  async scan(topic, visit) {
    const ends = await this.ends(topic)
    const doorbell = new Doorbell()
    const fetcher = new Fetcher(this.cluster, { onProgress: doorbell.ring, onGap: () => {} })
    const feeds = ends.map((_, partition) => fetcher.follow({ topic, partition }, 0))
    while (feeds.some(({ position, partition }) => position < ends[partition])) {
      await doorbell.wait()
      for (const feed of feeds) {
        for (const { value, timestamp } of feed.take(Infinity)) visit(JSON.parse(value), timestamp)
      }
    }
    fetcher.close()
  }

  close() {
    this.cluster.close()
  }
}

module.exports = { Observer }
