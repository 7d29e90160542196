import { InvalidValue, quote } from '../../support/invalid-value'
import { DAY_MS } from './duration'
import type { WallPeriod } from './wall-clock'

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

/** Keeps the day of the month, or takes a shorter month's last day: 31 January, 28 February, 31 March. */
export function periodOfMonths({ months }: Months): WallPeriod {
  return {
    add: (wall, periods) => addMonths(new Date(wall), periods * months),
    countBetween: (fromWall, toWall) => Math.floor(monthsBetween(new Date(fromWall), new Date(toWall)) / months),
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
