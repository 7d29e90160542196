import type { Peek, Reader, ReaderOptions, Writer } from '../kafka/log'
import type { FetchedSpan, PartitionWrite, TopicPartition } from '../kafka/log-records'
import type { LiveConfig } from '../model/live-config'
import type { AvroSource, Encoder } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import type { StoreLocation } from '../store/store'
import type { ByteBudget } from '../support/byte-budget'
import type { Clock } from '../support/clock'
import type { Logger } from '../support/logger'
import type { Semaphore } from '../support/semaphore'
import type { CoreDependencies } from './core/core'
import type { Destination } from './core/rules/dispatch'
import type { StepSummary } from './driver/activity'
import type { CommitRounds } from './driver/commit-rounds'
import type { MisplacedCommandFinder } from './driver/misplaced/finder'
import type { CleanSpan } from './driver/misplaced/partition-scan'
import type { ForwardingProgress } from './health'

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
  /** Creates the type's execution topic if need be. */
  openRunTopic(type: string): Promise<RunTopic>
  /** Whether a type has an execution topic. Absent if topics are created as they are needed. */
  hasRunTopic?: (type: string) => Promise<boolean>
}

export interface FollowedConfig extends LiveConfig {
  /** The namespace's format. It is later than this release's if a newer server has migrated it meanwhile. */
  readonly format: number
  /** Resolves once it reflects all that has been written to the config topic so far. */
  catchUp(): Promise<void>
}

/** The other servers, as far as misplaced commands go. Nothing here fails, and nothing is wrong if it has no effect. */
export interface MisplacedPeers {
  /** For each server that answers in time, and then by partition. */
  cleanSpans(): Promise<CleanSpan[][]>
  /** Tells them that a command for one of their shards has been seen. */
  requestSurveys(): void
}

/** What is needed by the parts that a server's shards share. */
export type ServerEnvironment = Pick<Environment, 'shardCount' | 'names' | 'log' | 'yieldIfBusy' | 'clock' | 'logger'>

/** Everything outside a shard. A simulation can supply all of it. */
export interface Environment {
  shard: number
  shardCount: number
  names: Names
  /** Tells this namespace from an earlier one of the same name. */
  namespaceId: string
  /** How long a finished job is kept. A server that starts can change it, as it can the two allow lists. */
  retentionMs: () => number
  /** How long the changelog keeps a tombstone. */
  tombstoneRetentionMs: number
  log: Log
  config: FollowedConfig
  workersHold: CoreDependencies['workersHold']
  /** Whether jobs may publish to that topic. */
  allowsTarget: (topic: string) => boolean
  allowsFollowUps: CoreDependencies['allowsFollowUps']
  avro: AvroSource
  encoders: Record<'status' | 'dead' | 'rejected' | 'control', Encoder>
  storeLocation: StoreLocation
  /** A server's shards share it. */
  commitRounds: CommitRounds
  /** A server's shards share it. */
  misplaced: MisplacedCommandFinder
  /** For steps that only work on a backlog. A server's shards share them. */
  backlogSemaphore: Semaphore
  /** Memory that a server's shards share. */
  budgets: Record<'headReads' | 'inflatedBatches', ByteBudget>
  /** Awaited before work that can keep the CPU for long. */
  yieldIfBusy: () => Promise<void>
  /** Of every shard, on whichever server. Null for one that is not serving. It never rejects. */
  forwardingProgress: () => Promise<(ForwardingProgress | null)[]>
  clock: Clock
  logger: Logger
  /** A step has been committed. */
  onCommit?(shard: number, summary: StepSummary, durationMs: number): void
  /** Whether this server has the shard by the group's word just now. */
  confirmOwnership(): Promise<boolean>
}
