import type { Command } from '../../../model/command'
import { recurs } from '../../../model/definition'
import { runKey } from '../../../model/events'
import { LIMITS } from '../../../model/limits'
import { invalidField, Rejection } from '../../../model/rejection'
import { occurrences } from '../../../model/time/recurrence'
import type { DueRow, FailedRun, Job } from '../state'
import type { Step } from '../step'
import type { RedriveTask } from '../tasks'
import { fireTimeOf, hasUnendedRun, recurrenceOf, unboundedRecurrenceOf } from './job-times'
import { skipOccurrences, recordBackfill } from './misfires'
import { addRun, hasRoom, openNext, planNextRun, firstRowOf, overlapActionFor } from './occurrences'
import { cancelRun, fireAtOf, moveRun, reopen, withCommandTrace } from './runs'

// What operators do to one job. Each function checks all that can refuse it before it changes anything.

const conflict = (cause: string): Rejection => new Rejection('conflict', cause)

/** Holds all that has not been dispatched. */
export function pause(step: Step, job: Job): void {
  job.isPaused = true
  for (const run of job.runs) if (!step.isDispatched(run.position)) moveRun(step, job, run, fireAtOf(run))
  if (job.next) planNextRun(step, job, job.next.scheduledTime, step.workingSet.content(job))
}

/** Pauses a job for which the rules have thrown. It must not work out any schedule, which may be what throws. */
export function setAside(step: Step, job: Job, error: string): void {
  if (job.isPaused || job.ending) return
  if (job.next?.position && step.isDispatched(job.next.position)) {
    const { scheduledTime, position } = job.next
    openNext(step, job, scheduledTime, position)
    // Resuming the job skips this stand-in for its next occurrence, and goes on from the real one.
    if (recurs(job.definition)) job.next = { scheduledTime: scheduledTime + 1, position: null }
  }
  pause(step, job)
  job.version++
  step.workingSet.save(job)
  step.emit('job.paused', job, { code: 'internal_error', error })
  step.core.quarantine.notePaused({ jobId: job.id, type: job.definition.type, error })
}

/** A recurring job skips what came due meanwhile. Anything else that is overdue runs now. */
export function resume(step: Step, job: Job): void {
  job.isPaused = false
  for (const run of job.runs) if (run.heldFireAt !== null) moveRun(step, job, run, run.heldFireAt)
  if (!job.next) return
  const { scheduledTime } = job.next
  if (recurs(job.definition) && fireTimeOf(job, scheduledTime) <= step.commandsUpTo) {
    skipHeld(step, job, scheduledTime, step.commandsUpTo)
  } else planNextRun(step, job, scheduledTime, step.workingSet.content(job))
}

function skipHeld(step: Step, job: Job, first: number, until: number): void {
  const following = recurrenceOf(job)!.next(until)
  const error = 'this run and all others until now came due while the job was paused'
  skipOccurrences(step, job, first, following ?? until, { next_run_at: following ?? undefined, code: 'paused', error })
  planNextRun(step, job, following, step.workingSet.content(job))
}

/** Runs the job now, even if it is paused: a recurring job once more, and a one-off job in place of later. */
export function trigger(step: Step, job: Job, { changes: { trace } }: Command): number {
  const recurrence = unboundedRecurrenceOf(job)
  const [run] = job.runs
  if (!recurrence && run) {
    if (step.isDispatched(run.position)) throw conflict('the job has been dispatched already')
    // No run is dispatched before its own time, so one that was retried ahead of that is replaced by a new run below.
    if (run.scheduledTime <= step.now) {
      moveRun(step, job, run, step.now, { isHeld: false, trace })
      return run.scheduledTime
    }
  }
  const action = overlapActionFor(job)
  if (action === 'skip') {
    throw conflict(
      `the job has ${job.runs.length + job.waiting.length} runs that have not ended, and may not overlap them`,
    )
  }
  if (!recurrence) job.next = null

  const isTaken = (time: number): boolean =>
    hasUnendedRun(job, time) ||
    recurrence?.next(time - 1) === time ||
    job.endedRuns.some((run) => run.scheduledTime === time)
  let time = step.now
  while (isTaken(time)) time++
  const replaced = action === 'replace' || !recurrence ? [...job.runs] : []
  if (action === 'wait') job.waiting.push(time)
  else addRun(step, job, time, time, withCommandTrace(firstRowOf(job, time, step.workingSet.content(job)), trace))
  for (const run of replaced) cancelRun(step, job, run)
  return time
}

