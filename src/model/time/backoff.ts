import { HOUR_MS, SECOND_MS } from './duration'

export interface Backoff {
  initialMs: number
  factor: number
  maxMs: number
  /** The largest fraction of the wait that is taken off at random, from 0 to 1. */
  jitter: number
  /** If set, these are the waits, and the last one repeats. */
  delaysMs: number[] | null
}

export const DEFAULT_BACKOFF: Backoff = {
  initialMs: 5 * SECOND_MS,
  factor: 3,
  maxMs: HOUR_MS,
  jitter: 0.25,
  delaysMs: null,
}

export function backoffOfDelays(delaysMs: number[], jitter: number): Backoff {
  return { initialMs: delaysMs[0]!, factor: 1, maxMs: Math.max(...delaysMs), jitter, delaysMs }
}

/** The wait after a failed attempt (counted from 1). `chance` is a random number in [0, 1). */
export function backoffMs(
  { initialMs, factor, maxMs, jitter, delaysMs }: Backoff,
  attempt: number,
  chance: number,
): number {
  const grownMs = initialMs === 0 ? 0 : Math.min(maxMs, initialMs * factor ** (attempt - 1))
  const fullMs = delaysMs ? delaysMs[Math.min(attempt, delaysMs.length) - 1]! : grownMs
  return Math.round(fullMs * (1 - jitter * chance))
}
