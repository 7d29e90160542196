import { HOUR_MS, SECOND_MS } from './duration'

export interface Backoff {
  initialMs: number
  factor: number
  maxMs: number
  /** The largest fraction of the wait that is taken off at random, from 0 to 1. */
  jitter: number
}

export const DEFAULT_BACKOFF: Backoff = { initialMs: 5 * SECOND_MS, factor: 3, maxMs: HOUR_MS, jitter: 0.25 }

/** The wait after a failed attempt (counted from 1). `chance` is a random number in [0, 1). */
export function backoffMs({ initialMs, factor, maxMs, jitter }: Backoff, attempt: number, chance: number): number {
  const fullMs = initialMs === 0 ? 0 : Math.min(maxMs, initialMs * factor ** (attempt - 1))
  return Math.round(fullMs * (1 - jitter * chance))
}
