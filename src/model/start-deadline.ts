// An execution can wait for a worker until it is too late to start it.
import type { CalendarsByName } from './calendars'
import type { Execution } from './events'

/** How a worker gives back an attempt, to be run again at once and at no cost to its attempts. */
export const HANDED_BACK = { event: 'attempt.snoozed', delay_ms: 0, handed_back: true } as const

/**
 * How a worker gives back an execution that it may not start. The delay keeps a worker whose clock is ahead from being
 * sent the same run over and over.
 */
export const HANDED_BACK_LATE = { ...HANDED_BACK, delay_ms: 1000 } as const

/** The last time at which the execution's handler may start. */
export function startDeadlineOf({ expires_at = Infinity, closes_at = Infinity }: Execution): number {
  return Math.min(expires_at, closes_at - 1)
}

/** A named calendar is looked at too, since an edit after the dispatch may have closed it sooner. */
export function hasCalendarClosed(execution: Execution, calendars: CalendarsByName, now: number): boolean {
  const { closes_at, calendar, timezone } = execution
  if (closes_at === undefined) return false
  if (now >= closes_at) return true
  return calendar !== undefined && !calendars.get(calendar)?.hoursIn(timezone!).isOpen(now)
}
