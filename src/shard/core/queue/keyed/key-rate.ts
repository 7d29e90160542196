import type { Rate } from '../../../../model/time/rate'
import { TIME_MAX } from '../../../../model/time/time'
import type { KeyRecord } from './state'

// A key's rate is a limit on starts, but a shard decides only when to dispatch. Spacing the dispatches would not be
// exact: ten executions that wait on their topic for a busy worker can all start together.
//
// So an attempt counts from its dispatch until one period after the shard first hears of it. Its real start lies
// between those two moments, whatever the worker does, so no period can have more starts than the rate allows.
// Dispatches are spaced as well, so that `600/m` does not come as 600 at once.

/** Dispatches may be this far ahead of their even spacing, so that one commit can carry several. */
const SPACING_TOLERANCE_MS = 100
/** Starts within this share of the period are stored together, which bounds a key's record. */
const MERGED_SHARE = 1 / 32

type RateState = Pick<KeyRecord, 'lastDispatchAt' | 'recentStarts'>

/** When the next run may be dispatched. `unheardCount` attempts are in flight with no report yet. */
export function nextDispatchAt({ lastDispatchAt, recentStarts }: RateState, rate: Rate, unheardCount: number): number {
  if (unheardCount >= rate.count) return TIME_MAX
  const spacedAt = Math.ceil(lastDispatchAt + rate.intervalMs - SPACING_TOLERANCE_MS)
  let count = unheardCount
  for (let index = recentStarts.length - 1; index >= 0; index--) {
    const starts = recentStarts[index]!
    count += starts.count
    if (count >= rate.count) return Math.max(spacedAt, starts.lastAt + rate.periodMs + 1)
  }
  return spacedAt
}

export function countDispatch(state: RateState, rate: Rate, now: number): void {
  state.lastDispatchAt = Math.max(state.lastDispatchAt + rate.intervalMs, now)
}

export function countStart({ recentStarts }: RateState, rate: Rate, now: number): void {
  const latest = recentStarts.at(-1)
  if (latest && now - latest.firstAt < rate.periodMs * MERGED_SHARE) {
    latest.lastAt = now
    latest.count++
  } else recentStarts.push({ firstAt: now, lastAt: now, count: 1 })
}

/** Drops the starts that no longer count. If the clock has gone back, the rest count as if they were now. */
export function forgetOldStarts(state: RateState, rate: Rate | null, now: number): void {
  state.lastDispatchAt = Math.min(state.lastDispatchAt, now + SPACING_TOLERANCE_MS)
  state.recentStarts = rate ? state.recentStarts.filter(({ lastAt }) => lastAt + rate.periodMs >= now) : []
  for (const starts of state.recentStarts) {
    starts.firstAt = Math.min(starts.firstAt, now)
    starts.lastAt = Math.min(starts.lastAt, now)
  }
}

/** From then on the rate needs no memory of the key. */
export function rateForgottenAt({ lastDispatchAt, recentStarts }: RateState, rate: Rate): number {
  return Math.ceil(Math.max(lastDispatchAt + rate.intervalMs, (recentStarts.at(-1)?.lastAt ?? 0) + rate.periodMs + 1))
}
