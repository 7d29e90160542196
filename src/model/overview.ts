// The responses of the routes about a whole namespace. Times are ISO 8601 in UTC.
import type { KeyHoldView } from './job-view'
import type { KeySettings } from './key-settings'
import type { Counts, Flow } from './stats'
import { MINUTE_MS } from './time/duration'
import type { PacingMode, TypeSettings } from './type-settings'

export interface StatsView {
  counts: Counts
  types: (Counts & { type: string; recent: Flow })[]
  lateness: { window_ms: number; dispatched: number } & Record<'p50_ms' | 'p99_ms' | 'max_ms', number | null>
  throughput: { step_ms: number; steps: (Flow & { from: string })[] }
}

/** The settings that all of a namespace's servers and clients share. */
export interface NamespaceView {
  namespace: string
  /** While it is, nothing is dispatched, and workers start nothing. */
  paused: boolean
  shards: number
  encoding: 'json' | 'avro'
  allow_target: readonly string[]
  allow_follow_ups: readonly string[]
  retention: string
}

/** A backup that has said nothing for this long no longer follows the namespace. */
export const BACKUP_AGE_MAX_MS = MINUTE_MS

export interface ClusterView {
  namespace: string
  format: number
  encoding: 'json' | 'avro'
  /** How long a finished job is kept. */
  retention: string
  watermark: string | null
  servers: {
    url: string
    reachable: boolean
    version: string | null
    zone: string | null
    clock_skew_ms: number | null
  }[]
  /** The latest moment that a backup has told of. */
  last_backup: { at: string; followed: boolean } | null
  /** The servers that have left the group within the last hour. */
  departed: { url: string; left_at: string }[]
  shards: {
    shard: number
    owner: string | null
    serving: boolean
    /** From 0 to 1, while the owner reads the changelog. */
    restored: number | null
    watermark: string | null
    command_lag: number | null
    standbys: { url: string; warm: boolean; restored: number | null }[]
  }[]
}

export interface TypeView extends TypeSettings {
  type: string
  paused: boolean
  /** Whether the type is paced now, for whatever reason. */
  paced: boolean
  pacing: PacingMode
  counts: Counts
}

/** What keeps a type's runs from starting, or has made them late. */
export interface TypeTroubles {
  /** Runs whose time has come, and that have not been dispatched. A paced type's backlog is here, and is not queued. */
  waiting: number
  /** Jobs with a run that has missed its `alert_after`. */
  overdue: number
  /** Keys that a failed run holds. */
  blocked_keys: number
}

export interface ListedTypeView extends TypeView, TypeTroubles {
  paused_keys: number
  /** While it is, no run starts, whatever `paused` says. */
  namespace_paused: boolean
}

export interface TypesView {
  types: ListedTypeView[]
  /** False if there were too many overdue jobs to count them all. */
  overdue_exact: boolean
}

export interface KeyView extends KeySettings, Omit<KeyHoldView, 'held'> {
  key: string
  waiting: number
  running: number
  held: KeyHoldView['held'] | null
}

export interface KeysView {
  keys: KeyView[]
  cursor: string | null
  /** False if there were too many keys to look at all. */
  exact: boolean
}

export interface WorkersView {
  type: string
  /**
   * `holds` says whether the worker holds an early execution until it is due. It is null during a rebalance. The
   * `client_id` of a worker over HTTP is its name.
   */
  workers: { client_id: string; host: string; holds: boolean | null; via: 'kafka' | 'http' }[]
  /** Whether the type has a worker, or one has left offsets in its group. */
  has_had_workers: boolean
  /** Measured in offsets, so transaction markers count too. */
  lag: number
  /** When the oldest execution that no worker has taken was dispatched. */
  waiting_since: string | null
}

export interface ForecastView {
  from: string
  to: string
  step: string
  intervals: { from: string; runs: number; types: Record<string, number> }[]
}

/** Failed runs of one type whose errors differ only in what varies, such as ids and names. */
export interface FailureGroupView {
  type: string
  pattern: string
  count: number
  first_failed_at: string
  last_failed_at: string
}

export interface FailureGroupsView {
  matched: number
  /** False if there were too many to count them all. */
  exact: boolean
  /** As `to`, it selects only the runs that were counted, and none that fails later. */
  last_failed_at: string | null
  types: { type: string; count: number }[]
  groups: FailureGroupView[]
}

export const FINDING_CODES = [
  'kafka_unreachable',
  'server_unreachable',
  'no_owner',
  'no_standby',
  'blocked_lane',
  'late_dispatch',
  'command_lag',
  'no_worker',
  'workers_behind',
  'runs_failing',
  'namespace_paused',
  'type_paused',
  'unsafe_topic',
  'clock_skew',
  'not_checked',
  'open_transaction',
  'report_lag',
  'forwarding_blocked',
  'unreadable_commands',
  'unreported_runs',
  'job_set_aside',
  'misread_timezone',
  'lead_unused',
  'key_held',
  'calendar_unusable',
  'dependency_cycle',
  'children_missing',
  'commands_missing',
  'long_waits',
  'rejected_commands',
  'forbidden_follow_up',
  'run_overdue',
  'access_file_refused',
  'issuer_unreachable',
  'shared_access',
  'no_tls',
  'no_backup',
  'one_zone',
  'not_monitored',
  'disk_low',
  'mixed_versions',
] as const

/** Something that is wrong. An `error` is making jobs late or putting them at risk now; a `warning` may do so later. */
export interface Finding {
  severity: 'error' | 'warning'
  code: (typeof FINDING_CODES)[number]
  message: string
  advice: string
  /** Set if the finding is about one job type. */
  type?: string
}

export interface StatusView {
  /** True if no finding has the severity `error`. */
  ok: boolean
  namespace: string
  findings: Finding[]
}
