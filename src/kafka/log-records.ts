// Kafka's records, as the rest of the code sees them.

export interface TopicPartition {
  topic: string
  partition: number
}

/** A value that writes itself directly into a record batch, with no intermediate string or buffer. */
export interface Encodable {
  readonly bytesMax: number
  /** Returns the position after the last byte written. */
  writeTo(buffer: Buffer, start: number): number
}

/** Text is UTF-8. */
export type Bytes = string | Buffer | Encodable | null

export interface OutgoingRecord {
  key: Bytes
  value: Bytes
  headers?: readonly { name: string | Buffer; value: string | Buffer | null }[]
  /** Defaults to the time of sending. */
  timestamp?: number
}

/** A record's buffers point into a whole fetch response, so copy any buffer that is kept for long. */
export interface LogRecord {
  offset: number
  /** The broker's timestamp on a topic with `LogAppendTime`, and otherwise the producer's. */
  timestamp: number
  /** The producer's timestamp, which stays in the batch even on a topic with `LogAppendTime`. */
  producerTimestamp: number
  key: Buffer | null
  value: Buffer | null
  headers: readonly { name: string; value: Buffer | null }[]
}

/** The committed records between two offsets of a partition. The first few may be from before `from`. */
export interface FetchedSpan {
  from: number
  to: number
  /** Whether the log no longer has these offsets. */
  hasExpired?: boolean
  /** Leaves out a batch that cannot be decoded. */
  records: () => Iterable<LogRecord>
}

export interface PartitionWrite extends TopicPartition {
  records: readonly OutgoingRecord[]
}

export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}:${partition}`
}

export function headerOf(record: Pick<LogRecord, 'headers'>, name: string): string | undefined {
  return record.headers.findLast((header) => header.name === name)?.value?.toString()
}
