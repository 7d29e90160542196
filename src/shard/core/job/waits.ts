// The `waiting_for` of a job that is being read, except for a wait for its key.

import { calendarNameOf } from '../../../model/calendar'
import type { CalendarWait, PauseWait, WaitingFor } from '../../../model/job-view'
import { startOf } from '../../../model/run-starts'
import { timezoneOf } from '../../../model/schedule'
import { type Context, pauseScopeOf } from './context'
import { waitOfCall } from './gates/dependencies'
import { isFirstTry, type Job, type Run, typeOfRun } from './job'
import { circumstancesOf } from './outlook'

/** What a gate says comes first. The other waits are of runs that no gate holds. */
export function waitOf(job: Job, context: Context): WaitingFor | null {
  const ofGates = job.runs.flatMap(({ state }) => (state.is === 'held' && state.by.explain?.()) || [])
  const ofOthers = job.runs
    .filter(({ state }) => state.is === 'due')
    .flatMap((run) => (run.dueAt <= context.now ? pauseWaitOf : calendarWaitInSpread)(job, run, context) ?? [])
  return waitOfCall(job) ?? ofGates[0] ?? ofOthers[0] ?? null
}

function pauseWaitOf(job: Job, run: Run, context: Context): PauseWait | null {
  const scope = pauseScopeOf(typeOfRun(job, run), context)
  return scope && { reason: 'pause', scope }
}

/** The calendar's gate looks at a run only once its spread is over. To a user, the run has waited since its time. */
function calendarWaitInSpread(job: Job, run: Run, context: Context): CalendarWait | null {
  const { scheduledTime, dueAt } = run
  if (scheduledTime > context.now || !isFirstTry(run)) return null
  const circumstances = circumstancesOf(job, run, context)
  if (circumstances.calendar === null) return null
  const start = startOf(job, { scheduledTime, dueAt, expiresAt: null, isFirstTry: true }, circumstances)
  const isOpen = circumstances.calendar?.hoursIn(timezoneOf(job.definition)).isOpen(context.now)
  if (typeof start === 'string' || (isOpen && start === dueAt)) return null
  return {
    reason: 'calendar',
    calendar: calendarNameOf(job.definition.calendar),
    until: start === null ? null : new Date(start).toISOString(),
  }
}
