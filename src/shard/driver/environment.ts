import type { LiveConfig } from '../../model/live-config'
import type { Reshard } from '../../model/reshard'
import type { TypeUsage } from '../../model/type-settings'
import type { AvroSource, Encoder } from '../../protocol/encoding/encoding'
import type { StoreLocation } from '../../store/store'
import type { ByteBudget } from '../../support/byte-budget'
import type { Semaphore } from '../../support/semaphore'
import type { CoreDependencies } from '../core/core'
import type { ServerWindows } from '../core/queue/keyed/server-windows'
import type { ForwardingProgress } from '../health'
import type { StepSummary } from '../queries/activity'
import type { CommitRounds } from './commit-rounds'
import type { MisplacedCommandFinder } from './misplaced/finder'
import type { ServerEnvironment } from './server-environment'

export interface FollowedConfig extends LiveConfig {
  /** The namespace's format. It is later than this release's if a newer server has migrated it meanwhile. */
  readonly format: number
  /** It grows at a cut-over. */
  readonly shardCount: number
  /** The latest one. */
  readonly reshard: Reshard | null
  /** Resolves once it reflects all that has been written to the config topic so far. */
  catchUp(): Promise<void>
  /** Resolves once `types` reflects it. */
  recordUsage(usages: ReadonlyMap<string, Partial<TypeUsage>>): Promise<void>
}

/** What a reshard changes. It stays the same for a whole term. */
export interface Layout {
  shardCount: number
  /** A server's shards share it. */
  misplaced: MisplacedCommandFinder
}

export type Environment = ShardEnvironment & Layout

/** Everything outside a shard. A simulation can supply all of it. */
export interface ShardEnvironment extends Omit<ServerEnvironment, 'shardCount'> {
  /** For the shard count that `config` has now. */
  layout: () => Layout
  shard: number
  /** Tells this namespace from an earlier one of the same name. */
  namespaceId: string
  /** How long a finished job is kept. A server that starts can change it, as it can the two allow lists. */
  retentionMs: () => number
  /** How long the changelog keeps a tombstone. */
  tombstoneRetentionMs: number
  config: FollowedConfig
  workersHold: CoreDependencies['workersHold']
  workersKeepLimits: CoreDependencies['workersKeepLimits']
  /** Whether jobs may publish to that topic. */
  allowsTarget: (topic: string) => boolean
  allowsFollowUps: CoreDependencies['allowsFollowUps']
  avro: AvroSource
  encoders: Record<'status' | 'dead' | 'rejected' | 'control', Encoder>
  storeLocation: StoreLocation
  /** A server's shards share it. */
  commitRounds: CommitRounds
  /** A server's shards share them. */
  windows: ServerWindows
  /** For steps that only work on a backlog. A server's shards share them. */
  backlogSemaphore: Semaphore
  /** Memory that a server's shards share. */
  budgets: Record<'headReads' | 'inflatedBatches', ByteBudget>
  /** How many shards the server owns just now, and at least 1. They divide its other budgets among them. */
  ownedShardCount: () => number
  /** Of every shard, on whichever server. Null for one that is not serving. It never rejects. */
  forwardingProgress: () => Promise<(ForwardingProgress | null)[]>
  /** A step has been committed. */
  onCommit?(shard: number, summary: StepSummary, durationMs: number): void
  /** Whether this server has the shard by the group's word just now. */
  confirmOwnership(): Promise<boolean>
}
