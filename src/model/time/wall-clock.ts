// Intervals that keep the time of day on a zone's clocks, whatever that does to their length.
import type { Dst } from './wall-search'
import { DAY_MS } from './duration'
import type { Recurrence } from './recurrence'
import { TIME_MAX } from './time'
import type { Zone } from './zone'

/** How an interval moves over a wall clock. */
export interface WallPeriod {
  /** The wall time that is so many periods later. */
  add(wall: number, periods: number): number
  /** How many periods lie between two wall times. It may be off by one. */
  countBetween(fromWall: number, toWall: number): number
}

export function periodOfDays(periodMs: number): WallPeriod {
  return {
    add: (wall, periods) => wall + periods * periodMs,
    countBetween: (fromWall, toWall) => Math.floor((toWall - fromWall) / periodMs),
  }
}

/** Each occurrence is counted from the anchor and not from the one before, so one that was moved moves no others. */
export function everyOnWallClock(period: WallPeriod, anchor: number, zone: Zone, dst: Dst): Recurrence {
  const anchorWall = anchor + zone.offsetAt(anchor)
  const instantsOf = (index: number): number[] =>
    index === 0 ? [anchor] : instantsUnder(dst, zone, period.add(anchorWall, index))
  const indexNear = (time: number): number => period.countBetween(anchorWall, time + zone.offsetAt(time))
  return {
    next(after) {
      for (let index = indexNear(Math.min(after, TIME_MAX)) - 1; ; index++) {
        const time = instantsOf(index).find((instant) => instant > after)
        if (time !== undefined) return time <= TIME_MAX ? time : null
      }
    },
    latest(known, until) {
      const earliestIndex = indexNear(known) - 1
      for (let index = indexNear(until) + 1; index >= earliestIndex; index--) {
        const time = instantsOf(index).findLast((instant) => instant <= until)
        if (time !== undefined) return time
      }
      return known
    },
  }
}

/** When a wall time runs, by the same rules as a cron time that the clocks skip or repeat. */
function instantsUnder({ gap, repeat }: Dst, zone: Zone, wall: number): number[] {
  const instants = zone.instantsAt(wall)
  if (instants.length > 0) return repeat === 'both' ? instants : [instants.at(repeat === 'first' ? 0 : -1)!]
  return gap === 'skip' ? [] : [zone.firstChange(zone.offsetAt(wall - DAY_MS), wall - DAY_MS, wall + DAY_MS)!]
}
