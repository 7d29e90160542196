import { toBuffer } from '../support/bytes'

class Partition {
  /** Records, and the markers that end transactions. */
  entries = []
  markers = []
  start = 0
  end = 0
  /** Followers get no answers, as under a quota. */
  isSlow = false
  /** The same for those who read a part of it once, such as a survey for misplaced commands. */
  isSlowToFetch = false
  /** Servers cannot append to it outside a transaction. */
  isLeaderless = false
  watchers = new Set()
  openTransactions = new Map()

  /** A `read_committed` reader stops at the first transaction that is still open. */
  get stableEnd() {
    return Math.min(this.end, ...this.openTransactions.values())
  }

  append(records, now, transaction = null) {
    if (transaction && !this.openTransactions.has(transaction)) this.openTransactions.set(transaction, this.end)
    for (const { key, value, headers = [], timestamp = now, producerTimestamp = timestamp } of records) {
      const copied = headers.map(({ name, value }) => ({ name: String(name), value: toBuffer(value) }))
      this.entries.push({
        offset: this.end++,
        timestamp,
        producerTimestamp,
        key: toBuffer(key),
        value: toBuffer(value),
        headers: copied,
        transaction,
        // The checks read each record many times, and keep what they have decoded here.
        parsed: undefined,
        keyText: undefined,
      })
    }
    if (!transaction) this.#notify()
    return this.end
  }

  mark(transaction) {
    this.markers.push({ offset: this.end++, transaction })
    this.openTransactions.delete(transaction)
    this.#notify()
  }

  committed(from = 0, to = this.stableEnd) {
    let first = this.entries.length
    while (first > 0 && this.entries[first - 1].offset >= from) first--
    return this.entries
      .slice(first)
      .filter(({ offset, transaction }) => offset < to && transaction?.outcome !== 'abort')
  }

  /** Records and markers as they lie in the log, whatever has become of their transactions. */
  uncommitted(from, to) {
    const within = (items) =>
      items.slice(items.findLastIndex(({ offset }) => offset < from) + 1).filter(({ offset }) => offset < to)
    return [...within(this.entries), ...within(this.markers)].sort((left, right) => left.offset - right.offset)
  }

  /** Keeps each key's last record, unless that is a tombstone from before the given time. */
  compact(tombstonesBefore) {
    const { stableEnd } = this
    const latest = new Set(new Map(this.committed().map((entry) => [String(entry.key), entry])).values())
    this.entries = this.entries.filter(
      (entry) =>
        entry.offset >= stableEnd ||
        (latest.has(entry) && (entry.value !== null || entry.timestamp >= tombstonesBefore)),
    )
  }

  #notify() {
    for (const watcher of this.watchers) watcher()
  }
}

/** Kafka's logs and transactions, in memory and with no delay. */
export class Broker {
  topics = new Map()
  /** Topics that refuse transactions. */
  forbidden = new Set()
  /** By topic. */
  recordBytesMax = new Map()
  isAway = false
  topicIds = new Map()
  #idCount = 0
  #producers = new Map()

  constructor(now = Date.now) {
    this.now = now
  }

  createTopic(topic, partitionCount) {
    const partitions = this.topics.get(topic) ?? []
    while (partitions.length < partitionCount) partitions.push(new Partition())
    if (!this.topics.has(topic)) this.renewId(topic)
    this.topics.set(topic, partitions)
  }

  renewId(topic) {
    this.topicIds.set(topic, `id-${++this.#idCount}`)
  }

  partition({ topic, partition }) {
    return this.topics.get(topic)[partition]
  }

  fence(transactionalId) {
    const previous = this.#producers.get(transactionalId)
    if (previous) this.abortIfOpen(previous)
    const producer = { transactionalId, producerId: previous?.producerId ?? this.#producers.size, transaction: null }
    this.#producers.set(transactionalId, producer)
    return producer
  }

  refuseIfFenced(producer) {
    if (this.#producers.get(producer.transactionalId) !== producer || producer.hasTimedOut) {
      throw new Error('PRODUCER_FENCED')
    }
  }

  write(producer, write, now) {
    this.refuseIfFenced(producer)
    const sizeOf = ({ key, value }) => (toBuffer(key)?.length ?? 0) + (toBuffer(value)?.length ?? 0)
    const bytesMax = this.recordBytesMax.get(write.topic)
    const refusedRecordBytes = bytesMax && write.records.map(sizeOf).find((bytes) => bytes > bytesMax)
    if (refusedRecordBytes) {
      throw Object.assign(new Error('MESSAGE_TOO_LARGE'), { topic: write.topic, refusedRecordBytes })
    }
    if (this.forbidden.has(write.topic)) {
      throw Object.assign(new Error('TOPIC_AUTHORIZATION_FAILED'), { topic: write.topic })
    }
    producer.transaction ??= {
      producerId: producer.producerId,
      beganAt: this.now(),
      partitions: new Set(),
      outcome: null,
    }
    producer.transaction.partitions.add(this.partition(write))
    return this.partition(write).append(write.records, now, producer.transaction)
  }

  commit(producer) {
    this.refuseIfFenced(producer)
    this.#end(producer, 'commit')
  }

  abortIfOpen(producer) {
    if (producer.transaction) this.#end(producer, 'abort')
  }

  #end(producer, outcome) {
    const { transaction } = producer
    producer.transaction = null
    Object.assign(transaction, { outcome, endedAt: this.now() })
    for (const partition of transaction.partitions) partition.mark(transaction)
  }
}
