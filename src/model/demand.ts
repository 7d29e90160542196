// How many workers' slots a type could fill, which is what workers should be scaled by.
import type { TypeConfig } from './live-config'
import { MINUTE_MS } from './time/duration'
import { readRate } from './time/rate'

export const DEFAULT_DEMAND_WITHIN = '5m'

export interface Demand {
  /** Runs that lack only a worker. */
  due: number
  running: number
  /** Runs that come due within the span that was asked for. */
  coming: number
}

export interface DemandView extends Demand {
  total: number
  /** How long the oldest of `due` has waited. 0 if there is none. */
  oldest_due_ms: number
}

/** How many more runs a concurrency and a rate let start. Of a rate, one period counts, and no more than a minute. */
export function startsAllowed(
  concurrency: number,
  rate: { count: number; periodMs: number } | null,
  running: number,
): number {
  const byRate = rate ? Math.ceil(rate.count * Math.min(MINUTE_MS / rate.periodMs, 1)) : Infinity
  return Math.min(Math.max(concurrency - running, 0), byRate)
}

/** Leaves out the runs that the type's own settings hold back, since no worker would help those. */
export function withinLimits({ due, running, coming }: Demand, { isPaused, concurrency, rate }: TypeConfig): Demand {
  const room = isPaused ? 0 : startsAllowed(concurrency ?? Infinity, rate ? readRate('rate', rate) : null, running)
  return { due: Math.min(due, room), running, coming: Math.min(coming, Math.max(room - due, 0)) }
}
