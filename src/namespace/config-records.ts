// The values of the records on the config topic. Anyone with write access can write there, so each value is validated.
import { isDeepStrictEqual } from 'node:util'
import { type Bulk, BULK_OPS, narrowedTo, readJobFilter, readToType, readUndoes } from '../model/bulk'
import { type CalendarView, readCalendar } from '../model/calendar'
import { type CalendarEdit, readCalendarEdit } from '../model/calendar-edit'
import { parseJson } from '../model/command-document'
import { isObject, readChoice, readDuration, readFlag, readInteger, readString } from '../model/field-readers'
import { type KeySettings, NO_KEY_LIMITS, type PerKey, readKeySettings, readPerKey } from '../model/key-settings'
import type { Format2Patterns } from '../model/error-patterns/format-2'
import type { Matched, Pause, Redrive, TypeConfig } from '../model/live-config'
import { AllowList, DEFAULT_SERVER_SETTINGS, type ServerSettings } from '../model/server-settings'
import {
  leadMsOf,
  PACED_BY_MODE,
  type PacingMode,
  pacingModeOf,
  readTypeSettings,
  type TypeSettings,
  type TypeUsage,
} from '../model/type-settings'
import type { Names } from '../protocol/names'
import { UnusableTopic } from './topics'

/** Workers and clients refuse a namespace whose settings have a later format than they know. */
export const SETTINGS_FORMAT = 1

/** What is fixed when a namespace is made. */
export interface FixedSettings {
  /** The format of this record itself. */
  format: number
  /** The namespace's format. Absent for format 1. */
  storageFormat?: number
  id: string
  /** A reshard's own records count first, and this follows them. */
  shardCount: number
  /** The encoding that servers and workers write. */
  encoding: 'json' | 'avro'
  /** The id of the namespace whose backup this one was made from. */
  restoredFrom?: string
  /** The restore has not finished, so nothing may use the namespace yet. */
  isHalfRestored?: boolean
}

/**
 * Throws if the record is damaged. Falling back to a later record or to new settings could change the namespace's id
 * and shard count.
 */
export function readFixedSettings(key: string, json: string, names: Names): FixedSettings {
  let settings: Partial<FixedSettings> = {}
  try {
    settings = { ...(JSON.parse(json) as object) }
  } catch {
    // Invalid JSON leaves `settings` empty, which is refused below.
  }
  const { format = 0, shardCount = 0, id } = settings
  if (format > SETTINGS_FORMAT) {
    throw new UnusableTopic(
      `the namespace ${names.namespace} has format ${format}, and this release reads up to ${SETTINGS_FORMAT}: upgrade duewheel`,
    )
  }
  if (shardCount > 0 && id) return settings as FixedSettings
  throw new UnusableTopic(`the record ${key} on ${names.config} is not a namespace's settings: restore it`)
}

const readCount = (field: string, value: unknown): number => readInteger(field, value, 0, Number.MAX_SAFE_INTEGER)

function readObject(name: string, value: unknown): Record<string, unknown> {
  if (!isObject(value)) throw new Error(`${name} is not an object`)
  return value
}

/**
 * The records that make these changes to a type, as names and values. Only what differs is written, and each member of
 * `per_key` by itself, so that changes which two servers make at once do not undo each other.
 */
export function typeRecordsOf(
  current: TypeConfig,
  changes: Partial<TypeSettings & TypeUsage & Pick<TypeConfig, 'wasRemoved'>>,
): [name: string, value: unknown][] {
  return Object.entries(changes).flatMap(([name, value]): [string, unknown][] => {
    if (isDeepStrictEqual(value, current[name as keyof TypeConfig])) return []
    if (name === 'paced') return [['pacing', pacingModeOf({ ...current, ...changes })]]
    return name === 'per_key' && changes.per_key ? perKeyRecordsOf(current.per_key, changes.per_key) : [[name, value]]
  })
}

function perKeyRecordsOf(current: PerKey | null, wanted: PerKey): [name: string, value: unknown][] {
  const before = current ?? NO_KEY_LIMITS
  const changed = Object.entries(wanted).filter(([member, value]) => value !== before[member as keyof PerKey])
  // A `per_key` with no limit still makes the type paced.
  if (changed.length === 0) return [['per_key', wanted]]
  return changed.map(([member, value]) => [`per_key.${member}`, value])
}

export function readPause(json: string): Pause {
  const { isPaused, pausedAt, resumedAt } = readObject('paused', parseJson(json, 'the value'))
  if (typeof isPaused !== 'boolean') throw new Error('isPaused is not true or false')
  return { isPaused, pausedAt: readCount('pausedAt', pausedAt), resumedAt: readCount('resumedAt', resumedAt) }
}

