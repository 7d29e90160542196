import { InvalidValue, quote } from '../../support/invalid-value'
import { HOUR_MS, MINUTE_MS } from './duration'
import { readOffset, readSpelling, type WrittenTime } from './time-spellings'
import { Zone } from './zone'

export const TIME_MAX = Date.UTC(9999, 11, 31, 23, 59, 59, 999)
/** As milliseconds this is 1973; as seconds it is the year 5138. Anything smaller was meant as seconds. */
const EPOCH_MS_MIN = 1e11

/** As milliseconds, `202701010900` would be in 1976 and `20270101090000` in 2612. */
const COMPACT_TIME = /^20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d([0-5]\d)?$/
const TEXT_LENGTH_MAX = 150

/** Reads ISO 8601, its relatives, or epoch milliseconds. `timezone` gives a time that has no offset its meaning. */
export function parseTime(value: unknown, timezone: string | null = null): number {
  const text = typeof value === 'string' && value.length <= TEXT_LENGTH_MAX ? value.trim().replace(/\s+/g, ' ') : ''
  if (Number.isFinite(value) || /^\d{1,20}(\.\d{1,9})?$/.test(text)) return fromEpoch(Number(value))
  const written = readSpelling(text)
  if (!written) throw new InvalidValue(`${quote(value)} ${whyNotATime(text)}`)

  const instant = instantOf(wallTime(written, text), written.zone, text, timezone)
  if (instant < 0 || instant > TIME_MAX) throw new InvalidValue(`${quote(value)} is outside the years 1970 to 9999`)
  return instant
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
