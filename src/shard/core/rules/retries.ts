// Reopening a run that has ended: one by the op `retry`, or many by a redrive. An attempt's own retry is in runs.ts.
import type { Command } from '../../../model/command'
import { recurs } from '../../../model/definition'
import { runKey } from '../../../model/events'
import { LIMITS } from '../../../model/limits'
import { Rejection } from '../../../model/rejection'
import { expiryOf } from '../../../model/schedule'
import { judgeWait, outcomesOf } from '../links'
import type { ReadSet } from '../read-set'
import type { Attempt, DueRow, FailedRun, Job } from '../state'
import type { Step } from '../step'
import type { RedriveTask } from '../tasks'
import { retryWait } from './dependencies'
import { hasExpired, hasUnendedRun, refuseExpiredRun, rowCalendarOf } from './job-times'
import { addRun, firstRowOf, hasRoom, planNextRun } from './occurrences'
import type { OpRule } from './op-rule'
import { isOrdered } from './paced-runs'
import type { Rule } from './rule'
import { moveRun, reopen, withCommandTrace } from './runs'

/** Gives a failed or cancelled run fresh attempts. */
export const RETRY_OP: OpRule = {
  acceptsFinished: () => true,
  reads: addFailedRunReads,
  apply(step, job, { scheduledTime, changes }) {
    const conflict = (cause: string): Rejection => new Rejection('conflict', cause)
    const time = scheduledTime ?? latestToRetry(step, job)
    if (time === undefined) {
      const skipCode = job.ending?.status === 'CANCELLED' && job.endedRuns.at(-1)?.code
      throw conflict(
        `the job has no run that failed or was cancelled${skipCode ? `; its last was skipped (${skipCode}), so schedule it anew` : ''}`,
      )
    }
    const failed = step.workingSet.failedRun(job.id, time)
    const cancelled = job.endedRuns.findLast((run) => run.scheduledTime === time && run.wasCancelled)
    if (hasUnendedRun(job, time) || !(failed ?? cancelled)) {
      throw conflict(`the run ${runKey(job.id, time)} has not failed or been cancelled`)
    }
    if (recurs(job.definition) && job.next && time > job.next.scheduledTime) {
      throw conflict("that run is later than the next of the job's schedule, which may come to it by itself")
    }
    refuseExpiredRun(step, job, time)
    if (!failed && job.wait && (judgeWait(job) !== 'ready' || (job.ending && cancelled!.attempts === 0))) {
      retryWait(step, job, time)
      return { event: 'job.updated', job, scheduledTime: time }
    }
    if (!hasRoomToReopen(step, job)) throw conflict(`the job has ${job.runs.length} open runs, and no room for another`)
    const last = failed?.row ?? { ...firstRowOf(job, time, step.workingSet.content(job)), attempt: cancelled!.attempts }
    reopenRun(step, job, withCommandTrace(last, changes.trace), step.now, failed)
    return { event: 'job.updated', job, scheduledTime: time }
  },
}

/** Drops a failed run from the list of those that can be retried. The job's status and history stay as they are. */
export const DISMISS_OP: OpRule = {
  acceptsFinished: () => true,
  reads: addFailedRunReads,
  apply(step, job, { scheduledTime }) {
    const hasFailed = (time: number): boolean => step.workingSet.failedRun(job.id, time) !== null
    const time = timesThatMayHaveFailed(job, scheduledTime).findLast(hasFailed)
    if (time === undefined) {
      const subject = scheduledTime === undefined ? 'the job has no' : `${runKey(job.id, scheduledTime)} is not a`
      throw new Rejection('conflict', `${subject} failed run`)
    }
    step.workingSet.saveFailedRun(job.id, time, null)
    return { event: 'job.updated', job, scheduledTime: time }
  },
}

/** The time that the command names, or else those of the runs that the job remembers. The last to end comes last. */
function timesThatMayHaveFailed({ endedRuns, lastFailure }: Job, given: number | undefined): number[] {
  if (given !== undefined) return [given]
  return [...(lastFailure ? [lastFailure] : []), ...endedRuns].map(({ scheduledTime }) => scheduledTime)
}

function addFailedRunReads(reads: ReadSet, job: Job, { scheduledTime }: Command): void {
  for (const time of timesThatMayHaveFailed(job, scheduledTime)) reads.addFailedRun(job.id, job, time)
}

