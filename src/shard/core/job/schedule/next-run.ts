// How a job's schedule moves from one occurrence to the next.

import { recurs } from '../../../../model/definition'
import { fireTimeOf, recurrenceOf } from '../../../../model/schedule'
import type { EndedAttempt } from '../attempts/history'
import type { Context } from '../context'
import { endRun, finishIfIdle, reopenIfCancelled } from '../end-run'
import { emit } from '../events'
import { dropRun, type Job, newRun, nextRunOf, putRun, type Run, type RunEnding, runsLeft } from '../job'
import { openRun } from '../terms'
import { firstToRun, isMissed, markUsedUpTo, skipOccurrence } from './misfires'
import { usedTimes } from './starts'

/** Makes `wantedTime` the job's next run, or what its misfire policy puts in its place. Null ends the schedule. */
export function planNextRun(job: Job, wantedTime: number | null, context: Context): void {
  if (wantedTime === null || (recurs(job.definition) && runsLeft(job) <= 0)) return endSchedule(job, context)
  // The run is there while earlier occurrences are skipped, so that the job does not seem to have finished.
  let next = nextRunOf(job) ?? putRun(job, newRun('next', wantedTime), 'next')
  const recurrence = job.isPaused ? null : recurrenceOf(job)
  const time = recurrence ? firstToRun(job, recurrence, wantedTime, context) : wantedTime
  if (time === null || (recurrence && runsLeft(job) <= 0)) return endSchedule(job, context)

  if (next.scheduledTime !== time) {
    dropRun(job, next)
    next = putRun(job, { ...newRun('next', time), saved: next.saved }, 'next')
  }
  next.dueAt = fireTimeOf(job, time)
  reopenIfCancelled(job, time, context)
}

/** Publishes `job.exhausted`, so that a recurring job never stops silently. */
function endSchedule(job: Job, context: Context): void {
  if (nextRunOf(job)) job.runs.pop()
  finishIfIdle(job, context)
  const code = runsLeft(job) <= 0 ? 'max_runs' : job.definition.endAt === null ? 'last_occurrence' : 'end_at'
  emit('job.exhausted', job, { code }, context)
}

/** Counts from the scheduled instant and never from now, so a late shard shifts nothing. */
export function planAfter(job: Job, scheduledTime: number, context: Context): void {
  planNextRun(job, recurrenceOf(job)!.next(scheduledTime), context)
}

/** Lets the job's next run begin, as one of its `max_runs`. */
export function admitNext(job: Job, next: Run, stage: 'open' | 'pending'): void {
  if (stage === 'open') openRun(job, next)
  else putRun(job, next, 'pending')
  next.isCounted = true
  job.runCount++
  markUsedUpTo(job, next.scheduledTime)
}

/** Ends a run as a gate says. An occurrence that is skipped after it has begun gives its share of `max_runs` back. */
export function endByVerdict(job: Job, run: Run, ending: RunEnding, context: Context, ended?: EndedAttempt): void {
  if (ending.outcome === 'skipped' && run.isCounted && recurs(job.definition)) {
    job.runCount--
    const hasEndedSchedule = !nextRunOf(job) && !job.isScheduleCancelled && runsLeft(job) > 0
    const time = hasEndedSchedule
      ? recurrenceOf(job)!.next(Math.max(context.now, ...usedTimes(job, context.now)))
      : null
    if (time !== null) planNextRun(job, time, context)
  }
  endRun(job, run, ending, context, ended)
}

export function openNextAndPlan(job: Job, next: Run, context: Context): void {
  admitNext(job, next, 'open')
  if (recurs(job.definition)) planAfter(job, next.scheduledTime, context)
}

export function skipNextAndPlan(job: Job, { scheduledTime }: Run, ending: RunEnding, context: Context): void {
  const following = recurrenceOf(job)!.next(scheduledTime)
  skipOccurrence(job, scheduledTime, { ...ending, nextRunAt: following }, context)
  planNextRun(job, following, context)
}

/** Returns whether the job's next run was missed, and has been replaced. */
export function applyMisfirePolicy(job: Job, { scheduledTime, dueAt }: Run, context: Context): boolean {
  if (job.isPaused || dueAt > context.commandsUpTo || !isMissed(job, dueAt, context)) return false
  planNextRun(job, scheduledTime, context)
  return nextRunOf(job)?.scheduledTime !== scheduledTime
}
