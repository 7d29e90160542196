import type { CalendarsByName } from '../../../model/calendars'
import { recurs } from '../../../model/definition'
import { laneName } from '../../../model/target'
import { DAY_MS, HOUR_MS } from '../../../model/time/duration'
import { justAfter, type Wakeup } from './gates/gate'
import { GATES } from './gates/gates'
import { type Job, nextRunOf, tokenOf } from './job'

/** If a clock stays ahead for longer than this, the occurrences that it skipped are not brought back. */
const REWIND_WINDOW_MS = 30 * DAY_MS

/** The job's timers: those of its gates, its schedule and its retention. */
export function wakeupsOf(job: Job, calendars: CalendarsByName): Wakeup[] {
  const { definition, ending, skippedSpans } = job
  const wakeups: Wakeup[] = []
  for (const gate of GATES) {
    const wakeup = gate.wakeup?.(job, calendars)
    if (wakeup) wakeups.push(wakeup)
  }
  if (ending) wakeups.push({ lane: 'expire', at: ending.expiresAt, againMs: 0 })

  const next = nextRunOf(job)
  if (next?.state.is === 'held' && recurs(definition) && !job.isPaused) {
    wakeups.push({ lane: `plan ${laneName(definition.type, definition.target)}`, at: next.dueAt, againMs: 0 })
  }

  // This one has nothing to do at its own time. It is made due early, if the clock goes back.
  let rewindUntil = skippedSpans.length > 0 ? skippedSpans.at(-1)!.until + REWIND_WINDOW_MS : 0
  for (const run of job.runs) {
    if (run.retriedAt !== null && tokenOf(run) === null) rewindUntil = Math.max(rewindUntil, run.dueAt)
  }
  if (rewindUntil > 0) wakeups.push({ lane: 'rewind', at: justAfter(rewindUntil, HOUR_MS), againMs: null })
  return wakeups
}
