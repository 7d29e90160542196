import { InvalidValue, quote } from '../../support/invalid-value'
import type { Dst } from './cron'
import { DAY_MS } from './duration'
import type { Recurrence } from './recurrence'
import { TIME_MAX } from './time'
import type { Zone } from './zone'

/** An interval whose length varies with the months that it spans. */
export interface Months {
  months: number
}

const MONTHS_MAX = 1200
const NAMES_MONTHS = /^\s*(p[^t]*[1-9]\d*[ym]|(.*[\d\s])?(y|yrs?|years?|mo|mos|mons?|months?)(?![a-z]))/i
const IN_WORDS = /^(?:(\d+ ?)?(y|yrs?|years?)(?:,? (?:and )?|$|(?=\d)))?(?:(\d+ ?)?(mo|mos|mons?|months?))?$/
const IN_ISO = /^p(?:(\d+)(y))?(?:(\d+)(m))?$/

/** Whether the text counts months or years. PostgreSQL begins a plain duration with `0 years 0 mons`, which does not. */
export function namesMonths(value: unknown): value is string {
  return (
    typeof value === 'string' && value.length <= 100 && NAMES_MONTHS.test(value.replace(/\b0 (years|mons)\b/gi, ''))
  )
}

/** Reads `1 month`, `3 months`, `1 year`, `1y6mo` or `P1M`. */
export function parseMonths(written: string): Months {
  const text = written.trim().toLowerCase().replace(/\s+/g, ' ')
  const [, years = 1, yearUnit, months = 1, monthUnit] = IN_ISO.exec(text) ?? IN_WORDS.exec(text) ?? []
  const count = (yearUnit ? 12 * Number(years) : 0) + (monthUnit ? Number(months) : 0)
  if (count === 0) {
    throw new InvalidValue(`${quote(written)} must be whole months or years alone, like "1 month" or "2 years"`)
  }
  if (count > MONTHS_MAX) throw new InvalidValue(`${quote(written)} is longer than 100 years`)
  return { months: count }
}

export function formatMonths({ months }: Months): string {
  const [count, unit] = months % 12 === 0 ? [months / 12, 'year'] : [months, 'month']
  return `${count} ${unit}${count === 1 ? '' : 's'}`
}

/**
 * The anchor's day and time on the zone's wall clock, or the last day of a month that is too short. Each occurrence is
 * counted from the anchor and not from the one before, so 31 January is followed by 28 February and then by 31 March.
 */
export function everyMonths({ months }: Months, anchor: number, zone: Zone, dst: Dst): Recurrence {
  const anchorWall = new Date(anchor + zone.offsetAt(anchor))
  const instantsOf = (index: number): number[] =>
    index === 0 ? [anchor] : instantsUnder(dst, zone, addMonths(anchorWall, index * months))
  // The zone's offset can put an instant in the month before or after, so a search starts one period early.
  const indexBefore = (time: number): number => Math.floor(monthsBetween(anchorWall, new Date(time)) / months) - 1
  return {
    next(after) {
      for (let index = indexBefore(Math.min(after, TIME_MAX)); ; index++) {
        const time = instantsOf(index).find((instant) => instant > after)
        if (time !== undefined) return time <= TIME_MAX ? time : null
      }
    },
    latest(known, until) {
      for (let index = indexBefore(until) + 2; index >= indexBefore(known); index--) {
        const time = instantsOf(index).findLast((instant) => instant <= until)
        if (time !== undefined) return time
      }
      return known
    },
  }
}

function monthsBetween(from: Date, to: Date): number {
  return 12 * (to.getUTCFullYear() - from.getUTCFullYear()) + to.getUTCMonth() - from.getUTCMonth()
}

function addMonths(wall: Date, count: number): number {
  const [year, month] = [wall.getUTCFullYear(), wall.getUTCMonth() + count]
  const lastDay = new Date(Date.UTC(year, month + 1, 0)).getUTCDate()
  const timeOfDay = wall.getTime() - Math.floor(wall.getTime() / DAY_MS) * DAY_MS
  return Date.UTC(year, month, Math.min(wall.getUTCDate(), lastDay)) + timeOfDay
}

/** When a wall time runs, by the same rules as a cron time that the clocks skip or repeat. */
function instantsUnder({ gap, repeat }: Dst, zone: Zone, wall: number): number[] {
  const instants = zone.instantsAt(wall)
  if (instants.length > 0) return repeat === 'both' ? instants : [instants.at(repeat === 'first' ? 0 : -1)!]
  return gap === 'skip' ? [] : [zone.firstChange(zone.offsetAt(wall - DAY_MS), wall - DAY_MS, wall + DAY_MS)!]
}
