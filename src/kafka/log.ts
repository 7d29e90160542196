import type { ByteBudget } from '../support/byte-budget'
import type { LogRecord, PartitionWrite, TopicPartition } from './log-records'

// How partitions are read and written. Kafka implements these, and so can a simulation.

/** The committed records of one partition, in order, fetched ahead up to a bound. */
export interface Feed extends TopicPartition {
  /** Everything before this offset has been taken, or is not a committed record. */
  readonly readOffset: number
  /** Where the committed log ended at the last fetch; null before the first. */
  readonly end: number | null
  readonly hasRecords: boolean
  /** Of the next record, if that has been fetched. */
  readonly nextTimestamp: number | undefined
  /** What lies behind a transaction that is still open, and for how long that has been seen to. */
  readonly withheld: { offsets: number; forMs: number }
  /** About how many could be taken now. */
  readonly recordCount: number
  /** Takes records until either limit is reached, and at least one if there is any. */
  take(countMax: number, bytesMax?: number): LogRecord[]
  /** The record that `take` would return first, which stays in the feed. */
  first(): LogRecord | undefined
  close(): void
}

/** Offsets that a feed had to pass over. */
export interface Gap extends TopicPartition {
  from: number
  to: number
  cause: 'expired' | 'truncated' | 'unreadable'
}

export interface ReaderOptions {
  /** A feed has new records, or has moved. */
  onProgress: () => void
  onGap: (gap: Gap) => void
  /** Kafka does not know a feed's topic just now. It may have been deleted. */
  onMissing?: () => void
  /** Kafka will not let a feed be read, as for want of a right. The reader keeps trying all the same. */
  onRefused?: (error: unknown) => void
  /** What a record must wait for, if anything, before it can be taken. Its partition waits behind it. */
  prepare?: (value: Buffer | null) => Promise<void> | undefined
  /** This producer's batches are passed over without being decoded. */
  skipProducerId?: number
  /** While records keep arriving, they may be left to pile up for this long, and are then fetched together. */
  gatherMs?: number
  /** Fetching pauses while the feeds together hold this much. They can pass it by a batch. */
  bufferBytesMax?: number
  /** For compressed batches that inflate to many megabytes. A feed waits until its batch fits. */
  inflatedBytes?: ByteBudget
}

/** Some batches of a partition as they lie in the log, those of open and aborted transactions too. */
export interface Peek {
  batches: PeekedBatch[]
  nextOffset: number
}

export type PeekedBatch =
  /** `producerId` is null outside a transaction. */
  | { kind: 'records'; producerId: number | null; records(): Iterable<LogRecord> }
  | { kind: 'commit' | 'abort'; producerId: number }

/** Keeps feeds filled. It waits out any outage by itself. */
export interface Reader {
  follow(source: TopicPartition, offset: number): Feed
  close(): void
}

/** The one writer of a transactional id, until another fences it. */
export interface Writer {
  readonly producerId: number
  /**
   * Writes all or nothing, and returns the offset after each write's last record. After a failure the outcome is
   * unknown and this writer is spent: fence again, and read the log. The transaction is opened at once, but nothing
   * is written before `permission` resolves, and the commit fails if it rejects.
   */
  commit(writes: readonly PartitionWrite[], permission?: Promise<void>): Promise<number[]>
  close(): void
}

/** A failure that is about one topic, so that others may well be fine. */
export interface TopicFailure extends Error {
  topic: string
  /** Set if the topic takes no record this large: the bytes of its key, value and headers. */
  refusedRecordBytes?: number
}

export function isTopicFailure(error: unknown): error is TopicFailure {
  return error instanceof Error && typeof (error as Partial<TopicFailure>).topic === 'string'
}
