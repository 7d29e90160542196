// Reads NS.rejected from its end, so that the latest refusals come first however many the topic holds.
import { Admin } from '../kafka/admin'
import type { Channel } from '../kafka/connection/channel'
import type { Cluster } from '../kafka/connection/cluster'
import { fetchCommitted } from '../kafka/consumer/peek'
import type { LogRecord, TopicPartition } from '../kafka/log-records'
import { LIMITS } from '../model/limits'
import { fitsRejectedFilter, type RejectedCommand, type RejectedFilter } from '../model/rejected-command'
import { HOUR_MS } from '../model/time/duration'
import type { AvroSource } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import { decodeRejected } from '../protocol/rejected-records'
import { cachedCall } from '../support/cached-call'
import { sleep } from '../support/clock'

const TIMEOUT_MS = 3000
const RECENT_FRESH_MS = 1000
/** Kafka only reads forwards, so a partition is read in windows of this many offsets, the last window first. */
const WINDOW_OFFSETS = 500
/** For all partitions together. Each keeps the newest records of its window that fit in its share. */
const WINDOWS_BYTES_MAX = 8 * 1024 * 1024
/** A page ends once it has looked at this much, even if its filter has let nothing through. */
const PAGE_SCAN_MAX = { records: 10_000, bytes: 8 * 1024 * 1024 }
/** Kafka makes a transaction readable a moment after it has confirmed the commit. */
const COMMIT_WAIT = { tries: 10, eachMs: 20 }

export interface RejectedPage {
  /** Newest first. */
  rejected: RejectedCommand[]
  /** For each partition, the offset before which the next page goes on. Null on the last page. */
  positions: number[] | null
}

type Fetch = (offset: number) => ReturnType<typeof fetchCommitted>

export class RejectedTopic {
  private readonly admin: Admin
  private readonly channel: Channel
  /** The refusals of the last hour, up to a page. However many dashboards and probes ask, they share one read. */
  readonly recent = cachedCall(RECENT_FRESH_MS, () => this.readPage({ from: Date.now() - HOUR_MS }, LIMITS.pageJobs))

  constructor(
    private readonly cluster: Cluster,
    private readonly names: Names,
    private readonly config: { readonly shardCount: number },
    private readonly avro: AvroSource,
  ) {
    this.admin = new Admin(cluster, TIMEOUT_MS)
    this.channel = cluster.channel()
  }

  get shardCount(): number {
    return this.config.shardCount
  }

  /** `positions` from before a reshard have none for its children, whose refusals are all newer than that page. */
  async readPage(filter: RejectedFilter, limit: number, positions?: readonly number[]): Promise<RejectedPage> {
    const readers = await Promise.all(
      Array.from({ length: positions?.length ?? this.shardCount }, (_, shard) =>
        this.openReader(shard, filter.from, positions?.[shard]),
      ),
    )
    const rejected: RejectedCommand[] = []
    const scanned = { records: 0, bytes: 0 }
    while (rejected.length < limit && scanned.records < PAGE_SCAN_MAX.records && scanned.bytes < PAGE_SCAN_MAX.bytes) {
      const newest = readers.reduce((best, reader) => (reader.nextTimestamp > best.nextTimestamp ? reader : best))
      if (newest.isAtStart) break
      const { value } = await newest.take()
      scanned.records++
      scanned.bytes += value?.length ?? 0
      await this.avro.prepare(value)
      const found = decodeRejected(value, this.avro)
      if (found && fitsRejectedFilter(filter, found)) rejected.push(found)
    }
    const isLast = readers.every(({ isAtStart }) => isAtStart)
    return { rejected, positions: isLast ? null : readers.map(({ position }) => position) }
  }

  private async openReader(partition: number, from: number | undefined, position = Infinity): Promise<BackwardReader> {
    const target = { topic: this.names.rejected, partition }
    const [start, end] = await Promise.all([this.admin.offset(target, from ?? 'start'), this.committedEnd(target)])
    // Kafka answers -1 if it has no record from that time on.
    const range = { start: start < 0 ? end : start, end: Math.min(position, end) }
    const { cluster, channel } = this
    const fetch: Fetch = (offset) =>
      channel.retrying(TIMEOUT_MS, () => fetchCommitted(cluster, channel, target, offset))
    const reader = new BackwardReader(fetch, range, WINDOWS_BYTES_MAX / this.shardCount)
    await reader.fill()
    return reader
  }

  /** Waits briefly for an open transaction, so that a caller finds the refusal that it has just been told of. */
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
