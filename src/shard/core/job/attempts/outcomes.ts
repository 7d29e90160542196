// What follows when an attempt ends: the end of its run, or another attempt.

import type { Report } from '../../../../model/events'
import { LIMITS } from '../../../../model/limits'
import { type Backoff, backoffMs, DEFAULT_BACKOFF } from '../../../../model/time/backoff'
import { formatDuration } from '../../../../model/time/duration'
import { TIME_MAX } from '../../../../model/time/time'
import type { Context } from '../context'
import { endRun } from '../end-run'
import { abortAttempt, detailsOf, emit } from '../events'
import { isEnding } from '../gates/gate'
import { judge } from '../gates/gates'
import { type Job, pushRecent, type Run, tokenOf, typeOfRun, UNJUDGED } from '../job'
import { endByVerdict, openNextAndPlan } from '../schedule/next-run'
import { type EndedAttempt, recordAttempt } from './history'
import { hasSavedProgress } from './saved'

/** Widely jittered, so that a job that kills its worker does not take the same neighbours with it each time. */
const LOSS_BACKOFF: Backoff = { initialMs: 4000, factor: 2, maxMs: 30_000, jitter: 0.9, delaysMs: null }

/** The first success of an open run wins, even from an attempt that was given up on. */
export function succeedAttempt(job: Job, run: Run, report: Report, context: Context): void {
  const isCurrent = report.token === context.settings.idPrefix + tokenOf(run)
  // An earlier attempt is described by its report alone.
  const attempt = isCurrent
    ? run
    : { ...run, state: UNJUDGED, attempt: Math.min(report.attempt ?? Infinity, run.attempt) }
  endRun(job, run, { outcome: 'succeeded' }, context, recordAttempt(job, attempt, 'succeeded', null, context, report))
}

/** With no report, the server has given up on the attempt. */
export function failAttempt(job: Job, run: Run, code: string, error: string, context: Context, report?: Report): void {
  const ended = recordAttempt(job, run, code === 'timeout' ? 'timed_out' : 'failed', error, context, report)
  if (report?.retry === false || run.attempt >= run.terms!.maxAttempts) {
    holdKeyIfAsked(job, run, report, report?.delay_ms ?? 0, context)
    return endRun(job, run, { outcome: 'failed', code }, context, ended)
  }
  const backoff = job.definition.backoff ?? DEFAULT_BACKOFF
  const delayMs = report?.delay_ms ?? backoffMs(backoff, run.attempt - run.attemptsBefore, chance(context))
  holdKeyIfAsked(job, run, report, delayMs, context)
  if (!report) abortAttempt(job, run, context)
  run.attempt++
  retryAt(job, run, context.now + delayMs, code, ended, context)
}

/** Ends a run that no further attempt could help. */
export function failAtOnce(job: Job, run: Run, code: string, error: string, context: Context, report?: Report): void {
  const ended = recordAttempt(job, run, 'failed', error, context, report && { ...report, result: undefined })
  endRun(job, run, { outcome: 'failed', code }, context, ended)
}

export function failOversizedMessage(job: Job, error: string, context: Context): void {
  const { run } = context.front!
  if (run.stage === 'next') openNextAndPlan(job, run, context)
  failAtOnce(job, run, 'too_large', error, context)
}

/** Spends no attempt. */
export function snoozeAttempt(job: Job, run: Run, report: Report, context: Context): void {
  const delayMs = report.delay_ms ?? 0
  holdKeyIfAsked(job, run, report, delayMs, context)
  retryAt(
    job,
    run,
    context.now + delayMs,
    'snoozed',
    recordAttempt(job, run, 'snoozed', null, context, report),
    context,
  )
}

