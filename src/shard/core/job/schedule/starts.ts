// Which run comes first when a job is created or edited.

import { isSameRepeat, recurs } from '../../../../model/definition'
import type { Definition } from '../../../../model/job-fields'
import { MISFIRE_AFTER_MS } from '../../../../model/live-config'
import { invalidField } from '../../../../model/rejection'
import { newJobCountsFrom, recurrenceOf, type TimedJob } from '../../../../model/schedule'
import { TIME_MAX } from '../../../../model/time/time'
import { plannedTimeAfterEdit } from '../../../../model/zone-change'
import type { Context } from '../context'
import { latestRunOf } from '../events'
import { type Job, nextRunOf, type Run } from '../job'

/** Both are null if the schedule has no more times. */
export interface Start {
  /** The schedule's first time. */
  firstTime: number | null
  /** The time of the first run. It is later than `firstTime` if the command was read long after it was sent. */
  scheduledTime: number | null
}

export function startOfNewJob(job: TimedJob, sentAt: number, now: number): Start {
  return refuseIfNever(startFrom(job, newJobCountsFrom(job.definition, sentAt), now), job.definition)
}

/**
 * | The edit                                 | The first run                                               |
 * | ---------------------------------------- | ----------------------------------------------------------- |
 * | keeps the time, and an occurrence is due | the occurrence after that one, which runs as it was         |
 * | keeps the time, and a run is planned     | that run                                                    |
 * | keeps the wall times, as in another zone | the planned run, at its wall time. See model/zone-change.ts |
 * | gives a one-off schedule                 | its time, counted from the command                          |
 * | gives a recurring schedule               | the first occurrence after the command and all earlier runs |
 */
export function startAfterEdit(
  job: Job,
  definition: Definition,
  keepsTime: boolean,
  sentAt: number,
  context: Context,
): Start {
  const edited = { id: job.id, createdAt: job.createdAt, definition }
  const dueTime = dueOccurrenceOf(job, context)?.scheduledTime
  const planned = nextRunOf(job) ?? (recurs(definition) ? undefined : job.runs[0])
  if (keepsTime && dueTime !== undefined) return startFrom(edited, dueTime, dueTime)
  if (keepsTime && planned) return { firstTime: planned.scheduledTime, scheduledTime: planned.scheduledTime }
  if (!recurs(definition)) return startOfNewJob(edited, sentAt, context.now)

  const { ending, definition: old } = job
  const hasRun = job.runCount > 0 || job.lastRun !== null || dueTime !== undefined || latestRunOf(job) !== undefined
  // A start of "now" has its run, as on a new job. But a running schedule that is only sent again must not bill twice.
  const isNewSchedule = ending !== null || !hasRun || !isSameRepeat(definition, old)
  const from = isNewSchedule ? newJobCountsFrom(definition, sentAt) : sentAt
  // A sender whose clock is behind must not bring back occurrences that have run.
  const usedUpTo = Math.max(dueTime ?? 0, ...usedTimes(job, context.now))
  const plannedTime = dueTime === undefined ? planned?.scheduledTime : recurrenceOf(job)!.next(dueTime)
  const kept = plannedTime && plannedTime > sentAt ? plannedTimeAfterEdit(job, definition, plannedTime, hasRun) : null
  const start = startFrom(edited, Math.max(kept === null ? from : kept - 1, usedUpTo), context.now)
  // Moving `end_at` to now lets a job's open runs end, and no more begin. A job that has never run would have no outcome.
  return hasRun && !ending && definition.endAt !== null ? start : refuseIfNever(start, definition)
}

/** A recurring job's next run, if that came due before the current command and only waits to be dispatched. */
export function dueOccurrenceOf(job: Job, { commandsUpTo }: Context): Run | undefined {
  const next = nextRunOf(job)
  return recurs(job.definition) && next?.state.is === 'due' && next.scheduledTime <= commandsUpTo ? next : undefined
}

/** A rewound job has runs in the future. It avoids those by itself, so they must not push its start forward. */
export function usedTimes({ runs, endedRuns, frontier }: Job, now: number): number[] {
  const used = [
    ...runs.filter(({ stage }) => stage !== 'next'),
    ...endedRuns.filter(({ wasCancelled }) => !wasCancelled),
  ]
  return used.map(({ scheduledTime }) => scheduledTime).filter((time) => frontier === null || time <= now)
}

/** If a command is read long after it was sent, its job starts with the latest occurrence since, not with them all. */
function startFrom(job: TimedJob, from: number, now: number): Start {
  const { runAt, delayMs, misfire } = job.definition
  const recurrence = recurrenceOf(job)
  // A job for now does not wait for a producer whose clock is ahead. One millisecond lets a follow-up avoid a used time.
  const firstTime = recurrence ? recurrence.next(from) : (runAt ?? (delayMs ? from + delayMs : Math.min(from, now + 1)))
  const isLongAgo = recurrence && firstTime !== null && misfire === null && firstTime < now - MISFIRE_AFTER_MS
  return { firstTime, scheduledTime: isLongAgo ? recurrence.latest(firstTime, now) : firstTime }
}

function refuseIfNever(start: Start, { cron, every, rrule, endAt }: Definition): Start {
  if (start.firstTime !== null && start.firstTime <= TIME_MAX) return start
  if (endAt !== null) throw invalidField('end_at', 'leaves the job no time at which to run')
  throw invalidField(
    cron !== null ? 'cron' : every ? 'every' : rrule ? 'rrule' : 'delay',
    'never comes due from now on',
  )
}
