// A repeat rule's times on a calendar with no clock changes.
//
// rrule-temporal is not used here, because what it costs depends on the date: a rule that it follows today can use up
// its budget years later. Here a search looks at each day of SEARCH_SPAN_MS once at most, and lists no times of day.
import { InvalidValue } from '../../../support/invalid-value'
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../duration'
import { TIME_MAX } from '../time'
import { SEARCH_SPAN_MS } from '../wall-search'
import { DayFilter, dayOf, firstDayOfMonth, firstDayOfWeek, withDaysOfStart } from './days'
import type { Frequency, RuleParts } from './syntax'

const CLOCK_PARTS = [
  { name: 'BYHOUR', unitMs: HOUR_MS, count: 24 },
  { name: 'BYMINUTE', unitMs: MINUTE_MS, count: 60 },
  { name: 'BYSECOND', unitMs: SECOND_MS, count: 60 },
] as const
type ClockPart = (typeof CLOCK_PARTS)[number]

const SHORT_PERIODS_MS: Partial<Record<Frequency, number>> = {
  HOURLY: HOUR_MS,
  MINUTELY: MINUTE_MS,
  SECONDLY: SECOND_MS,
}

/** The length of the rule's periods, if they are shorter than a day. */
export function shortPeriodMsOf({ FREQ }: RuleParts): number | undefined {
  return SHORT_PERIODS_MS[FREQ]
}

const floorTo = (time: number, unitMs: number): number => Math.floor(time / unitMs) * unitMs
const valueAt = (wall: number, { unitMs, count }: ClockPart): number =>
  Math.floor((wall - floorTo(wall, unitMs * count)) / unitMs)

/** Knows nothing of COUNT, UNTIL or EXDATE. */
export class RuleSearch {
  /** A measure of the work so far: how many days and periods it has looked at. */
  stepCount = 0
  readonly parts: RuleParts
  private readonly days: DayFilter
  private readonly shortPeriodMs: number | undefined
  /** For each unit of the clock that is shorter than a period: the offsets at which a period has times. */
  private readonly offsets: number[][] = []
  /** The other units, if the rule lists any values for them. They leave periods out. */
  private readonly filters: ClockPart[] = []

  constructor(
    given: RuleParts,
    private readonly startWall: number,
  ) {
    const parts = (this.parts = withDaysOfStart(given, startWall))
    this.days = new DayFilter(parts)
    this.shortPeriodMs = shortPeriodMsOf(parts)
    for (const part of CLOCK_PARTS) {
      if (part.unitMs < (this.shortPeriodMs ?? DAY_MS)) {
        this.offsets.push((parts[part.name] ?? [valueAt(startWall, part)]).map((value) => value * part.unitMs))
      } else if (parts[part.name]) this.filters.push(part)
    }
    this.refuseIfCostly()
  }

  next(after: number): number | null {
    const from = Math.max(after + 1, this.startWall)
    const until = Math.min(from + SEARCH_SPAN_MS, TIME_MAX + DAY_MS)
    return this.shortPeriodMs ? this.nextInShortPeriods(from, until) : this.nextInLongPeriods(from, until)
  }

  /** Periods that drift against the minutes or seconds which they must hit could be searched one by one for years. */
  private refuseIfCostly(): void {
    const fine = this.filters.filter(({ unitMs }) => unitMs < HOUR_MS)
    if (!this.shortPeriodMs || fine.length === 0) return
    const stepMs = this.shortPeriodMs * this.parts.INTERVAL
    if (HOUR_MS % stepMs !== 0) {
      throw new InvalidValue(`is too costly to follow: with ${fine[0]!.name}, its INTERVAL must divide an hour evenly`)
    }
    for (let wall = this.startWall; wall < this.startWall + HOUR_MS; wall += stepMs) {
      if (fine.every((part) => this.passes(wall, part))) return
    }
    throw new InvalidValue(`can never fire: from its start, its INTERVAL never comes to its ${fine.at(-1)!.name}`)
  }