/** A cancel also ends the run that was to come next. That run is seldom the one that is meant, so it is chosen last. */
function latestToRetry(step: Step, { id, endedRuns, lastFailure }: Job): number | undefined {
  const hasFailed = (time: number): boolean => step.workingSet.failedRun(id, time) !== null
  const tried = endedRuns.findLast((run) => hasFailed(run.scheduledTime) || (run.wasCancelled && run.attempts > 0))
  const longAgo = lastFailure && hasFailed(lastFailure.scheduledTime) ? lastFailure : undefined
  return (tried ?? longAgo ?? endedRuns.findLast(({ wasCancelled }) => wasCancelled))?.scheduledTime
}

export const REDRIVE_RULE: Rule<RedriveTask> = {
  reads(reads, job, { jobId, scheduledTime }) {
    reads.addFailedRun(jobId, job, scheduledTime)
    if (job) reads.addContent(job)
  },
  apply(step, job, { jobId, scheduledTime, fireAt, skipsSuperseded, progress }) {
    // A failed run that has outlived its job can never be retried.
    if (!job) return step.workingSet.saveFailedRun(jobId, scheduledTime, null)
    const failed = step.workingSet.failedRun(job.id, scheduledTime)
    if (!failed || failed.sequence > progress.sequence || hasUnendedRun(job, scheduledTime)) return
    if (hasExpired(step, job, scheduledTime) || (skipsSuperseded && isSuperseded(job, failed))) return
    if (!hasRoomToReopen(step, job)) {
      progress.hasLeftovers = true
      return
    }
    // A run that waits for its share of a spread counts as open, so it would block runs that may not overlap it.
    const wantedAt = job.definition.overlap === null ? Math.max(fireAt, step.now) : step.now
    reopenRun(step, job, failed.row, wantedAt, failed)
    progress.retried++
  },
}

/** Whether nobody wants the run any more: its one-off job has succeeded since, or its job has been cancelled. */
export function isSuperseded({ definition, ending, isStopped, history }: Job, { failedAt }: FailedRun): boolean {
  if (isStopped || ending?.status === 'CANCELLED') return true
  const isLaterSuccess = ({ outcome, finishedAt }: Attempt): boolean => outcome === 'succeeded' && finishedAt > failedAt
  return !recurs(definition) && (ending?.status === 'SUCCEEDED' || history.some(isLaterSuccess))
}

/** An ordered key lets no runs overlap anyway. And if it is strict, the job's open runs wait for the failed one. */
function hasRoomToReopen({ core }: Step, job: Job): boolean {
  return hasRoom(job) || (job.runs.length < LIMITS.openRuns && isOrdered(core, job.definition.type, job.id))
}

/** `last` is the row of the run's last attempt, so a failed run keeps the payload that it had, unless it was debounced. */
function reopenRun(step: Step, job: Job, last: DueRow, fireAt: number, failed: FailedRun | null): void {
  const { scheduledTime: time, attempt: attempts } = last
  const row = {
    ...last,
    attempt: attempts + 1,
    maxAttempts: attempts + job.definition.maxAttempts,
    recurs: false,
    isOnlyRun: false,
    expiresAt: expiryOf(job.definition, time),
    calendar: rowCalendarOf(job, false),
    // While something that the job waited for is running again, the run keeps the outcomes that it had.
    outcomes: judgeWait(job) === 'waiting' ? last.outcomes : outcomesOf(job),
    // An older payload must not undo what a later run of a debounced job has done.
    ...(job.debouncedSince !== null && { content: step.workingSet.content(job), target: job.definition.target }),
  }
  if (failed) step.workingSet.saveFailedRun(job.id, time, null)
  addRun(step, job, time, fireAt, row, job.debouncedSince === null ? failed?.lane : undefined, failed?.sequence)
  const run = job.runs.at(-1)!
  if (job.isPaused) moveRun(step, job, run, fireAt)
  // The row of a one-off job's next run may say that it is the only run, which is no longer true.
  if (job.next?.position && !recurs(job.definition)) {
    planNextRun(step, job, job.next.scheduledTime, step.workingSet.content(job))
  }
  const dueAt = job.isPaused ? undefined : step.workingSet.dueAtOf(run.position)
  reopen(step, job, time, { attempt: row.attempt, next_run_at: dueAt })
}
