// When a job that is being read will next start an attempt. The gates look at a run only once it is due, so this looks ahead.

import { findCalendar } from '../../../model/calendars'
import { recurs } from '../../../model/definition'
import type { NoStartCode } from '../../../model/job-view'
import { type Circumstances, type Start, startOf, startsFrom } from '../../../model/run-starts'
import { expiryOf, recurrenceOf } from '../../../model/schedule'
import type { Context } from './context'
import { overlapActionFor } from './gates/overlap'
import { heldUntil, isFirstTry, type Job, nextRunOf, type Run, runsOf, tokenOf, typeOfRun } from './job'

export interface Outlook {
  nextStartAt: number | null
  /** The first run that will not start. */
  passedOver: { scheduledTime: number; code: NoStartCode } | null
}

interface RunStart {
  scheduledTime: number
  start: Start | 'overlap'
}

export function outlookOf(job: Job, context: Context): Outlook {
  if (job.isPaused) return { nextStartAt: null, passedOver: null }
  const waiting = runsOf(job, 'open').filter((run) => tokenOf(run) === null && run.callbackTimeoutMs === null)
  const starts: RunStart[] = waiting.map((run) => startOfRun(job, run, context))
  starts.push(...startsOfSchedule(job, earliestOf(starts), context))
  const miss = starts.find(({ start }) => typeof start === 'string')
  return {
    nextStartAt: earliestOf(starts),
    passedOver: miss ? { scheduledTime: miss.scheduledTime, code: miss.start as NoStartCode } : null,
  }
}

/** The job's next run, and those that follow it up to the first that starts. */
function startsOfSchedule(job: Job, openRunStartsAt: number | null, context: Context): RunStart[] {
  const next = nextRunOf(job)
  if (!next || tokenOf(next) !== null) return []
  const first = startOfRun(job, next, context)
  if (!recurs(job.definition)) return [first]

  const action = overlapActionFor(job)
  if (openRunStartsAt !== null && next.dueAt < openRunStartsAt && (action === 'skip' || action === 'wait')) {
    if (typeof first.start === 'string') return [first]
    return action === 'skip' ? [{ ...first, start: 'overlap' }] : []
  }
  if (typeof first.start !== 'string') return [first]
  const following = recurrenceOf(job)!.next(next.scheduledTime)
  for (const later of startsFrom(job, following, circumstancesOf(job, next, context))) {
    if (typeof later.start === 'number') return [first, later]
  }
  return [first]
}

function startOfRun(job: Job, run: Run, context: Context): RunStart {
  const { scheduledTime, terms } = run
  const attempt = {
    scheduledTime,
    dueAt: heldUntil(run) ?? run.dueAt,
    expiresAt: terms ? terms.expiresAt : expiryOf(job.definition, scheduledTime),
    isFirstTry: isFirstTry(run),
  }
  return { scheduledTime, start: startOf(job, attempt, circumstancesOf(job, run, context)) }
}

export function circumstancesOf(job: Job, run: Run, context: Context): Circumstances {
  const { calendar: ref } = job.definition
  if (ref === null || run.isTriggered) return { calendar: null, now: context.now }
  const isOrdered = Boolean(context.orderOn(typeOfRun(job, run)))
  return { calendar: findCalendar(context.calendars, ref), now: context.now, isOrdered }
}

function earliestOf(starts: RunStart[]): number | null {
  const times = starts.flatMap(({ start }) => (typeof start === 'number' ? start : []))
  return times.length > 0 ? Math.min(...times) : null
}
