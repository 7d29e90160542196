import { TIME_MAX } from './time'

/** The times at which a recurring job is due. */
export interface Recurrence {
  /** The first occurrence after an instant, or null if there is none. */
  next(after: number): number | null
  /** The last occurrence at or before `until`. `known` must be an occurrence at or before `until`. */
  latest(known: number, until: number): number
}

/** A fixed interval. It is counted from `anchor`, never from when a run took place, so it cannot drift. */
export function every(periodMs: number, anchor: number): Recurrence {
  const latest = (until: number): number => anchor + Math.floor((until - anchor) / periodMs) * periodMs
  return {
    next: (after) => (latest(after) + periodMs > TIME_MAX ? null : latest(after) + periodMs),
    latest: (_, until) => latest(until),
  }
}

/** Limits a recurrence to the times from `from` to `to`, inclusive. */
export function between(recurrence: Recurrence, from: number, to: number): Recurrence {
  return {
    next(after) {
      const time = recurrence.next(Math.max(after, from - 1))
      return time !== null && time <= to ? time : null
    },
    latest: (known, until) => recurrence.latest(known, Math.max(known, Math.min(until, to))),
  }
}

/** The first occurrences from one instant to another, both included. */
export function occurrences(recurrence: Recurrence, from: number, to: number, countMax = Infinity): number[] {
  const times: number[] = []
  for (let time = recurrence.next(from - 1); time !== null && time <= to; time = recurrence.next(time)) {
    times.push(time)
    if (times.length >= countMax) break
  }
  return times
}

/** The last occurrences from `first` to `until`, found without walking through all before them. */
export function lastOccurrences(recurrence: Recurrence, first: number, until: number, count: number): number[] {
  const earliest = occurrences(recurrence, first, until, count + 1)
  if (earliest.length <= count) return earliest
  const last = recurrence.latest(first, until)
  for (let spanMs = earliest.at(-1)! - first; ; spanMs *= 2) {
    const times = occurrences(recurrence, Math.max(first, last - spanMs), last)
    if (times.length >= count) return times.slice(times.length - count)
  }
}