  private passes(wall: number, part: ClockPart): boolean {
    return this.parts[part.name]!.includes(valueAt(wall, part))
  }

  private nextInShortPeriods(from: number, until: number): number | null {
    const periodMs = this.shortPeriodMs!
    const [origin, stepMs] = [floorTo(this.startWall, periodMs), periodMs * this.parts.INTERVAL]
    const periodFrom = (wall: number): number => origin + Math.ceil((wall - origin) / stepMs) * stepMs
    // All periods have the same times, so if one has none, none has any.
    if (this.firstInPeriod([0], 0) === null) return null
    for (let period = periodFrom(floorTo(from, periodMs)); period <= until; this.stepCount++) {
      const failedUnitMs = this.days.allows(dayOf(period))
        ? this.filters.find((part) => !this.passes(period, part))?.unitMs
        : DAY_MS
      const time = failedUnitMs ? null : this.firstInPeriod([period], from)
      if (time !== null) return time
      const skippedMs = failedUnitMs ?? periodMs
      period = periodFrom(floorTo(period, skippedMs) + skippedMs)
    }
    return null
  }

  private nextInLongPeriods(from: number, until: number): number | null {
    const { INTERVAL, BYSETPOS } = this.parts
    const origin = this.periodOf(dayOf(this.startWall))
    let period = origin + Math.ceil((this.periodOf(dayOf(from)) - origin) / INTERVAL) * INTERVAL
    for (; this.firstDayOf(period) <= dayOf(until); period += INTERVAL) {
      const [first, end] = [this.firstDayOf(period), this.firstDayOf(period + 1)]
      const midnights: number[] = []
      // Only a position needs the whole period. Otherwise the time is on the first or the second day that is left.
      for (let day = BYSETPOS ? first : Math.max(first, dayOf(from)); day < end; day++, this.stepCount++) {
        if (this.days.allows(day) && midnights.push(day * DAY_MS) === 2 && !BYSETPOS) break
      }
      const time = midnights.length === 0 ? null : this.firstInPeriod(midnights, from)
      if (time !== null) return time
    }
    return null
  }

  /** A period's times are each of its bases plus each combination of the offsets, in order. */
  private firstInPeriod(bases: readonly number[], from: number): number | null {
    const lists = [bases, ...this.offsets]
    const count = lists.reduce((product, { length }) => product * length, 1)
    const timeAt = (index: number): number => {
      let [time, rest] = [0, index]
      for (const list of lists.toReversed()) {
        time += list[rest % list.length]!
        rest = Math.floor(rest / list.length)
      }
      return time
    }
    let [low, high] = [0, count]
    while (low < high) {
      const middle = Math.floor((low + high) / 2)
      if (timeAt(middle) < from) low = middle + 1
      else high = middle
    }
    let first = this.parts.BYSETPOS ? count : low
    for (const position of this.parts.BYSETPOS ?? []) {
      const index = position > 0 ? position - 1 : count + position
      if (index >= low) first = Math.min(first, index)
    }
    return first < count ? timeAt(first) : null
  }

  /** Numbers the days, weeks, months or years. */
  private periodOf(day: number): number {
    const { FREQ, WKST } = this.parts
    if (FREQ === 'DAILY') return day
    if (FREQ === 'WEEKLY') return (firstDayOfWeek(day, WKST) - firstDayOfWeek(0, WKST)) / 7
    const date = new Date(day * DAY_MS)
    return FREQ === 'YEARLY' ? date.getUTCFullYear() : 12 * date.getUTCFullYear() + date.getUTCMonth()
  }

  private firstDayOf(period: number): number {
    const { FREQ, WKST } = this.parts
    if (FREQ === 'DAILY') return period
    if (FREQ === 'WEEKLY') return firstDayOfWeek(0, WKST) + 7 * period
    return FREQ === 'YEARLY' ? firstDayOfMonth(period, 0) : firstDayOfMonth(Math.floor(period / 12), period % 12)
  }
}
