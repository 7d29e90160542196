// Kafka's records, as the rest of the code sees them.

export interface TopicPartition {
  topic: string
  partition: number
}

/** Something that writes itself into a record batch, which spares it a string or a buffer of its own. */
export interface Encodable {
  readonly bytesMax: number
  /** Returns where it ends. */
  writeTo(buffer: Buffer, start: number): number
}

/** Text is UTF-8. */
export type Bytes = string | Buffer | Encodable | null

export interface OutgoingRecord {
  key: Bytes
  value: Bytes
  headers?: readonly { name: string | Buffer; value: string | Buffer | null }[]
  /** The time of sending, unless given. */
  timestamp?: number
}

/** Its buffers point into a whole fetch response, so whatever is kept for long should be copied. */
export interface LogRecord {
  offset: number
  /** The broker's on a topic with `LogAppendTime`, and otherwise the producer's. */
  timestamp: number
  /** The producer's. A broker that stamps a batch with its own time leaves this in it. */
  producerTimestamp: number
  key: Buffer | null
  value: Buffer | null
  headers: readonly { name: string; value: Buffer | null }[]
}

export interface PartitionWrite extends TopicPartition {
  records: readonly OutgoingRecord[]
}

export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}:${partition}`
}

export function headerOf(record: LogRecord, name: string): string | undefined {
  return record.headers.findLast((header) => header.name === name)?.value?.toString()
}
