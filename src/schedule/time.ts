import { HOUR_MS, MINUTE_MS } from './duration'
import { InvalidValue, quote } from './invalid-value'
import { Zone } from './zone'

export const TIME_MAX = Date.UTC(9999, 11, 31, 23, 59, 59, 999)
/** As milliseconds this is 1973; as seconds it is the year 5138. Anything smaller was meant as seconds. */
const EPOCH_MS_MIN = 1e11

const ISO_TIME =
  /^(\d{4})-(\d\d)-(\d\d)(?:[t ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?(z|utc|[+-]\d\d(?::?\d\d)?))?)?$/i

/** Reads ISO 8601 or epoch milliseconds. `timezone` gives a time that has no offset its meaning. */
export function parseTime(value: unknown, timezone: string | null = null): number {
  const text = typeof value === 'string' ? value.trim() : ''
  if (typeof value === 'number' || /^\d{1,20}(\.\d{1,9})?$/.test(text)) return fromEpoch(Number(value))
  const match = ISO_TIME.exec(text)
  if (!match) throw new InvalidValue(`${quote(value)} ${whyNotATime(text)}`)

  const offset = match[8]
  const wall = wallTime(match)
  const instant = offset === undefined ? inZone(wall, text, timezone) : wall - parseOffset(offset)
  if (instant < 0 || instant > TIME_MAX) throw new InvalidValue(`${quote(value)} is outside the years 1970 to 9999`)
  return instant
}

function whyNotATime(text: string): string {
  return /^\d\d?[/.-]\d\d?[/.-]\d{2,4}/.test(text)
    ? 'could be day-first or month-first: write it like "2027-04-03T09:00:00Z"'
    : 'is not a time: write it like "2027-01-01T09:00:00Z", or as epoch milliseconds'
}

function fromEpoch(epochMs: number): number {
  if (epochMs < 0) throw new InvalidValue(`${epochMs} is before 1970`)
  if (!(epochMs >= EPOCH_MS_MIN)) throw new InvalidValue(`${epochMs} looks like seconds: give epoch milliseconds`)
  if (epochMs > TIME_MAX) throw new InvalidValue(`${epochMs} looks like microseconds: give epoch milliseconds`)
  return Math.ceil(epochMs)
}

function wallTime([
  text,
  year,
  month,
  day,
  hour = '00',
  minute = '00',
  second = '00',
  fraction = '',
]: RegExpExecArray): number {
  const written = `${year}-${month}-${day}T${hour}:${minute}:${second}.000Z`
  const wall = Date.parse(written)
  // Date rolls 30 February over into March.
  if (Number.isNaN(wall) || new Date(wall).toISOString() !== written) {
    throw new InvalidValue(`${quote(text)} is a date or time that does not exist`)
  }
  // Rounded up, since a job must never run before its time.
  return wall + Math.ceil(Number(fraction.padEnd(9, '0')) / 1e6)
}

function parseOffset(text: string): number {
  if (/^[zu]/i.test(text)) return 0
  const hours = Number(text.slice(1, 3))
  const minutes = text.length > 3 ? Number(text.slice(-2)) : 0
  if (hours > 23 || minutes > 59) throw new InvalidValue(`${quote(text)} is an offset that does not exist`)
  return (text.startsWith('-') ? -1 : 1) * (hours * HOUR_MS + minutes * MINUTE_MS)
}

function inZone(wall: number, text: string, timezone: string | null): number {
  if (timezone === null) {
    throw new InvalidValue(`${quote(text)} has no offset: end it with a time and "Z" or "+01:00", or give a timezone`)
  }
  const [first] = Zone.named(timezone).instantsAt(wall)
  if (first === undefined) throw new InvalidValue(`${quote(text)} does not exist in ${timezone}: the clocks skip it`)
  return first
}
