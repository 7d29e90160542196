import { encodeJson } from '../../src/protocol/encoding/encoding'

const FETCH_OFFSETS_MAX = 40
const PEEK_OFFSETS_MAX = 400

/**
 * The shard's Log over a simulated broker. Each request goes through `link.request(action)`, which may delay it, lose
 * it, lose its answer, or crash the server.
 */
export class SimulatedLog {
  constructor(broker, link, { names, shardCount, runRetentionMs }) {
    Object.assign(this, { broker, link, names, shardCount, runRetentionMs })
  }

  async fence(transactionalId) {
    const { broker, link } = this
    const producer = await link.request(() => broker.fence(transactionalId))
    let isClosed = false
    const send = (action) => (isClosed ? Promise.reject(new Error('the writer is closed')) : link.request(action))
    return {
      producerId: producer.producerId,
      async commit(writes, permission) {
        const now = link.now()
        try {
          await permission
          const ends = await Promise.all(writes.map((write) => send(() => broker.write(producer, write, now))))
          await send(() => broker.commit(producer))
          return ends
        } catch (error) {
          isClosed = true
          throw error
        }
      },
      close: () => void (isClosed = true),
    }
  }

  read(options) {
    const feeds = []
    return {
      follow: (source, offset) => feeds[feeds.push(new SimulatedFeed(this, source, offset, options)) - 1],
      close: () => feeds.forEach((feed) => feed.close()),
    }
  }

  async append(write) {
    await this.link.request(() => {
      const partition = this.broker.partition(write)
      if (partition.isLeaderless) throw new Error('LEADER_NOT_AVAILABLE')
      partition.append(write.records, this.link.now())
    })
  }

  end(partition) {
    return this.link.request(() => this.broker.partition(partition).end)
  }

  committedEnd(partition) {
    return this.link.request(() => this.broker.partition(partition).stableEnd)
  }

  peek(source, from) {
    return this.link.request(() => {
      const log = this.broker.partition(source)
      if (from < log.start || from > log.end) throw new Error('OFFSET_OUT_OF_RANGE')
      const nextOffset = Math.min(log.end, from + PEEK_OFFSETS_MAX)
      const batches = log.uncommitted(from, nextOffset).map((entry) => {
        const producerId = entry.transaction?.producerId ?? null
        return 'key' in entry
          ? { kind: 'records', producerId, records: () => [entry] }
          : { kind: entry.transaction.outcome, producerId }
      })
      return { batches, nextOffset }
    })
  }

  async fetch(source, from) {
    while (this.broker.partition(source).isSlowToFetch) await new Promise(this.link.later)
    return this.link.request(() => {
      const log = this.broker.partition(source)
      if (from < log.start) return { from, to: log.start, hasExpired: true, records: () => [] }
      if (from > log.end) throw new Error('OFFSET_OUT_OF_RANGE')
      const to = Math.max(from, Math.min(log.stableEnd, from + PEEK_OFFSETS_MAX))
      const records = log.committed(from, to)
      return { from, to, records: () => records }
    })
  }

  partitionCount(topic) {
    return this.link.request(() => this.broker.topics.get(topic)?.length ?? 0)
  }

  topicId(topic) {
    return this.link.request(() => this.broker.topicIds.get(topic))
  }

  openRunTopic(type) {
    return this.link.request(() => {
      this.broker.createTopic(this.names.run(type), this.shardCount)
      return {
        id: this.broker.topicIds.get(this.names.run(type)),
        partitionCount: this.broker.topics.get(this.names.run(type)).length,
        encoder: encodeJson,
        retentionMs: this.runRetentionMs,
      }
    })
  }
}

class SimulatedFeed {
  end = null
  hasRoom = true
  withheld = { offsets: 0, forMs: 0 }
  #records = []
  #isFetching = false
  #isClosed = false

  constructor({ broker, link }, source, offset, options) {
    Object.assign(this, {
      link,
      options,
      topic: source.topic,
      partition: source.partition,
      log: broker.partition(source),
      fetchOffset: offset,
    })
    this.log.watchers.add(this.#fetch)
    this.#fetch()
  }

  get readOffset() {
    return this.#records[0]?.offset ?? this.fetchOffset
  }

  get nextTimestamp() {
    return this.#records[0]?.timestamp
  }

  get hasRecords() {
    return this.#records.length > 0
  }

  get recordCount() {
    return this.#records.length
  }

  take(countMax) {
    return this.#records.splice(0, countMax)
  }

  close() {
    this.#isClosed = true
    this.log.watchers.delete(this.#fetch)
  }

  #fetch = () => {
    if (this.#isFetching) return
    this.#isFetching = true
    this.link.poll(() => {
      this.#isFetching = false
      if (this.#isClosed) return
      if (this.log.isSlow) return void this.link.later(this.#fetch)
      const { log, fetchOffset: from, options, topic, partition } = this
      if (from < log.start || from > log.end) {
        options.onGap({ topic, partition, from, to: log.start, cause: from < log.start ? 'expired' : 'truncated' })
        this.fetchOffset = log.start
      }
      // Fetches are short, so that they often end inside a transaction.
      const to = Math.max(this.fetchOffset, Math.min(log.stableEnd, this.fetchOffset + FETCH_OFFSETS_MAX))
      const fetched = log.committed(this.fetchOffset, to)
      options.onFetch?.(this, { from: this.fetchOffset, to, records: () => fetched })
      this.#records.push(
        ...fetched.filter(({ transaction }) => !transaction || transaction.producerId !== options.skipProducerId),
      )
      this.fetchOffset = to
      this.end = log.stableEnd
      if (to < this.end) this.#fetch()
      options.onProgress()
    })
  }
}
