// Which days a repeat rule allows. A day is counted from 1 January 1970, on the wall clock.
import { DAY_MS } from '../duration'
import type { RuleParts } from './syntax'

export const dayOf = (wall: number): number => Math.floor(wall / DAY_MS)
export const firstDayOfMonth = (year: number, month: number): number => Date.UTC(year, month) / DAY_MS

/** Day 0 was a Thursday. */
const weekdayOf = (day: number): number => (((day + 4) % 7) + 7) % 7

export function firstDayOfWeek(day: number, weekStart: number): number {
  return day - ((weekdayOf(day) - weekStart + 7) % 7)
}

/** A rule takes from its start whatever it leaves open, such as the day of the month. */
export function withDaysOfStart(parts: RuleParts, startWall: number): RuleParts {
  const { FREQ, BYDAY, BYMONTHDAY, BYYEARDAY, BYWEEKNO, BYMONTH } = parts
  const start = new Date(startWall)
  if (BYDAY ?? BYMONTHDAY ?? BYYEARDAY) return parts
  if (FREQ === 'WEEKLY' || BYWEEKNO) return { ...parts, BYDAY: [{ weekday: start.getUTCDay(), nth: 0 }] }
  if (FREQ === 'MONTHLY') return { ...parts, BYMONTHDAY: [start.getUTCDate()] }
  if (FREQ !== 'YEARLY') return parts
  return { ...parts, BYMONTHDAY: [start.getUTCDate()], BYMONTH: BYMONTH ?? [start.getUTCMonth() + 1] }
}

/** Says of one day after another whether the rule allows it. It keeps the month in hand, since a search asks about thousands. */
export class DayFilter {
  private month = { year: 0, number: 0, first: 0, end: 0, yearFirst: 0, yearEnd: 0 }
  private readonly numberedWeekdays: Set<number> | undefined
  private readonly monthDays: Set<number> | undefined
  private readonly yearDays: Set<number> | undefined
  private readonly weeks: Set<number> | undefined

  constructor(private readonly parts: RuleParts) {
    this.numberedWeekdays = parts.BYDAY && new Set(parts.BYDAY.map(({ weekday, nth }) => 7 * nth + weekday))
    this.monthDays = parts.BYMONTHDAY && new Set(parts.BYMONTHDAY)
    this.yearDays = parts.BYYEARDAY && new Set(parts.BYYEARDAY)
    this.weeks = parts.BYWEEKNO && new Set(parts.BYWEEKNO)
  }

  allows(day: number): boolean {
    if (day < this.month.first || day >= this.month.end) this.moveTo(day)
    const { number, first, end, yearFirst, yearEnd } = this.month
    return (
      (this.parts.BYMONTH?.includes(number) ?? true) &&
      isListed(this.monthDays, day, first, end) &&
      isListed(this.yearDays, day, yearFirst, yearEnd) &&
      this.allowsWeekday(day) &&
      this.allowsWeek(day)
    )
  }

  private moveTo(day: number): void {
    const date = new Date(day * DAY_MS)
    const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()]
    const [first, end] = [firstDayOfMonth(year, month), firstDayOfMonth(year, month + 1)]
    const [yearFirst, yearEnd] = [firstDayOfMonth(year, 0), firstDayOfMonth(year + 1, 0)]
    this.month = { year, number: month + 1, first, end, yearFirst, yearEnd }
  }

  private allowsWeekday(day: number): boolean {
    const { numberedWeekdays: listed, month, parts } = this
    if (!listed) return true
    const countsInYear = parts.FREQ === 'YEARLY' && !parts.BYMONTH
    const [first, end] = countsInYear ? [month.yearFirst, month.yearEnd] : [month.first, month.end]
    const isNth = (nth: number): boolean => listed.has(7 * nth + weekdayOf(day))
    return isNth(0) || isNth(Math.floor((day - first) / 7) + 1) || isNth(Math.floor((day - end) / 7))
  }

  /** A year's first week is the one that has 4 January, so a day can be in a week of the year before or after. */
  private allowsWeek(day: number): boolean {
    if (!this.weeks) return true
    const weekOf = (day: number): number => Math.floor(firstDayOfWeek(day, this.parts.WKST) / 7)
    const firstWeekOf = (year: number): number => weekOf(firstDayOfMonth(year, 0) + 3)
    const [week, { year }] = [weekOf(day), this.month]
    const weekYear = year - Number(week < firstWeekOf(year)) + Number(week >= firstWeekOf(year + 1))
    return isListed(this.weeks, week, firstWeekOf(weekYear), firstWeekOf(weekYear + 1))
  }
}

/** Whether a place in a span is in the list, counted from either end. With no list, all are. */
function isListed(list: ReadonlySet<number> | undefined, place: number, first: number, end: number): boolean {
  return !list || list.has(place - first + 1) || list.has(place - end)
}
