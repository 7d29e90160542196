import { DAY_MS } from './duration'
import { TIME_MAX } from './time'
import type { Zone } from './zone'

/** It includes `from`, and not `until`. */
export type Range = [from: number, until: number]

/** When something is open, on a wall clock. */
export interface WeeklyHours {
  /** 0 is Sunday. */
  weekdays: readonly number[]
  /** In milliseconds since the start of each of those days. A range that crosses midnight ends after 24 hours. */
  hours: readonly Range[]
  /** Days since 1970 that are closed from midnight to midnight. Sorted, and apart from each other. */
  closedDays: readonly Range[]
}

/** One unbroken time of being open. */
export interface OpenPeriod {
  opensAt: number
  /** A period that is longer than a month is cut off there. */
  closesAt: number
}

const PERIOD_MAX_MS = 31 * DAY_MS
const PERIODS_KEPT = 4
/** Hours that lie only in the time that the clocks skip would otherwise be searched for without end. */
const CLOCK_CHANGES_MAX = 100
const THURSDAY = 4

/**
 * Weekly hours in a time zone. An instant is open if the zone's clocks then show an open time. So an hour that the clocks
 * skip is never open, and one that they repeat is open twice.
 */
export class OpeningHours {
  /** Runs that come due together all ask about the same period. `askedAt` is the earliest time that it answers for. */
  private readonly recent: (OpenPeriod & { askedAt: number })[] = []

  constructor(
    private readonly weekly: WeeklyHours,
    private readonly zone: Zone,
  ) {}

  isOpen(time: number): boolean {
    return this.periodFrom(time)?.opensAt === time
  }

  /** What is left of the period that is open at this time, or else the next period. Null if there is none. */
  periodFrom(time: number): OpenPeriod | null {
    let period = this.recent.find(({ askedAt, closesAt }) => askedAt <= time && time < closesAt)
    if (!period) {
      const opensAt = this.firstInstant(true, time, TIME_MAX) ?? TIME_MAX
      const limit = opensAt + PERIOD_MAX_MS
      period = { askedAt: time, opensAt, closesAt: this.firstInstant(false, opensAt + 1, limit) ?? limit }
      if (this.recent.unshift(period) > PERIODS_KEPT) this.recent.pop()
    }
    return period.opensAt >= TIME_MAX ? null : { opensAt: Math.max(period.opensAt, time), closesAt: period.closesAt }
  }

  /** Walks forward through spans of constant UTC offset, in steps of at most a day near the answer. */
  private firstInstant(isOpen: boolean, from: number, limit: number): number | null {
    const { zone } = this
    for (let [time, changeCount] = [from, 0]; time < limit && changeCount < CLOCK_CHANGES_MAX;) {
      const offset = zone.offsetAt(time)
      const findWall = isOpen ? firstOpenWall : firstClosedWall
      const candidate = findWall(this.weekly, time + offset, limit + offset) - offset
      // The clocks can go back into a time that has the wanted state, so the first day is always looked at.
      const change = zone.firstChange(offset, time, Math.min(candidate, time + DAY_MS))
      if (change !== null) [time, changeCount] = [change, changeCount + 1]
      else if (candidate <= time + DAY_MS) return candidate < limit ? candidate : null
      else time = Math.max(time + DAY_MS, candidate - 2 * DAY_MS)
    }
    return null
  }
}

function firstOpenWall(weekly: WeeklyHours, wall: number, limit: number): number {
  for (let day = Math.floor(wall / DAY_MS); day * DAY_MS < limit; day = closedRangeOf(weekly, day)?.[1] ?? day + 1) {
    const range = openRangesOf(weekly, day).find(([, until]) => until > wall)
    if (range) return Math.max(range[0], wall)
  }
  return limit
}

function firstClosedWall(weekly: WeeklyHours, from: number, limit: number): number {
  let wall = from
  while (wall < limit) {
    const range = openRangesOf(weekly, Math.floor(wall / DAY_MS)).find(([from, until]) => from <= wall && wall < until)
    if (!range) break
    wall = range[1]
  }
  return wall
}

/** The open parts of one day as wall times, sorted by their starts. They include what the day before runs over. */
function openRangesOf(weekly: WeeklyHours, day: number): Range[] {
  if (closedRangeOf(weekly, day)) return []
  const [start, end] = [day * DAY_MS, (day + 1) * DAY_MS]
  return [day - 1, day]
    .filter((other) => weekly.weekdays.includes((((other + THURSDAY) % 7) + 7) % 7))
    .flatMap((other) =>
      weekly.hours.map(([from, until]): Range => [
        Math.max(other * DAY_MS + from, start),
        Math.min(other * DAY_MS + until, end),
      ]),
    )
    .filter(([from, until]) => from < until)
    .sort(([left], [right]) => left - right)
}

function closedRangeOf({ closedDays }: WeeklyHours, day: number): Range | undefined {
  return closedDays.find(([from, until]) => from <= day && day < until)
}
