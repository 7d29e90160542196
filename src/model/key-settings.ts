import { quote } from '../support/invalid-value'
import { isObject, readFlag, readInteger, refuseUnknown } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'
import { readRate } from './time/rate'

// The limits on the keys of a paced type: those for every key, and those that one key has of its own.

export const PRIORITIES = ['high', 'normal', 'low'] as const
export type Priority = (typeof PRIORITIES)[number]

/** A type's `per_key`. */
export interface PerKey {
  concurrency: number | null
  /** As it was written, such as `10/s`. */
  rate: string | null
  /** With `strict`, a run that has failed for good holds its key until it is retried or dismissed. */
  ordered: boolean | 'strict'
}

/** Spelled as in `PATCH /types/{type}/keys/{key}`. A limit that is null is the type's `per_key` one. */
export interface KeySettings {
  paused: boolean
  concurrency: number | null
  rate: string | null
  /** The key gets this many times the usual share of its shard's turns. */
  weight: number
}

export const DEFAULT_KEY_SETTINGS: KeySettings = { paused: false, concurrency: null, rate: null, weight: 1 }
export const KEY_SETTING_NAMES = Object.keys(DEFAULT_KEY_SETTINGS) as (keyof KeySettings)[]

const KEY_READERS: { [Name in keyof KeySettings]: (field: string, value: unknown) => KeySettings[Name] } = {
  paused: readFlag,
  concurrency: (field, value) => readInteger(field, value, 1, LIMITS.typeConcurrency),
  rate(field, value) {
    readRate(field, value)
    return value as string
  },
  weight: (field, value) => readInteger(field, value, 1, LIMITS.keyWeight),
}

/** Checks the settings that are given, and leaves out the rest. Null stands for a setting's default. */
export function readKeySettings(values: Record<string, unknown>): Partial<KeySettings> {
  const given = KEY_SETTING_NAMES.filter((name) => values[name] !== undefined)
  return Object.fromEntries(
    given.map((name) => [
      name,
      values[name] === null ? DEFAULT_KEY_SETTINGS[name] : KEY_READERS[name](name, values[name]),
    ]),
  )
}

export function hasDefaultKeySettings(settings: KeySettings): boolean {
  return KEY_SETTING_NAMES.every((name) => settings[name] === DEFAULT_KEY_SETTINGS[name])
}

export const NO_KEY_LIMITS: PerKey = { concurrency: null, rate: null, ordered: false }

export function hasKeyLimits(perKey: PerKey | null): boolean {
  return perKey !== null && Object.values(perKey).some(Boolean)
}

/** A member that is left out keeps its `current` value, and one that is null is cleared. */
export function readPerKey(value: unknown, current: PerKey | null): PerKey {
  if (!isObject(value)) {
    throw invalidField('per_key', `expected an object like {"concurrency":1}, got ${quote(value)}`)
  }
  refuseUnknown(value, ['concurrency', 'rate', 'ordered'], 'per_key.')
  const member = (name: keyof PerKey): unknown => (value[name] === undefined ? current?.[name] : value[name]) ?? null
  const [givenConcurrency, rate, ordered] = [member('concurrency'), member('rate'), member('ordered') ?? false]
  if (typeof ordered !== 'boolean' && ordered !== 'strict') {
    throw invalidField('per_key.ordered', `expected true, false or "strict", got ${quote(ordered)}`)
  }
  const concurrency =
    givenConcurrency === null ? null : KEY_READERS.concurrency('per_key.concurrency', givenConcurrency)
  if (ordered && (concurrency ?? 1) > 1) {
    throw invalidField('per_key.concurrency', 'must be 1 or null, since an ordered key runs one job at a time')
  }
  return { concurrency, rate: rate === null ? null : KEY_READERS.rate('per_key.rate', rate), ordered }
}
