import type { Peek, Reader, ReaderOptions, Writer } from '../../kafka/log'
import type { FetchedSpan, PartitionWrite, TopicPartition } from '../../kafka/log-records'
import type { Encoder } from '../../protocol/encoding/encoding'
import type { Names } from '../../protocol/names'
import type { Clock } from '../../support/clock'
import type { Logger } from '../../support/logger'
import type { Destination } from '../core/queue/executions'

export interface RunTopic extends Destination {
  partitionCount: number
  encoder: Encoder
}

/** All that a shard asks of Kafka. Every call but a reader's gives up after a while, and may then be tried again. */
export interface Log {
  /** Shuts out every earlier writer of the id, and ends the transaction that one may have left open. */
  fence(transactionalId: string): Promise<Writer>
  read(options: ReaderOptions): Reader
  /** Outside any transaction. */
  append(write: PartitionWrite): Promise<void>
  /** The offset after the last record, whether or not that is committed. */
  end(partition: TopicPartition): Promise<number>
  /** One fetch from an offset, which does not stop at an open transaction. */
  peek(partition: TopicPartition, offset: number): Promise<Peek>
  /** One fetch from an offset, of committed records only. */
  fetch(partition: TopicPartition, offset: number): Promise<FetchedSpan>
  partitionCount(topic: string): Promise<number>
  /** A topic that is deleted and created again has a new id. Null if the broker is too old to report ids. */
  topicId(topic: string): Promise<string | null>
  /** Creates the type's execution topic if need be. */
  openRunTopic(type: string): Promise<RunTopic>
  /** Whether a type has an execution topic. Absent if topics are created as they are needed. */
  hasRunTopic?: (type: string) => Promise<boolean>
}

/** What is the same for all of a server's shards. The parts that they share need no more than this. */
export interface ServerEnvironment {
  shardCount: number
  names: Names
  log: Log
  /** Awaited before work that can keep the CPU for long. */
  yieldIfBusy: () => Promise<void>
  clock: Clock
  logger: Logger
}
