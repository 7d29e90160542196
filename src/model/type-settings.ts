// A type's settings other than its pause, spelled as in `PATCH /types/{type}`.
import { quote } from '../support/invalid-value'
import { counted } from '../support/plural'
import { readDuration, readFlag, readInteger } from './field-readers'
import { hasKeyLimits, type KeySettings, type PerKey, readPerKey } from './key-settings'
import { LIMITS } from './limits'
import { invalidField, notPaced, Rejection } from './rejection'
import { formatDuration } from './time/duration'
import { readRate } from './time/rate'

export const EVENT_LEVELS = ['all', 'outcomes'] as const

/** With `events: "outcomes"`, a worker reports a start only once the attempt has run for this long. */
export const LATE_START_MS = 1000

export interface TypeSettings {
  /** As it was written, such as `100/s`. */
  rate: string | null
  concurrency: number | null
  /** How early executions are published, as it was written, such as `1s`. Workers hold them until they are due. */
  lead: string | null
  /** `outcomes` leaves out `run.queued`, and `attempt.started` for a short attempt. */
  events: (typeof EVENT_LEVELS)[number]
  /** As it was set. Null is automatic: see `isPaced`. */
  paced: boolean | null
  per_key: PerKey | null
}

/** What a type's jobs have had so far. The shards record it, apart from the settings, which are the operators'. */
export interface TypeUsage {
  hasKeys: boolean
  hasPriorities: boolean
}

export const NO_USAGE: TypeUsage = { hasKeys: false, hasPriorities: false }

/** How a view shows each value of the setting `paced`. The view's own `paced` says whether the type is paced now. */
export const PACED_BY_MODE = { auto: null, on: true, off: false } as const
export type PacingMode = keyof typeof PACED_BY_MODE

/** What is known of a type's jobs may be missing, as in a file for `apply`. */
type PacingFacts = TypeSettings & Partial<TypeUsage>

export const DEFAULT_TYPE_SETTINGS: TypeSettings = {
  rate: null,
  concurrency: null,
  lead: null,
  events: 'all',
  paced: null,
  per_key: null,
}
export const TYPE_SETTING_NAMES = Object.keys(DEFAULT_TYPE_SETTINGS) as (keyof TypeSettings)[]

/** Each returns the value to keep, and throws a Rejection if it is not valid for its setting. */
const READERS: Record<keyof TypeSettings, (value: unknown, current: TypeSettings) => unknown> = {
  rate(value) {
    readRate('rate', value)
    return value
  },
  concurrency: (value) => readInteger('concurrency', value, 1, LIMITS.typeConcurrency),
  lead(value) {
    leadMsOf(value)
    return value
  },
  events(value) {
    if (EVENT_LEVELS.some((level) => level === value)) return value
    throw invalidField('events', `expected "all" or "outcomes", got ${quote(value)}`)
  },
  paced: (value) => readFlag('paced', value),
  per_key: (value, current) => readPerKey(value, current.per_key),
}

/** Checks the settings that are given, and leaves out the rest. Null stands for a setting's default. */
export function readTypeSettings(
  values: Record<string, unknown>,
  current = DEFAULT_TYPE_SETTINGS,
): Partial<TypeSettings> {
  const given = TYPE_SETTING_NAMES.filter((name) => values[name] !== undefined)
  return Object.fromEntries(
    given.map((name) => [
      name,
      values[name] === null ? DEFAULT_TYPE_SETTINGS[name] : READERS[name](values[name], current),
    ]),
  )
}

/** The settings that a request changes. Throws a Rejection if one is invalid, or does not go with the `current` ones. */
export function readTypeChanges(values: Record<string, unknown>, current: TypeSettings): Partial<TypeSettings> {
  const changes = readTypeSettings(values, current)
  // Limits for each key take an opt-out back.
  if (changes.per_key && current.paced === false && changes.paced === undefined) return { ...changes, paced: null }
  if (changes.paced !== false) return changes
  if (hasKeyLimits({ ...current, ...changes }.per_key)) {
    throw invalidField('paced', 'cannot be false while the type has per_key: set that to null too')
  }
  // Even with all its members cleared, `per_key` would keep the type paced.
  return { ...changes, per_key: null }
}

export function endsPacing(current: PacingFacts, changes: Partial<TypeSettings>): boolean {
  return pacesKeys(current) && !pacesKeys({ ...current, ...changes })
}

/** Call it before a type's pacing ends. Only pacing holds a paused key's runs, so they would all start. */
export function refuseWhileKeysArePaused(type: string, keys: ReadonlyMap<string, KeySettings>): void {
  const pausedKeys = [...keys].flatMap(([key, { paused }]) => (paused ? key : []))
  if (pausedKeys.length === 0) return
  throw new Rejection(
    'conflict',
    `this would end the pacing of the type ${type}, and run the jobs of ${counted(pausedKeys.length, 'paused key')}, ` +
      `such as ${quote(pausedKeys[0])}: resume those keys first, or keep the type paced with paced: true`,
  )
}

/** Whether the type's due runs wait in their shards until workers are ready for them. */
export function isPaced(config: (PacingFacts & { leadMs: number; needsPermits?: boolean }) | undefined): boolean {
  if (!config) return false
  if (config.needsPermits) return true
  const { per_key, paced, hasKeys = false, hasPriorities = false, leadMs } = config
  // A backlog on the topic would escape the limits if a worker joined that does not keep them.
  return per_key !== null || (paced ?? (hasPriorities || ((hasKeys || hasLimits(config)) && leadMs === 0)))
}

/** Whether the type is paced, or will be from its first job that has a key. */
export function pacesKeys(type: PacingFacts): boolean {
  return isPaced({ ...type, hasKeys: true, leadMs: leadMsOfType(type) })
}

export function leadMsOfType({ lead }: Pick<TypeSettings, 'lead'>): number {
  return lead === null ? 0 : leadMsOf(lead)
}

export function hasLimits({ rate, concurrency }: TypeSettings): boolean {
  return rate !== null || concurrency !== null
}

export function pacingModeOf({ paced }: TypeSettings): PacingMode {
  return paced === null ? 'auto' : paced ? 'on' : 'off'
}

export function hasOptedOut(settings: TypeSettings | undefined): boolean {
  return settings?.paced === false && settings.per_key === null
}

/** Call it for a command that gives a priority. A job keeps the one that it has if its type opts out later. */
export function refusePriorityIfOptedOut(type: string, settings: TypeSettings | undefined): void {
  if (hasOptedOut(settings)) throw notPaced('priority', type)
}

export function hasDefaultSettings(settings: TypeSettings): boolean {
  return TYPE_SETTING_NAMES.every((name) => settings[name] === DEFAULT_TYPE_SETTINGS[name])
}

export function leadMsOf(lead: unknown): number {
  const leadMs = readDuration('lead', lead)
  if (leadMs > LIMITS.leadMs) throw invalidField('lead', `may be up to ${formatDuration(LIMITS.leadMs)}`)
  return leadMs
}
