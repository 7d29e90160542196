// Reads a topic from its end, so that the latest records come first however many the topic holds.
import { Admin } from '../kafka/admin'
import type { Channel } from '../kafka/connection/channel'
import type { Cluster } from '../kafka/connection/cluster'
import { fetchCommitted } from '../kafka/consumer/peek'
import type { LogRecord, TopicPartition } from '../kafka/log-records'
import { sleep } from '../support/clock'

const TIMEOUT_MS = 3000
/** Kafka only reads forwards, so a partition is read in windows of this many offsets, the last window first. */
const WINDOW_OFFSETS = 500
/** For all partitions together. Each keeps the newest records of its window that fit in its share. */
const WINDOWS_BYTES_MAX = 8 * 1024 * 1024
/** A page ends once it has looked at this much, even if its filter has let nothing through. */
const PAGE_SCAN_MAX = { records: 10_000, bytes: 8 * 1024 * 1024 }
/** Kafka makes a transaction readable a moment after it has confirmed the commit. */
const COMMIT_WAIT = { tries: 10, eachMs: 20 }

export interface PageRequest {
  partitionCount: number
  /** Records from before this time are not read. */
  from: number | undefined
  limit: number
  /** From the page before. If that was before a reshard, the new partitions have only newer records, and are left out. */
  positions: readonly number[] | undefined
}

export interface NewestPage<Item> {
  /** Newest first. */
  items: Item[]
  /** For each partition, the offset before which the next page goes on. Null on the last page. */
  positions: number[] | null
}

type Fetch = (offset: number) => ReturnType<typeof fetchCommitted>

export class NewestFirst {
  private readonly admin: Admin
  private readonly channel: Channel

  constructor(
    private readonly cluster: Cluster,
    private readonly topic: string,
  ) {
    this.admin = new Admin(cluster, TIMEOUT_MS)
    this.channel = cluster.channel()
  }

  /** `itemOf` gives null for a record that is not wanted. */
  async readPage<Item>(
    request: PageRequest,
    itemOf: (value: Buffer | null) => Promise<Item | null> | Item | null,
  ): Promise<NewestPage<Item>> {
    const { partitionCount, limit, positions } = request
    const readers = await Promise.all(
      Array.from({ length: positions?.length ?? partitionCount }, (_, partition) =>
        this.openReader(partition, request),
      ),
    )
    const items: Item[] = []
    const scanned = { records: 0, bytes: 0 }
    while (items.length < limit && scanned.records < PAGE_SCAN_MAX.records && scanned.bytes < PAGE_SCAN_MAX.bytes) {
      const newest = readers.reduce((best, reader) => (reader.nextTimestamp > best.nextTimestamp ? reader : best))
      if (newest.isAtStart) break
      const { value } = await newest.take()
      scanned.records++
      scanned.bytes += value?.length ?? 0
      const item = await itemOf(value)
      if (item) items.push(item)
    }
    const isLast = readers.every(({ isAtStart }) => isAtStart)
    return { items, positions: isLast ? null : readers.map(({ position }) => position) }
  }

  private async openReader(
    partition: number,
    { from, positions, partitionCount }: PageRequest,
  ): Promise<BackwardReader> {
    const target = { topic: this.topic, partition }
    const [start, end] = await Promise.all([this.admin.offset(target, from ?? 'start'), this.committedEnd(target)])
    // Kafka answers -1 if it has no record from that time on.
    const range = { start: start < 0 ? end : start, end: Math.min(positions?.[partition] ?? Infinity, end) }
    const { cluster, channel } = this
    const fetch: Fetch = (offset) =>
      channel.retrying(TIMEOUT_MS, () => fetchCommitted(cluster, channel, target, offset))
    const reader = new BackwardReader(fetch, range, WINDOWS_BYTES_MAX / partitionCount)
    await reader.fill()
    return reader
  }

  /** Waits briefly for an open transaction, so that a caller finds the record that it has just been told of. */
  private async committedEnd(target: TopicPartition): Promise<number> {
    const end = await this.admin.offset(target, 'end')
    for (let tries = 1; ; tries++) {
      const committedEnd = await this.admin.offset(target, 'committed end')
      if (committedEnd >= end || tries === COMMIT_WAIT.tries) return committedEnd
      await sleep(COMMIT_WAIT.eachMs)
    }
  }
}

/** The committed records in a range of one partition, last first. */
class BackwardReader {
  /** Oldest first. */
  private window: LogRecord[] = []

  constructor(
    private readonly fetch: Fetch,
    /** What has not been put in a window yet. */
    private readonly unread: { start: number; end: number },
    private readonly windowBytesMax: number,
  ) {}

  get isAtStart(): boolean {
    return this.window.length === 0
  }

  get nextTimestamp(): number {
    return this.window.at(-1)?.timestamp ?? -Infinity
  }

  /** Every record from this offset on has been taken. */
  get position(): number {
    return (this.window.at(-1)?.offset ?? -1) + 1
  }

  async take(): Promise<LogRecord> {
    const record = this.window.pop()!
    await this.fill()
    return record
  }

  async fill(): Promise<void> {
    const { unread } = this
    while (this.window.length === 0 && unread.end > unread.start) {
      const start = Math.max(unread.start, unread.end - WINDOW_OFFSETS)
      this.window = await this.readNewest(start, unread.end)
      unread.end = this.window[0]?.offset ?? start
    }
  }

  private async readNewest(start: number, end: number): Promise<LogRecord[]> {
    const kept: LogRecord[] = []
    let bytes = 0
    for (let offset = start; offset < end;) {
      const { records, nextOffset } = await this.fetch(offset)
      offset = nextOffset
      for (const record of records.filter((record) => record.offset < end)) {
        // Copied, since a record's buffers point into a whole fetch.
        kept.push({ ...record, key: null, headers: [], value: record.value && Buffer.from(record.value) })
        bytes += record.value?.length ?? 0
        while (bytes > this.windowBytesMax && kept.length > 1) bytes -= kept.shift()!.value?.length ?? 0
      }
    }
    return kept
  }
}
