// When a job must be looked at although no input comes. persist/ keeps a chore for each of its wakeups.

import { calendarNameOf } from '../../../model/calendar'
import type { CalendarsByName } from '../../../model/calendars'
import { recurs } from '../../../model/definition'
import { laneName } from '../../../model/target'
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../../model/time/duration'
import { calendarLaneOf } from './gates/calendar'
import { deadlineOf, START_REPORT_GRACE_MS } from './gates/expiry'
import type { ChoreLane } from './inputs'
import { heldUntil, type Job, nextRunOf, tokenOf } from './job'
import { MISSING_WAIT_MS } from './links/outcomes'

export interface Wakeup {
  lane: ChoreLane
  at: number
  /** If that time has passed and the job still wants the wakeup, it comes again after this long. Null for never. */
  againMs: number | null
}

const ASK_AGAIN_MS = 5 * SECOND_MS
/** If a clock stays ahead for longer than this, the occurrences that it skipped are not brought back. */
const REWIND_WINDOW_MS = 30 * DAY_MS

export function wakeupsOf(job: Job, calendars: CalendarsByName): Wakeup[] {
  const { definition, ending, dependencies, skippedSpans } = job
  const wakeups: Wakeup[] = []
  if (ending) wakeups.push({ lane: 'expire', at: ending.expiresAt, againMs: 0 })

  const next = nextRunOf(job)
  if (next?.state.is === 'held' && recurs(definition) && !job.isPaused) {
    wakeups.push({ lane: `plan ${laneName(definition.type, definition.target)}`, at: next.dueAt, againMs: 0 })
  }
  if (dependencies?.after.some(({ state }) => state === 'missing')) {
    wakeups.push({
      lane: 'missing',
      at: justAfter(dependencies.since + MISSING_WAIT_MS, SECOND_MS),
      againMs: ASK_AGAIN_MS,
    })
  }

  let [deadline, opening] = [Infinity, 0]
  let rewindUntil = skippedSpans.length > 0 ? skippedSpans.at(-1)!.until + REWIND_WINDOW_MS : 0
  for (const run of job.runs) {
    if (run.state.is !== 'running') deadline = Math.min(deadline, deadlineOf(job, run) ?? Infinity)
    if (run.retriedAt !== null && tokenOf(run) === null) rewindUntil = Math.max(rewindUntil, run.dueAt)
    opening = Math.max(opening, heldUntil(run) ?? 0)
  }
  if (deadline < Infinity) {
    wakeups.push({ lane: 'deadline', at: justAfter(deadline, SECOND_MS), againMs: START_REPORT_GRACE_MS })
  }
  // These two have nothing to do at their own times. They are made due early, when a clock goes back or a calendar changes.
  if (rewindUntil > 0) wakeups.push({ lane: 'rewind', at: justAfter(rewindUntil, HOUR_MS), againMs: null })
  if (opening > 0) {
    const lane = calendarLaneOf(calendars, calendarNameOf(definition.calendar))
    wakeups.push({ lane, at: justAfter(opening, HOUR_MS), againMs: null })
  }
  return wakeups
}

/** Rounded up, so that many jobs share one chore. */
function justAfter(time: number, unitMs: number): number {
  return Math.ceil((time + 1) / unitMs) * unitMs
}