/** Has the past occurrences in a range run in order, and returns how many they are. */
export function backfill(step: Step, job: Job, { from, to }: NonNullable<Command['range']>): number {
  const recurrence = unboundedRecurrenceOf(job)
  if (!recurrence) throw conflict('only a recurring job can be backfilled')
  if (from > step.now) throw invalidField('from', 'is in the future')
  // What the job has yet to come to by itself is left to it.
  const until = Math.min(to, step.now, job.next && !job.isPaused ? job.next.scheduledTime - 1 : Infinity)
  const found = occurrences(recurrence, from, until, LIMITS.waitingRuns + 1)
  const times = found.filter((time) => !hasUnendedRun({ ...job, next: null }, time))
  if (found.length > LIMITS.waitingRuns || job.waiting.length + times.length > LIMITS.waitingRuns) {
    throw invalidField(
      'to',
      `would have more than ${LIMITS.waitingRuns} runs wait: backfill a shorter range`,
      'too_large',
    )
  }
  if (times.length === 0) return 0
  job.waiting.push(...times)
  job.ending = null
  // Or else a paused job would come to these times again when it is resumed.
  if (job.next && job.next.scheduledTime <= until) skipHeld(step, job, job.next.scheduledTime, step.now)
  recordBackfill(job, times[0]!, times.at(-1)!)
  for (const time of times.filter((time) => time >= job.earliestTime)) {
    step.workingSet.saveFailedRun(job.id, time, null)
    reopen(step, job, time)
  }
  job.earliestTime = Math.min(job.earliestTime, times[0]!)
  return times.length
}

/** Gives a failed or cancelled run fresh attempts, and returns its time. */
export function retry(step: Step, job: Job, { scheduledTime, changes }: Command): number {
  const time = scheduledTime ?? latestToRetry(step, job)
  if (time === undefined) throw conflict('the job has no run that failed or was cancelled')
  const failed = step.workingSet.failedRun(job.id, time)
  const cancelled = job.endedRuns.findLast((run) => run.scheduledTime === time && run.wasCancelled)
  if (hasUnendedRun(job, time) || !(failed ?? cancelled)) {
    throw conflict(`the run ${runKey(job.id, time)} has not failed or been cancelled`)
  }
  if (recurs(job.definition) && job.next && time > job.next.scheduledTime) {
    throw conflict("that run is later than the next of the job's schedule, which may come to it by itself")
  }
  if (!hasRoom(job)) throw conflict(`the job has ${job.runs.length} open runs, and no room for another`)
  const last = failed?.row ?? { ...firstRowOf(job, time, step.workingSet.content(job)), attempt: cancelled!.attempts }
  reopenRun(step, job, withCommandTrace(last, changes.trace), step.now, failed)
  return time
}

/** A cancel also ends the run that was to come next, which is seldom the one that is meant. */
function latestToRetry(step: Step, { id, endedRuns, lastFailure }: Job): number | undefined {
  const hasFailed = (time: number): boolean => step.workingSet.failedRun(id, time) !== null
  const tried = endedRuns.findLast((run) => hasFailed(run.scheduledTime) || (run.wasCancelled && run.attempts > 0))
  const longAgo = lastFailure && hasFailed(lastFailure.scheduledTime) ? lastFailure : undefined
  return (tried ?? longAgo ?? endedRuns.findLast(({ wasCancelled }) => wasCancelled))?.scheduledTime
}

export function redrive(step: Step, job: Job | null, { jobId, scheduledTime, fireAt, progress }: RedriveTask): void {
  // A failed run that has outlived its job can never be retried.
  if (!job) return step.workingSet.saveFailedRun(jobId, scheduledTime, null)
  const failed = step.workingSet.failedRun(job.id, scheduledTime)
  if (!failed || failed.sequence > progress.sequence || hasUnendedRun(job, scheduledTime)) return
  if (!hasRoom(job)) return void (progress.hasLeftovers = true)
  // A run that waits out a spread is open, and would be in the way of any that may not overlap it.
  const wantedAt = job.definition.overlap === null ? Math.max(fireAt, step.now) : step.now
  reopenRun(step, job, failed.row, wantedAt, failed)
  progress.retried++
}

/** `former` is the row of its last attempt, so a failed run keeps the payload that it had. */
function reopenRun(step: Step, job: Job, former: DueRow, fireAt: number, failed: FailedRun | null): void {
  const { scheduledTime: time, attempt: attempts } = former
  const row = { ...former, attempt: attempts + 1, maxAttempts: attempts + job.definition.maxAttempts, recurs: false }
  if (failed) step.workingSet.saveFailedRun(job.id, time, null)
  addRun(step, job, time, fireAt, row, failed?.lane)
  const run = job.runs.at(-1)!
  if (job.isPaused) moveRun(step, job, run, fireAt)
  reopen(step, job, time, { attempt: row.attempt, next_run_at: job.isPaused ? undefined : run.position.fireAt })
}