/** A lost attempt is not spent, but too many losses that have saved no progress fail the run. */
export function applyLapse(
  job: Job,
  { token, isTimeout }: { token: number; isTimeout: boolean },
  context: Context,
): void {
  const run = job.runs.find((run) => tokenOf(run) === token)
  if (!run) return
  if (isTimeout) {
    return failAttempt(
      job,
      run,
      'timeout',
      `the attempt took longer than ${formatDuration(run.terms!.timeoutMs)}`,
      context,
    )
  }
  if (hasSavedProgress(run, token)) {
    const ended = recordAttempt(job, run, 'lost', 'the worker stopped sending heartbeats, after a checkpoint', context)
    return retryAt(job, run, context.now, 'worker_lost', ended, context)
  }
  const error = `the worker stopped sending heartbeats (loss ${++run.losses} of ${LIMITS.losses})`
  const ended = recordAttempt(job, run, 'lost', error, context)
  if (run.losses >= LIMITS.losses) return endRun(job, run, { outcome: 'failed', code: 'worker_lost' }, context, ended)
  const delayMs = run.losses === 1 ? 0 : backoffMs(LOSS_BACKOFF, run.losses - 1, chance(context))
  retryAt(job, run, context.now + delayMs, 'worker_lost', ended, context)
}

/** The runs stay due at the same time, so a paced one goes back to where it was in its key's queue. */
export function dispatchAgain(
  job: Job,
  { tokens, isPaced }: { tokens: number[]; isPaced: boolean },
  context: Context,
): void {
  const error = isPaced
    ? 'no worker reported on the execution in time'
    : 'the execution may have aged out of its topic before a worker took it'
  for (const run of job.runs.filter(({ state }) => state.is === 'queued' && tokens.includes(state.token))) {
    abortAttempt(job, run, context)
    const ended = { details: { ...detailsOf(job, run), error }, report: undefined }
    retryAt(job, run, Math.min(run.dueAt, context.now), 'execution_expired', ended, context)
  }
}

/** Spends no attempt, and counts no loss. No worker has these tokens, since the namespace has a new id. */
export function takeBackAttempts(job: Job, tokens: number[], context: Context): void {
  const error = 'the namespace was restored from a backup'
  for (const run of job.runs.filter((run) => tokens.includes(tokenOf(run) ?? NaN))) {
    const ended =
      run.state.is === 'running'
        ? recordAttempt(job, run, 'lost', error, context)
        : { details: { ...detailsOf(job, run), error }, report: undefined }
    retryAt(job, run, Math.min(run.dueAt, context.now), 'restored', ended, context)
  }
}

function retryAt(job: Job, run: Run, dueAt: number, code: string, ended: EndedAttempt, context: Context): void {
  retireToken(run)
  makeDue(run, dueAt, context)
  announceRetry(job, run, code, ended, context)
}

/** If the gates would end the retry at once, only that ending is published, with the details of the last attempt. */
export function announceRetry(job: Job, run: Run, code: string, ended: EndedAttempt, context: Context): void {
  const verdict = judge(job, run, context)
  if (isEnding(verdict)) return endByVerdict(job, run, verdict, context, ended)
  const next_run_at = verdict && verdict.until === undefined ? undefined : Math.max(run.dueAt, context.now)
  emit('run.retrying', job, { ...ended.details, code, next_run_at }, context)
}

/** Sets the time of a run's next attempt, whatever it has waited for until now. */
export function makeDue(run: Run, dueAt: number, context: Context): void {
  run.callbackTimeoutMs = null
  moveAttempt(run, dueAt, context)
}

export function moveAttempt(run: Run, dueAt: number, { now }: Context): void {
  // After a clock has been put back, even a retry could come before the run's time.
  run.dueAt = Math.min(Math.max(dueAt, run.scheduledTime), TIME_MAX)
  run.retriedAt = now
  run.state = UNJUDGED
}

/** Any execution that the run has is over, so its next one will have another token. */
export function retireToken(run: Run): void {
  const token = tokenOf(run)
  if (token !== null) pushRecent(run.formerTokens, token)
  run.state = UNJUDGED
  run.confirmedTo = null
  run.isTriggered = false
}

function holdKeyIfAsked(job: Job, run: Run, report: Report | undefined, delayMs: number, context: Context): void {
  if (report?.hold_key) context.holdKey(typeOfRun(job, run), Math.min(context.now + delayMs, TIME_MAX))
}

/** Spread evenly over [0, 1), and the same whenever the same history is replayed. */
function chance(context: Context): number {
  const goldenRatio = 0x9e3779b1
  return (Math.imul(context.nextSequence(), goldenRatio) >>> 0) / 2 ** 32
}
