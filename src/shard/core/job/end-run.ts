// Every run ends here, exactly once. No other rule writes an ended run, a failed run or a job's final status.
// The usual success of a job's only run skips the rules for speed, and core/attempts.ts gives it the same result.

import { recurs } from '../../../model/definition'
import { type Report, runKey } from '../../../model/events'
import { alertOnEnding } from './alerts/alerts'
import { type EndedAttempt, recordAttempt } from './attempts/history'
import type { Context } from './context'
import { abortAttempt, detailsOf, emit, type EventDetails } from './events'
import { attemptsGiven, dropRun, type EndedRun, type Job, pushRecent, type Run, type RunEnding, tokenOf } from './job'
import { DEPENDENCY_FAILED } from './links/outcomes'

const STATUSES = { succeeded: 'SUCCEEDED', failed: 'FAILED', cancelled: 'CANCELLED', skipped: 'CANCELLED' } as const

/** `ended` is the attempt that has just ended, if one has. An occurrence need not be among the job's runs. */
export function endRun(job: Job, run: Run, ending: RunEnding, context: Context, ended?: EndedAttempt): void {
  const { scheduledTime, place } = run
  const { outcome, code } = ending
  if (run.state.is === 'running') ended ??= recordAttempt(job, run, 'cancelled', null, context)
  const attempts = Math.max(attemptsGiven(run), ended?.details.attempt ?? 0)
  const details = ended?.details ?? detailsOf(job, run)
  details.code = code
  details.error ??= ending.error
  if (ending.nextRunAt !== undefined) details.next_run_at = ending.nextRunAt ?? undefined

  alertOnEnding(job, run, ending, ended?.report?.at, context)
  abortRemainingAttempts(job, run, ended?.report, context)
  dropRun(job, run)
  const wasCancelled = outcome === 'cancelled'
  pushRecent(job.endedRuns, { scheduledTime, attempts, wasCancelled, code, place: wasCancelled ? place : null })
  if (outcome === 'failed') keepFailedRun(job, run, (details.attempt = attempts), details, context)
  if (decidesStatus(job, run, ending)) job.lastRun = { scheduledTime, status: STATUSES[outcome] }
  if (outcome === 'skipped' && run.stage === 'next' && job.debouncedSince !== null) {
    for (const earlier of job.runs) earlier.isOutdated = true
  }
  if (job.dependencies) {
    job.dependencies.cancelledRunTime = code === DEPENDENCY_FAILED ? scheduledTime : null
    job.dependencies.cancelledAt = context.now
  }
  finishIfIdle(job, context)
  emit(`run.${outcome}`, job, details, context)
}

/** As a rule, the run that ends last decides. */
function decidesStatus({ definition, lastRun }: Job, run: Run, { outcome }: RunEnding): boolean {
  if (!recurs(definition)) return !(run.isOutdated && outcome === 'succeeded')
  // A recurring job's status passes over its skipped runs, and no earlier run hides the failure of a later one.
  return outcome !== 'skipped' && !(lastRun?.status === 'FAILED' && lastRun.scheduledTime > run.scheduledTime)
}

/** Gives the job its final status and starts its retention, if it has nothing left to run. */
export function finishIfIdle(job: Job, { now, settings }: Context): void {
  if (job.runs.length > 0) return
  // A job that a failure has cancelled is kept for as long as that failure can be retried.
  const retentionMs = job.dependencies?.cancelledRunTime == null ? settings.retentionMs : settings.failedRetentionMs
  job.ending = {
    status: job.isScheduleCancelled ? 'CANCELLED' : (job.lastRun?.status ?? 'CANCELLED'),
    expiresAt: Math.max(now + retentionMs, job.lastFailure?.expiresAt ?? 0),
  }
}

function keepFailedRun(
  job: Job,
  run: Run,
  attempts: number,
  { code = '', error = '' }: EventDetails,
  context: Context,
): void {
  const { scheduledTime, place, saved } = run
  const { now, settings } = context
  const sequence = context.nextSequence()
  const failed = { scheduledTime, attempts, terms: run.terms!, place, saved, failedAt: now, sequence, code, error }
  context.failedRuns.add(job.id, failed, tokenOf(run) ?? run.formerTokens.at(-1) ?? sequence)
  job.lastFailure = { scheduledTime, expiresAt: now + settings.failedRetentionMs }
  context.addChore('forget', job.lastFailure.expiresAt, runKey(job.id, scheduledTime))
}

/** A lost attempt was left to go on while its run was open, since its success would still have counted. */
function abortRemainingAttempts(job: Job, run: Run, report: Report | undefined, context: Context): void {
  const mayHaveLosses = run.losses > 0 || run.saved?.checkpoint
  for (const token of [tokenOf(run), ...(mayHaveLosses ? run.formerTokens : [])]) {
    if (token !== null && context.settings.idPrefix + token !== report?.token) abortAttempt(job, run, context, token)
  }
}

/** Takes an ended run's key into use again, which consumers must be told. */
export function announceReopening(job: Job, scheduledTime: number, context: Context, details?: EventDetails): void {
  job.endedRuns = job.endedRuns.filter((run) => run.scheduledTime !== scheduledTime)
  emit('run.reopened', job, { scheduled_time: scheduledTime, next_run_at: scheduledTime, ...details }, context)
}

export function reopenIfCancelled(job: Job, scheduledTime: number, context: Context): void {
  if (cancelledRunOf(job, scheduledTime)) announceReopening(job, scheduledTime, context)
}

export function cancelledRunOf({ endedRuns }: Job, scheduledTime: number): EndedRun | undefined {
  return endedRuns.findLast((run) => run.scheduledTime === scheduledTime && run.wasCancelled)
}
