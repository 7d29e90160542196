import { quote } from '../support/invalid-value'
import { readDuration, readInteger, readString } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'
import { DAY_MS, formatDuration } from './time/duration'

// A type's settings other than its pause, spelled as in `PATCH /types/{type}`.

export const EVENT_LEVELS = ['all', 'outcomes'] as const

export interface TypeSettings {
  /** As it was written, such as `100/s`. */
  rate: string | null
  concurrency: number | null
  /** How early executions are published, as it was written, such as `1s`. Workers hold them until they are due. */
  lead: string | null
  /** `outcomes` leaves out `run.queued`, and `attempt.started` for a short attempt. */
  events: (typeof EVENT_LEVELS)[number]
}

export const DEFAULT_TYPE_SETTINGS: TypeSettings = { rate: null, concurrency: null, lead: null, events: 'all' }
export const TYPE_SETTING_NAMES = Object.keys(DEFAULT_TYPE_SETTINGS) as (keyof TypeSettings)[]

/** Each throws a Rejection if the value is not valid for its setting. */
const CHECKS: Record<keyof TypeSettings, (value: unknown) => unknown> = {
  rate: intervalMsOf,
  concurrency: (value) => readInteger('concurrency', value, 1, LIMITS.typeConcurrency),
  lead: leadMsOf,
  events(value) {
    if (EVENT_LEVELS.some((level) => level === value)) return
    throw invalidField('events', `expected "all" or "outcomes", got ${quote(value)}`)
  },
}

/** Checks the settings that are given, and leaves out the rest. Null stands for a setting's default. */
export function readTypeSettings(values: Record<string, unknown>): Partial<TypeSettings> {
  const given = TYPE_SETTING_NAMES.filter((name) => values[name] !== undefined)
  for (const name of given) if (values[name] !== null) CHECKS[name](values[name])
  return Object.fromEntries(given.map((name) => [name, values[name] ?? DEFAULT_TYPE_SETTINGS[name]]))
}

export function hasDefaultSettings(settings: TypeSettings): boolean {
  return TYPE_SETTING_NAMES.every((name) => settings[name] === DEFAULT_TYPE_SETTINGS[name])
}

/** The time between two starts, from a rate such as `100/s`, `5/minute` or `1/10m`. */
export function intervalMsOf(rate: unknown): number {
  const [, count, amount, unit] =
    /^\s*([1-9]\d{0,8})\s*\/\s*([\d.]*)\s*([a-z]+)\s*$/i.exec(readString('rate', rate)) ?? []
  if (!count) throw invalidField('rate', `${quote(rate)} must look like "100/s" or "5/10m"`)
  const intervalMs = readDuration('rate', `${amount || 1}${unit}`) / Number(count)
  if (intervalMs === 0 || intervalMs > DAY_MS) throw invalidField('rate', 'must be finite, and at least one a day')
  return intervalMs
}

export function leadMsOf(lead: unknown): number {
  const leadMs = readDuration('lead', lead)
  if (leadMs > LIMITS.leadMs) throw invalidField('lead', `may be up to ${formatDuration(LIMITS.leadMs)}`)
  return leadMs
}
