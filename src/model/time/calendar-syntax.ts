// How a calendar's days, hours and exceptions are written. Each `format` function writes what its `parse` reads back.
import { InvalidValue, quote } from '../../support/invalid-value'
import { DAY_MS, HOUR_MS, MINUTE_MS } from './duration'
import type { Range } from './opening-hours'

const WEEKDAYS = ['SUNDAY', 'MONDAY', 'TUESDAY', 'WEDNESDAY', 'THURSDAY', 'FRIDAY', 'SATURDAY']
const MONDAY_FIRST = [1, 2, 3, 4, 5, 6, 0]
/** Word processors turn a hyphen into a dash. */
const RANGE_SEPARATOR = /\s*(?:[-–—]|\.\.)\s*|\s+to\s+/i
const TIME_OF_DAY = /^(\d\d?)(?:[:.]([0-5]\d)(?::00)?)?\s*(am|pm)?$/i
const DATE_RANGE = /^(\d{4}-\d\d-\d\d)(?:\s*\.\.\s*(\d{4}-\d\d-\d\d))?$/

function itemsOf(text: string): string[] {
  const items = text.split(/[,;]/).flatMap((item) => item.trim() || [])
  if (items.length === 0) throw new InvalidValue('is empty, so the calendar would never be open')
  return items
}

/** Reads `MON-FRI`, `Sat, Sun` or `FRI-MON`. The result starts with Monday. */
export function parseWeekdays(text: string): number[] {
  const weekdays = new Set<number>()
  for (const item of itemsOf(text)) {
    const ends = item.split(RANGE_SEPARATOR).map((name) => {
      return name.length < 2 ? -1 : WEEKDAYS.findIndex((weekday) => weekday.startsWith(name.toUpperCase()))
    })
    const [first = -1, last = first] = ends
    if (ends.length > 2 || ends.includes(-1)) {
      throw new InvalidValue(`${quote(item)} is not a day of the week or a range of them, like "SAT" or "MON-FRI"`)
    }
    for (let step = 0; step <= (last - first + 7) % 7; step++) weekdays.add((first + step) % 7)
  }
  return MONDAY_FIRST.filter((weekday) => weekdays.has(weekday))
}

export function formatWeekdays(weekdays: readonly number[]): string {
  const places = merged(weekdays.map((day): Range => [MONDAY_FIRST.indexOf(day), MONDAY_FIRST.indexOf(day) + 1]))
  const nameAt = (place: number): string => WEEKDAYS[MONDAY_FIRST[place]!]!.slice(0, 3)
  return places.map(([from, until]) => nameAt(from) + (until - from > 1 ? `-${nameAt(until - 1)}` : '')).join()
}

/** Reads `08:00-12:00, 13:00-17:30`, `9am-5pm`, or `22:00-06:00`, which ends on the next day. */
export function parseHours(text: string): Range[] {
  const ranges = itemsOf(text).map((item): Range => {
    const ends = item.split(RANGE_SEPARATOR)
    const [from = NaN, until = NaN] = ends.map(timeOfDay)
    if (ends.length !== 2 || !(from < DAY_MS && until <= DAY_MS)) {
      throw new InvalidValue(`${quote(item)} is not a range of hours like "08:00-21:00"`)
    }
    const halves = ends.filter((end) => /m$/i.test(end)).length
    if (
      halves === 1 ||
      (halves === 0 && from > until && until > 0 && ends.every((end) => /^[1-9]\D|^1?\d$/.test(end)))
    ) {
      throw new InvalidValue(`${quote(item)} could be morning or evening: write it like "09:00-17:00"`)
    }
    if (from === until) throw new InvalidValue(`${quote(item)} is empty: for the whole day, write "00:00-24:00"`)
    return [from, until < from ? until + DAY_MS : until]
  })
  return ranges.sort(([left], [right]) => left - right)
}

function timeOfDay(text: string): number {
  const [, hour = NaN, minute = 0, half] = TIME_OF_DAY.exec(text) ?? []
  if (half && Number(hour) > 12) return NaN
  const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour)
  return hours * HOUR_MS + Number(minute) * MINUTE_MS
}

export function formatHours(ranges: readonly Range[]): string {
  const clock = (time: number): string => (time === DAY_MS ? '24:00' : new Date(time).toISOString().slice(11, 16))
  return ranges.map(([from, until]) => `${clock(from)}-${clock(until)}`).join()
}

/** Reads dates such as `2027-12-25`, and ranges such as `2027-08-01..2027-08-15` that include both ends. */
export function parseClosedDays(texts: readonly string[]): Range[] {
  const ranges = texts.map((text): Range => {
    const [, first, last = first] = DATE_RANGE.exec(text.trim()) ?? []
    if (!first || !last) {
      throw new InvalidValue(`${quote(text)} is not a date like "2027-12-25", or a range like "2027-08-01..2027-08-15"`)
    }
    if (last < first) throw new InvalidValue(`${quote(text)} ends before it starts`)
    return [dayOf(first), dayOf(last) + 1]
  })
  return merged(ranges)
}

function dayOf(date: string): number {
  const day = Date.parse(date) / DAY_MS
  // Date rolls 30 February over into March.
  if (Number.isNaN(day) || dateOf(day) !== date) throw new InvalidValue(`${quote(date)} is a date that does not exist`)
  return day
}

function dateOf(day: number): string {
  return new Date(day * DAY_MS).toISOString().slice(0, 10)
}

export function formatClosedDays(ranges: readonly Range[]): string[] {
  return ranges.map(([from, until]) => dateOf(from) + (until - from > 1 ? `..${dateOf(until - 1)}` : ''))
}

/** Sorts the ranges, and joins those that touch. */
export function merged(ranges: readonly Range[]): Range[] {
  const result: Range[] = []
  for (const [from, until] of ranges.toSorted(([left], [right]) => left - right)) {
    const last = result.at(-1)
    if (last && from <= last[1]) last[1] = Math.max(last[1], until)
    else result.push([from, until])
  }
  return result
}
