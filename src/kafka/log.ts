import type { ByteBudget } from '../support/byte-budget'
import type { FetchedSpan, LogRecord, PartitionWrite, TopicPartition } from './log-records'

// How partitions are read and written. Kafka implements these, and so can a simulation.

/** The committed records of one partition, in order, fetched ahead up to a bound. */
export interface Feed extends TopicPartition {
  /** Everything before this offset has been taken, or is not a committed record. */
  readonly readOffset: number
  /** Where the committed log ended at the last fetch; null before the first. */
  readonly end: number | null
  readonly hasRecords: boolean
  /** Whether it goes on fetching even if nothing is taken. */
  readonly hasRoom: boolean
  /** The timestamp of the next record, if that record has been fetched. */
  readonly nextTimestamp: number | undefined
  /** How many offsets an open transaction is hiding, and for how long the feed has seen them hidden. */
  readonly withheld: { offsets: number; forMs: number }
  /** Roughly how many records could be taken now. */
  readonly recordCount: number
  /** Takes records until either limit is reached, and at least one if there is any. */
  take(countMax: number, bytesMax?: number): LogRecord[]
  /** The record that `take` would return first, which stays in the feed. */
  first(): LogRecord | undefined
  close(): void
}

/** Offsets that a feed had to skip. */
export interface Gap extends TopicPartition {
  from: number
  to: number
  cause: 'expired' | 'truncated' | 'unreadable'
}

export interface ReaderOptions {
  /** Called with what a feed has just fetched, before any of it can be taken. */
  onFetch?: (source: TopicPartition, span: FetchedSpan) => void
  /** Called when a feed has new records, or its offsets have changed. */
  onProgress: () => void
  onGap: (gap: Gap) => void
  /** Called after each fetch that leaves a feed with nothing to take. It has had all from before that uptime. */
  onCaughtUp?: (source: TopicPartition, asOfMs: number) => void
  /** Called when Kafka does not know a feed's topic. The topic may have been deleted. */
  onMissing?: () => void
  /** Called when Kafka refuses a read, for example because an ACL is missing. The reader keeps retrying. */
  onRefused?: (error: unknown) => void
  /** Returns a promise if a record must wait, for example for its schema. Later records of the partition wait too. */
  prepare?: (value: Buffer | null) => Promise<void> | undefined
  /** This producer's batches are skipped without being decoded. */
  skipProducerId?: number
  /** While records keep arriving, they may be left to pile up for this long, and are then fetched together. */
  gatherMs?: () => number
  /** A feed is topped up while it holds less than this, or less than half a megabyte. */
  readAheadBytes?: () => number
  /** Fetching pauses while the feeds together hold this many bytes. They can exceed the limit by a batch. */
  bufferBytesMax?: number
  /** The memory budget for compressed batches that inflate to many megabytes. A feed waits until its batch fits. */
  inflatedBytes?: ByteBudget
}

/** Some raw batches of a partition, including those of open and aborted transactions. */
export interface Peek {
  batches: PeekedBatch[]
  nextOffset: number
}

export type PeekedBatch =
  /** `producerId` is null outside a transaction. */
  | { kind: 'records'; producerId: number | null; records(): Iterable<LogRecord> }
  | { kind: 'commit' | 'abort'; producerId: number }

/** Keeps feeds filled, and retries through any outage. */
export interface Reader {
  follow(source: TopicPartition, offset: number): Feed
  close(): void
}

/** The only writer for a transactional id, until another writer fences it. */
export interface Writer {
  readonly producerId: number
  /**
   * Writes all or nothing, and returns the offset after each write's last record. After a failure the outcome is
   * unknown and this writer cannot be used again: fence again, and read the log. The transaction is opened at once, but
   * nothing is written before `permission` resolves, and the commit fails if `permission` rejects.
   */
  commit(writes: readonly PartitionWrite[], permission?: Promise<void>): Promise<number[]>
  close(): void
}

/** A failure of one topic. Other topics may still work. */
export interface TopicFailure extends Error {
  topic: string
  /** Set if the topic refused a record as too large: the size of that record's key, value and headers. */
  refusedRecordBytes?: number
}

export function isTopicFailure(error: unknown): error is TopicFailure {
  return error instanceof Error && typeof (error as Partial<TopicFailure>).topic === 'string'
}
