// Finds the instants at which a zone's clocks show the times of a cron expression or a repeat rule.
import { DAY_MS, SECOND_MS } from './duration'
import { TIME_MAX } from './time'
import type { Zone } from './zone'

/** The rarest day that exists, a given weekday on 29 February, can be 40 years away. */
export const SEARCH_SPAN_MS = 41 * 366 * DAY_MS

/** What a fixed time does when the clocks skip it, and when they repeat it. */
export interface Dst {
  gap: 'shift' | 'skip'
  repeat: 'first' | 'last' | 'both'
}

/** As in Vixie cron: a skipped time fires once, when the gap ends, and a repeated time fires only the first time. */
export const DEFAULT_DST: Dst = { gap: 'shift', repeat: 'first' }
/** For a schedule that fires all through the day, and so must neither pause nor bunch up when the clocks change. */
export const REAL_TIME: Dst = { gap: 'skip', repeat: 'both' }

/** Whole seconds on a zone's clocks. */
export interface WallTimes {
  zone: Zone
  dst: Dst
  /** How far ahead to look. Without a limit, the search for a time that the clocks skip every year would never end. */
  spanMs: number
  /** The first wall time after another, on a calendar with no clock changes. */
  nextWall(after: number): number | null
}

/**
 * Walks forward through periods of constant UTC offset. Steps are at most a day, so that no clock change is missed,
 * except that the search jumps ahead to two days before a distant candidate.
 */
export function nextInstant(times: WallTimes, start: number): number | null {
  const { zone, dst } = times
  let after = start
  let offset = zone.offsetAt(after)
  for (;;) {
    const wall = times.nextWall(after + offset)
    if (wall === null || wall - offset > TIME_MAX || after - start > times.spanMs) return null
    const candidate = wall - offset
    const change = zone.firstChange(offset, after, Math.min(candidate, after + DAY_MS))

    if (change !== null) {
      offset = zone.offsetAt(change)
      const isSkipped = wall < change + offset && candidate >= change
      if (isSkipped && dst.gap === 'shift') return change
      after = change - 1
    } else if (candidate > after + DAY_MS) {
      after = Math.max(after + DAY_MS, candidate - 2 * DAY_MS)
      offset = zone.offsetAt(after)
    } else if (dst.repeat === 'both' || zone.instantsAt(wall).at(dst.repeat === 'first' ? 0 : -1) === candidate) {
      return candidate
    } else {
      after = candidate
    }
  }
}

/** The last instant at or before `until`, found by bisection. `known` must be such an instant. */
export function latestInstant(times: WallTimes, known: number, until: number): number {
  let [latest, noneAfter] = [known, until]
  while (noneAfter - latest >= SECOND_MS) {
    const middle = Math.floor((latest + noneAfter) / 2)
    const found = nextInstant(times, middle)
    if (found !== null && found <= until) latest = found
    else noneAfter = middle
  }
  return latest
}
