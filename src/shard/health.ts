import type { RecentActivity } from './activity'
import type { TypeCounts } from './core/state'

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
  /** Null unless it is serving. */
  vitals: Vitals | null
}

export interface RestoreProgress {
  /** From 0 to 1. */
  share: number
  offsetsLeft: number
}

export interface Vitals {
  /** Null just after a takeover, when the watermark is still the stored one. */
  watermarkLagMs: number | null
  /** What is on the jobs topic and has not been applied. */
  commandLag: { offsets: number; ageMs: number }
  counts: TypeCounts[]
  /** Of the last minute. */
  flows: RecentActivity['flows']
}