/** A setting that this release does not know changes nothing. */
export function readTypeSetting(name: string, json: string, offset: number, current: TypeConfig): Partial<TypeConfig> {
  const value = parseJson(json, 'the value')
  switch (name) {
    case 'paused':
      return readPause(json)
    case 'rate':
    case 'concurrency':
      return { ...readTypeSettings({ [name]: value }), limitsVersion: offset }
    case 'lead':
      return { ...readTypeSettings({ lead: value }), leadMs: value === null ? 0 : leadMsOf(value) }
    case 'events':
    case 'per_key':
      return readTypeSettings({ [name]: value })
    case 'per_key.concurrency':
    case 'per_key.rate':
    case 'per_key.ordered': {
      const member = name.slice('per_key.'.length) as keyof PerKey
      return {
        per_key: { ...(current.per_key ?? NO_KEY_LIMITS), [member]: readPerKey({ [member]: value }, null)[member] },
      }
    }
    case 'pacing':
      return { paced: PACED_BY_MODE[readChoice(name, value, Object.keys(PACED_BY_MODE) as PacingMode[])] }
    // Format 2 wrote this one. Its false was the default, and so is no opt-out.
    case 'paced':
      return { paced: readFlag(name, value ?? false) || null }
    case 'hasKeys':
    case 'hasPriorities':
    case 'wasRemoved':
      return { [name]: readFlag(name, value) }
    default:
      return {}
  }
}

/** A record with no value sets the default. */
export function readServerSetting(name: string, json = 'null'): Partial<ServerSettings> {
  const value = parseJson(json, 'the value')
  switch (name) {
    case 'recorded':
      return { isRecorded: value === true }
    case 'allowTarget':
    case 'allowFollowUps':
      return { [name]: new AllowList([value ?? []].flat().map((pattern) => readString(name, pattern))) }
    case 'retention':
      return { retentionMs: value === null ? DEFAULT_SERVER_SETTINGS.retentionMs : readDuration(name, value) }
    default:
      return {}
  }
}

/** A record with no value sets the default. */
export function readKeySetting(name: string, json = 'null'): Partial<KeySettings> {
  return readKeySettings({ [name]: parseJson(json, 'the value') })
}

export function readStoredCalendar(json: string | undefined): CalendarView | null {
  return json === undefined ? null : readCalendar(parseJson(json, 'the value'))
}

export function readStoredCalendarEdit(json: string): CalendarEdit {
  return readCalendarEdit(readObject('the value', parseJson(json, 'the value')))
}

export type NewBulk = Pick<Bulk, 'op' | 'filter' | 'undoes' | 'toType' | 'actor'> & Matched

export function encodeBulk({ op, filter, undoes, toType, actor, matched, exact }: NewBulk, createdAt: number): string {
  return JSON.stringify({
    op,
    prefix: filter.prefix || null,
    type: filter.type,
    status: filter.statuses,
    allowed_types: filter.allowedTypes,
    undoes,
    actor,
    to_type: toType,
    matched,
    exact,
    createdAt,
  })
}

export function readBulk(json: string): NewBulk & Pick<Bulk, 'createdAt'> {
  const values = readObject('the value', parseJson(json, 'the value'))
  const op = readChoice('op', values.op, BULK_OPS)
  return {
    op,
    filter: narrowedTo(op, readJobFilter(values)),
    undoes: readUndoes(op, values.undoes),
    actor: values.actor === undefined ? undefined : readString('actor', values.actor),
    toType: readToType(op, values.to_type),
    ...readMatched(values),
    createdAt: readCount('createdAt', values.createdAt ?? 0),
  }
}

function readMatched({ matched = 0, exact = true }: Record<string, unknown>): Matched {
  return { matched: readCount('matched', matched), exact: readFlag('exact', exact) }
}

/** The format tells its `pattern` from one of format 2, which selects runs by other rules. */
export function encodeRedrive(redrive: Omit<Redrive, 'id' | 'offset'> & Matched): string {
  return JSON.stringify({ ...redrive, format: 3 })
}

export function readRedrive(json: string): Omit<Redrive, 'id' | 'offset'> & Matched {
  const values = readObject('the value', parseJson(json, 'the value'))
  // Release 2 stored some filters as `fullFilter`, beside a `filter` that matches nothing.
  const filter = readObject('filter', values.fullFilter ?? values.filter)
  for (const name of ['type', 'error', 'pattern', 'group', 'job_id', 'allowed_types']) {
    if (filter[name] !== undefined) readString(name, filter[name])
  }
  for (const name of ['from', 'to']) if (filter[name] !== undefined) readCount(name, filter[name])
  const { pattern, group, ...rest } = filter as Format2Patterns
  const hasFormat2Patterns = values.format === undefined && (pattern ?? group) !== undefined
  return {
    filter: hasFormat2Patterns ? { ...rest, format2: { pattern, group } } : filter,
    createdAt: readCount('createdAt', values.createdAt),
    spreadMs: readCount('spreadMs', values.spreadMs),
    ...readMatched(values),
  }
}

/** When each server left, by its URL. */
export function readDepartures(json = '{}'): Record<string, number> {
  const entries = Object.entries(readObject('the value', parseJson(json, 'the value')))
  return Object.fromEntries(entries.map(([url, leftAt]) => [url, readCount(url, leftAt)]))
}
