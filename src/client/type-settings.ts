// The settings of types and keys in the library's spelling.
import type { ChildCounts } from '../model/dependencies'
import type { KeyHoldView } from '../model/job-view'
import type { KEY_STATES } from '../model/key-filter'
import type { PacingMode } from '../model/type-settings'

/** A type's pause and limits, which hold on every server and worker. */
export interface TypeSettings {
  paused: boolean
  /** The limit on how often attempts start, such as `'100/s'`. */
  rate: string | null
  /** The limit on how many attempts run at once. */
  concurrency: number | null
  /** How early executions are published, such as `'1s'`. Workers hold each until it is due, and so start it on time. */
  lead?: string | null
  /** `'outcomes'` leaves out `run.queued`, and `attempt.started` for an attempt that is shorter than a second. */
  events?: 'all' | 'outcomes'
  /** Due runs wait in the servers until workers are ready, so that keys take turns and priorities count. */
  paced?: boolean
  /** What `paced` has been set to. With `'auto'`, the first job that has a key or a priority makes the type paced. */
  pacing?: PacingMode
  /** Limits for each key. They make the type paced. */
  perKey?: PerKey | null
}

/** The limits on each key of a type. */
export interface PerKey {
  concurrency?: number | null
  /** Such as `'10/s'`. */
  rate?: string | null
  /** One job at a time, in order. With `'strict'`, a run that fails for good holds its key until it is retried or dismissed. */
  ordered?: boolean | 'strict'
}

/** What `setType` changes. `perKey` keeps the members that it leaves out, and null clears one. */
export interface TypeChanges extends Partial<Omit<TypeSettings, 'paced' | 'pacing' | 'perKey'>> {
  /** False opts out of pacing, and null makes it automatic again. */
  paced?: boolean | null
  perKey?: { [Name in keyof PerKey]: PerKey[Name] | null } | null
}

/** One key's own settings. A limit that is null is the type's `perKey` one. */
export interface KeySettings {
  paused: boolean
  concurrency: number | null
  rate: string | null
  /** The key gets this many times the usual share of turns. */
  weight: number
}

/** What keeps a key's runs from starting. */
export interface KeyHold {
  held: KeyHoldView['held']
  /** When the hold ends, if that is known. */
  until: Date | null
  /** The run that must be retried or dismissed. */
  failedRun: { jobId: string; scheduledTime: Date; failedAt: Date } | null
}

/** A key of a paced type. */
export interface Key extends KeySettings, Omit<KeyHold, 'held'> {
  key: string
  /** Runs that are due and have not been dispatched. */
  waiting: number
  /** Attempts that have been dispatched and have not ended. */
  running: number
  held: KeyHold['held'] | null
}

/** Which of a type's keys to list. */
export interface KeyFilter {
  /** Of the key. */
  prefix?: string
  /** A `'blocked'` key is held by a failed run. A `'limited'` one has a rate, a concurrency or a weight of its own. */
  state?: (typeof KEY_STATES)[number]
  /** How many at most. Defaults to 100. */
  limit?: number
}

/** What holds a run back: its key, other runs that go first, a pause, its calendar, a callback, or other jobs. */
export type WaitingFor =
  | { reason: 'turn' }
  | ({ reason: 'key'; key: string } & KeyHold)
  | { reason: 'pause'; scope: 'type' | 'namespace' }
  | { reason: 'calendar'; calendar: string | null; until: Date | null }
  | { reason: 'callback'; scheduledTime: Date; since: Date; until: Date }
  | { reason: 'jobs'; since: Date; jobs: string[]; missing: string[] }
  | { reason: 'call'; since: Date; ownCommand: boolean; childCommands: number }
  | ({ reason: 'children'; since: Date; expected: number | 'open' } & ChildCounts)

export function typePath(type: string): string {
  return `/types/${encodeURIComponent(type)}`
}

export function keyPath(type: string, key: string): string {
  return `${typePath(type)}/keys/${encodeURIComponent(key)}`
}

export function typeSettingsToWire({ perKey, ...rest }: TypeChanges): Record<string, unknown> {
  return perKey === undefined ? rest : { ...rest, per_key: perKey }
}
