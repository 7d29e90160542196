import type { CalendarCount, TypeCounts } from './core/persist/stored'
import type { PausedJob } from './core/quarantine'
import type { PacingVitals } from './core/queue/keyed/key-scheduler'
import type { RecentActivity } from './queries/activity'

export type Role = 'owner' | 'standby' | 'none'

/** How a shard is on one server. It is known at once, even while the shard is stuck. */
export interface ShardHealth {
  role: Role
  isWarm: boolean
  /** Why it cannot play its role. */
  trouble: string | null
  /** Of the changelog, while that is being read. */
  restore: RestoreProgress | null
  blocked: { type: string; topic: string; error: string }[]
  /** The latest jobs that were paused because the rules threw for them. */
  setAside: PausedJob[]
  /** Null unless it is serving. */
  vitals: Vitals | null
}

/** How far a shard's owner has come with a reshard. See model/reshard.ts. */
export type SplitStage =
  /** A parent before its seal, and any shard after the cut-over. A ready one has nothing left of a reshard or a restore. */
  | { is: 'serving'; shardCount: number; jobs: number; prunedJobs: number; isPruned: boolean; isReady: boolean }
  /** A child. `reshard` is a number. */
  | { is: 'copying'; reshard: number; share: number; isCaughtUp: boolean }
  | { is: 'cleared'; reshard: number }
  /** The shard's changelog has only takeovers' markers from the seal up to `offset`. */
  | { is: 'sealed'; to: number; offset: number }

/** One shard on one server. */
export interface SplitStatus {
  shard: number
  role: Role
  isWarm: boolean
  trouble: string | null
  stage: SplitStage | null
}

export interface RestoreProgress {
  /** From 0 to 1. */
  share: number
  offsetsLeft: number
}

/** What is on an input topic and has not been applied. */
export interface InputLag {
  offsets: number
  ageMs: number
  /** For how long a transaction that is still open has been seen to hide records. */
  openTransactionMs: number
}

export interface ForwardingProgress {
  /** By source, such as `status:3`: all misplaced reports before this offset are on their home partitions. */
  offsets: Record<string, number>
  /** How long the shard has been serving here. */
  servingMs: number
}

export interface Vitals {
  /** Null just after a takeover, when the watermark is still the stored one. */
  watermarkLagMs: number | null
  commandLag: InputLag
  reportLag: InputLag
  /** Why the server cannot find out which commands have been written, if it cannot. */
  surveyError: string | null
  forwarding: ForwardingProgress & {
    blocked: { partition: string; error: string }[]
  }
  counts: TypeCounts[]
  overdueJobs: number
  calendarCounts: CalendarCount[]
  pacing: PacingVitals[]
  /** Of the last minute. */
  flows: RecentActivity['flows']
  forbiddenFollowUps: [type: string, { runs: number }][]
}
