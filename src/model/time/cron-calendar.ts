import type { CronPattern } from './cron-syntax'
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './duration'
import { SEARCH_SPAN_MS } from './wall-search'

/** The first wall time after `after` that the pattern matches, on a calendar with no clock changes. */
export function nextWallTime(pattern: CronPattern, after: number): number | null {
  const from = (Math.floor(after / SECOND_MS) + 1) * SECOND_MS
  const { years } = pattern
  for (let day = Math.floor(from / DAY_MS) * DAY_MS; years || day < from + SEARCH_SPAN_MS;) {
    const date = new Date(day)
    if (years && !years.includes(date.getUTCFullYear())) {
      const year = years.find((year) => year > date.getUTCFullYear())
      if (year === undefined) return null
      day = Date.UTC(year, 0)
      continue
    }
    const nextMonth = Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1)
    if (!pattern.months.includes(date.getUTCMonth() + 1)) {
      day = nextMonth
      continue
    }
    const monthLength = date.getUTCDate() + (nextMonth - day) / DAY_MS - 1
    const time = matchesDay(pattern, date, monthLength) ? firstTimeOfDay(pattern, from - day) : null
    if (time !== null) return day + time
    day += DAY_MS
  }
  return null
}

function matchesDay(pattern: CronPattern, date: Date, monthLength: number): boolean {
  const day = { date: date.getUTCDate(), weekday: date.getUTCDay(), monthLength }
  const byMonth = pattern.daysOfMonth.some((matches) => matches(day))
  const byWeek = pattern.daysOfWeek.some((matches) => matches(day))
  return pattern.needsBothDays ? byMonth && byWeek : byMonth || byWeek
}

function firstTimeOfDay({ hours, minutes, seconds }: CronPattern, earliest: number): number | null {
  for (const hour of hours) {
    if ((hour + 1) * HOUR_MS <= earliest) continue
    for (const minute of minutes) {
      const minuteStart = hour * HOUR_MS + minute * MINUTE_MS
      if (minuteStart + MINUTE_MS <= earliest) continue
      const second = seconds.find((second) => minuteStart + second * SECOND_MS >= earliest)
      if (second !== undefined) return minuteStart + second * SECOND_MS
    }
  }
  return null
}
