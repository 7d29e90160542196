// How finished jobs and failed runs leave the store.

import { runKey } from '../../../model/events'
import type { Context } from './context'
import type { Job } from './job'

export function removeIfRetentionEnded(job: Job, { now }: Context): void {
  if (job.ending && job.ending.expiresAt <= now) job.isRemoved = true
}

/**
 * The retention may have been raised since the chore was made, or the run may have failed again. The run is then kept
 * until its new time, unless its job has been forgotten: without the job it cannot be retried.
 */
export function forgetFailedRun(job: Job | null, scheduledTime: number, context: Context): void {
  const { jobId, failedRuns, settings, now } = context
  const failed = failedRuns.get(jobId, scheduledTime)
  if (!failed) return
  const jobExpiresAt = job ? (job.ending?.expiresAt ?? Infinity) : 0
  const expiresAt = Math.min(failed.failedAt + settings.failedRetentionMs, jobExpiresAt)
  if (expiresAt <= now) failedRuns.drop(jobId, scheduledTime)
  else context.addChore('forget', expiresAt, runKey(jobId, scheduledTime))
}

/**
 * A deleted job can have millions of failed runs, so chores take them a few at a time. A new job may have the same id by
 * then. Its failed runs have later sequence numbers than the deletion, and stay.
 */
export function eraseFailedRuns(from: number, deletionSequence: number, context: Context): void {
  const { jobId, failedRuns } = context
  const { runs, restFrom } = failedRuns.scanned(jobId, from)
  for (const { sequence, scheduledTime } of runs) if (sequence < deletionSequence) failedRuns.drop(jobId, scheduledTime)
  if (restFrom !== undefined) context.addChore('erase', context.now, runKey(jobId, restFrom), deletionSequence)
}
