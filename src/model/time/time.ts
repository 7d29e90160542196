import { InvalidValue, quote } from '../../support/invalid-value'
import { HOUR_MS, MINUTE_MS } from './duration'
import { readOffset, readSpelling, type WrittenTime } from './time-spellings'
import { isOffset, Zone } from './zone'

export const TIME_MAX = Date.UTC(9999, 11, 31, 23, 59, 59, 999)
/** As milliseconds this is 1973; as seconds it is the year 5138. Anything smaller was meant as seconds. */
const EPOCH_MS_MIN = 1e11

/** As milliseconds, `202701010900` would be in 1976 and `20270101090000` in 2612. */
const COMPACT_TIME = /^20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d([0-5]\d)?$/
const TEXT_LENGTH_MAX = 150
/** RFC 9557's `[Europe/Paris]` or `[!Europe/Paris]`, but not its `[+01:00]` or `[u-ca=iso8601]`. */
const BRACKETED_ZONE = /\[!?([a-z][^\]=]*)\]/i

/** Reads ISO 8601, its relatives, or epoch milliseconds. `timezone` gives a time that has no offset its meaning. */
export function parseTime(value: unknown, timezone: string | null = null): number {
  const text = textOf(value)
  if (Number.isFinite(value) || /^\d{1,20}(\.\d{1,9})?$/.test(text)) return fromEpoch(Number(value))
  const written = readSpelling(text)
  if (!written) throw new InvalidValue(`${quote(value)} ${whyNotATime(text)}`)

  const instant = instantOf(wallTime(written, text), written.zone, text, timezone)
  if (instant < 0 || instant > TIME_MAX) throw new InvalidValue(`${quote(value)} is outside the years 1970 to 9999`)
  return instant
}

/**
 * The zone that a time is written in: a name, or an offset such as `+09:00`. A plain `Z` or `+00:00` gives none, since
 * that is how programs print any instant, wherever their users live.
 */
export function zoneWrittenIn(value: unknown): string | null {
  // Most times are Dates, and this spares them a second parse.
  if (typeof value !== 'string' || /\dZ$/.test(value)) return null
  const zone = readSpelling(textOf(value))?.zone
  if (zone === undefined) return null
  const offset = readOffset(zone)
  const name = BRACKETED_ZONE.exec(zone)?.[1] ?? (!offset && zone.includes('/') ? zone : null)
  if (name !== null || !offset) return name
  const offsetMinutes = offset.sign * (60 * offset.hours + offset.minutes)
  return offsetMinutes === 0 ? null : formatOffset(offsetMinutes)
}

/** RFC 3339, on the clocks of a zone: `2027-03-01T00:00:00.000+01:00`. */
export function formatWithOffset(time: number, zone: string): string {
  const offsetMinutes = Math.round(Zone.of(zone).offsetAt(time) / MINUTE_MS)
  return new Date(time + offsetMinutes * MINUTE_MS).toISOString().replace('Z', formatOffset(offsetMinutes))
}

/** The spelling from which `parseTime` and `zoneWrittenIn` read back the same time and zone. */
export function formatWithZone(time: number, zone: string | null): string {
  if (zone === null) return new Date(time).toISOString()
  return formatWithOffset(time, zone) + (isOffset(zone) ? '' : `[${zone}]`)
}

function formatOffset(offsetMinutes: number): string {
  return (offsetMinutes < 0 ? '-' : '+') + new Date(Math.abs(offsetMinutes) * MINUTE_MS).toISOString().slice(11, 16)
}

function textOf(value: unknown): string {
  return typeof value === 'string' && value.length <= TEXT_LENGTH_MAX ? value.trim().replace(/\s+/g, ' ') : ''
}

function whyNotATime(text: string): string {
  return /^\d\d?[/.-]\d\d?[/.-]\d{2,4}/.test(text)
    ? 'could be day-first or month-first: write it like "2027-04-03T09:00:00Z"'
    : 'is not a time: write it like "2027-01-01T09:00:00Z", or as epoch milliseconds'
}

function fromEpoch(epochMs: number): number {
  if (COMPACT_TIME.test(String(epochMs))) {
    throw new InvalidValue(`${epochMs} looks like a date with no separators: write it like "2027-01-01T09:00:00Z"`)
  }
  if (epochMs < 0) throw new InvalidValue(`${epochMs} is before 1970`)
  if (!(epochMs >= EPOCH_MS_MIN)) throw new InvalidValue(`${epochMs} looks like seconds: give epoch milliseconds`)
  if (epochMs > TIME_MAX) throw new InvalidValue(`${epochMs} looks like microseconds: give epoch milliseconds`)
  return Math.ceil(epochMs)
}

function wallTime(written: WrittenTime, text: string): number {
  const { year, month, day, minute = '00', second = '00', fraction = '', half } = written
  const clockHour = Number(written.hour ?? 0)
  const hour = half && clockHour <= 12 ? (clockHour % 12) + (/p/i.test(half) ? 12 : 0) : clockHour
  const two = (part: unknown): string => String(part).padStart(2, '0')
  const iso = `${year}-${two(month)}-${two(day)}T${two(hour)}:${minute}:${second}.000Z`
  const wall = Date.parse(iso)
  // Date rolls 30 February over into March.
  if (Number.isNaN(wall) || new Date(wall).toISOString() !== iso || (half && clockHour > 12)) {
    throw new InvalidValue(`${quote(text)} is a date or time that does not exist`)
  }
  // Rounded up, since a job must never run before its time.
  return wall + Math.ceil(Number(fraction.padEnd(12, '0')) / 1e9)
}

function instantOf(wall: number, zone: string | undefined, text: string, timezone: string | null): number {
  if (zone === undefined) return inZone(wall, text, timezone)
  const offset = readOffset(zone)
  if (!offset) {
    if (zone.includes('/')) return inZone(wall, text, zone.replace(/^\[|\]$/g, ''))
    // Abbreviations are ambiguous: CST, for example, names three different zones.
    throw new InvalidValue(
      `${quote(text)} has the zone ${quote(zone)}, which is not exact: give an offset like "+01:00"`,
    )
  }
  const { sign, hours, minutes } = offset
  if (hours > 23 || minutes > 59) throw new InvalidValue(`${quote(zone)} is an offset that does not exist`)
  return wall - sign * (hours * HOUR_MS + minutes * MINUTE_MS)
}

function inZone(wall: number, text: string, timezone: string | null): number {
  if (timezone === null) {
    throw new InvalidValue(`${quote(text)} has no offset: end it with a time and "Z" or "+01:00", or give a timezone`)
  }
  const [first] = Zone.named(timezone).instantsAt(wall)
  if (first === undefined) throw new InvalidValue(`${quote(text)} does not exist in ${timezone}: the clocks skip it`)
  return first
}
