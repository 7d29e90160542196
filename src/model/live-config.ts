// What operators set for a whole namespace while it runs.
import type { Bulk } from './bulk'
import type { Calendars } from './calendars'
import { FailureFilter } from './failure-filter'
import type { KeyOverrides } from './key-overrides'
import { TypeView } from './overview'
import { MINUTE_MS } from './time/duration'
import {
  DEFAULT_TYPE_SETTINGS,
  isPaced,
  NO_USAGE,
  PACED_BY_MODE,
  pacingModeOf,
  type TypeSettings,
  type TypeUsage,
} from './type-settings'

/**
 * An occurrence is a misfire if it was due this long before dispatch became possible again, such as after an outage. A
 * run that is late only because of a backlog is not a misfire.
 */
export const MISFIRE_AFTER_MS = MINUTE_MS

/** A key that a failed run has held for this long is reported as stuck. */
export const STUCK_KEY_MS = MINUTE_MS

/** Of a type, or of the whole namespace. */
export interface Pause {
  isPaused: boolean
  pausedAt: number
  /** When it was last resumed from a pause that was longer than `MISFIRE_AFTER_MS`. */
  resumedAt: number
}

export const NEVER_PAUSED: Pause = { isPaused: false, pausedAt: 0, resumedAt: 0 }

export interface TypeConfig extends TypeSettings, TypeUsage, Pause {
  /** 0 if the type has no lead. */
  leadMs: number
  /** Changes whenever a limit does. */
  limitsVersion: number
  /** Its finished jobs then no longer make it a type that exists. A new job does, by making its topic again. */
  wasRemoved?: boolean
  /** Set only within a shard, while the type has limits that its workers cannot be trusted to keep. */
  needsPermits?: boolean
}

export const DEFAULT_TYPE_CONFIG: TypeConfig = {
  ...NEVER_PAUSED,
  ...DEFAULT_TYPE_SETTINGS,
  ...NO_USAGE,
  leadMs: 0,
  limitsVersion: -1,
}

export function withPause({ pausedAt, resumedAt }: Pause, isPaused: boolean, now: number): Pause {
  if (isPaused) return { isPaused, pausedAt: now, resumedAt }
  return { isPaused, pausedAt, resumedAt: now - pausedAt > MISFIRE_AFTER_MS ? now : resumedAt }
}

export function viewOfTypeConfig(type: string, config: TypeConfig): Omit<TypeView, 'counts'> {
  const { isPaused, rate, concurrency, lead, events, per_key } = config
  const pacing = pacingModeOf(config)
  return { type, paused: isPaused, rate, concurrency, lead, events, paced: isPaced(config), pacing, per_key }
}

/** What has been set, without the pacing that the type's jobs have brought about. */
export function settingsOfView(view: Omit<TypeView, 'counts'>): TypeSettings & { paused: boolean } {
  const { paused, rate, concurrency, lead, events, pacing, per_key } = view
  return { paused, rate, concurrency, lead, events, paced: PACED_BY_MODE[pacing], per_key }
}

/** How many jobs or failed runs fitted an operation when it began. */
export interface Matched {
  matched: number
  /** False if there were too many to count them all. */
  exact: boolean
}

/** What a bulk operation's dry run finds. */
export interface BulkCount extends Matched {
  /** For a pause or its undoing: how many more jobs it covers that another bulk pause keeps paused. Absent if none. */
  shared?: number
}

/** A request to retry all failed runs that fit a filter. */
export interface Redrive {
  id: string
  /** The request's offset in the config topic. */
  offset: number
  filter: FailureFilter
  createdAt: number
  spreadMs: number
}

export interface LiveConfig {
  /** It holds every type back, whatever the type's own pause says. */
  readonly pause: Pause
  readonly types: ReadonlyMap<string, TypeConfig>
  readonly keys: KeyOverrides
  /** Those that have not finished on every shard, oldest first. */
  readonly redrives: readonly Redrive[]
  readonly calendars: Calendars
  /** Those that have not finished on every shard, oldest first. */
  readonly bulks: readonly Bulk[]
  /** All of the above reflects the config topic up to this offset. */
  readonly readOffset: number
}
