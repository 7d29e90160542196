// The life of an open run: its attempts end, it is tried again, and in the end it is closed, exactly once.
import { recurs } from '../../../model/definition'
import { type Report, runKey } from '../../../model/events'
import { LIMITS } from '../../../model/limits'
import { type Backoff, backoffMs, DEFAULT_BACKOFF } from '../../../model/time/backoff'
import { HOUR_MS } from '../../../model/time/duration'
import { TIME_MAX } from '../../../model/time/time'
import type { Trace } from '../../../support/telemetry/trace-context'
import type { DueRow, FinalStatus, Job, RowPosition, Run } from '../state'
import type { EventDetails, Step } from '../step'
import { executionOf, headersOf } from './dispatch'
import { attemptsGiven, detailsOf, endAttempt } from './history'
import { rowCalendarOf } from './job-times'
import { holdKeyForFailure, holdKeyIfAsked } from './paced-runs'

/** Widely jittered, so that a job that kills its worker does not take the same neighbours with it each time. */
const LOSS_BACKOFF: Backoff = { initialMs: 4000, factor: 2, maxMs: 30_000, jitter: 0.9, delaysMs: null }

export interface Failure {
  outcome: 'failed' | 'timed_out'
  code: string
  error: string
}

/** `row` is at `position`, and is the run's first, or its first since it was reopened. */
export function openRun(
  step: Step,
  job: Job,
  row: Pick<DueRow, 'scheduledTime' | 'attempt' | 'timeoutMs' | 'expiresAt'>,
  position: RowPosition,
): Run {
  const { scheduledTime, attempt, timeoutMs, expiresAt } = row
  const run = {
    scheduledTime,
    attempt,
    timeoutMs,
    position,
    formerSequences: [],
    losses: 0,
    movedAt: null,
    start: null,
    confirmedTo: null,
    attemptsBefore: attempt - 1,
    heldFireAt: null,
    expiresAt,
  }
  job.runs.push(run)
  job.ending = null
  step.workingSet.save(job)
  return run
}

/** Its message was published when its row was dispatched. */
export function completeMessage(step: Step, job: Job, run: Run): void {
  const details = endAttempt(step, job, run, 'succeeded', null)
  closeRun(step, job, run, 'SUCCEEDED')
  step.emit('run.succeeded', job, details)
}

export function succeedRun(step: Step, job: Job, run: Run, report: Report): void {
  const isCurrent = report.token === step.tokenOf(run.position)
  if (!isCurrent) step.abort(job, run)
  // An earlier attempt that succeeds late is described by its report alone.
  const attempt = isCurrent
    ? run
    : { ...run, start: null, attempt: Math.min(report.attempt ?? run.attempt, run.attempt) }
  const details = endAttempt(step, job, attempt, 'succeeded', null, report)
  closeRun(step, job, run, 'SUCCEEDED')
  step.emit('run.succeeded', job, details)
}

export function failAttempt(step: Step, job: Job, run: Run, { outcome, code, error }: Failure, report?: Report): void {
  const details = { ...endAttempt(step, job, run, outcome, error, report), code }
  const type = step.core.due.typeAt(run.position)
  if (report?.retry === false || run.attempt >= step.workingSet.row(run.position).maxAttempts) {
    holdKeyIfAsked(step, type, report, report?.delay_ms ?? 0)
    return failRun(step, job, run, details)
  }
  const delayMs =
    report?.delay_ms ??
    backoffMs(job.definition.backoff ?? DEFAULT_BACKOFF, run.attempt - run.attemptsBefore, step.chance())
  holdKeyIfAsked(step, type, report, delayMs)
  run.attempt++
  planRetry(step, job, run, delayMs, details)
}

/** Ends a run that no attempt could help. */
export function failAtOnce(step: Step, job: Job, run: Run, code: string, error: string, report?: Report): void {
  failRun(step, job, run, {
    ...endAttempt(step, job, run, 'failed', error, report && { ...report, result: undefined }),
    code,
  })
}

/** Spends no attempt. */
export function snoozeAttempt(step: Step, job: Job, run: Run, report: Report): void {
  holdKeyIfAsked(step, step.core.due.typeAt(run.position), report, report.delay_ms ?? 0)
  planRetry(step, job, run, report.delay_ms ?? 0, {
    ...endAttempt(step, job, run, 'snoozed', null, report),
    code: 'snoozed',
  })
}

/** Its worker has gone silent. That spends no attempt, but too many losses fail the run. */
export function loseAttempt(step: Step, job: Job, run: Run): void {
  run.losses++
  const error = `the worker stopped sending heartbeats (loss ${run.losses} of ${LIMITS.losses})`
  const details = { ...endAttempt(step, job, run, 'lost', error), code: 'worker_lost' }
  if (run.losses < LIMITS.losses) {
    const delayMs = run.losses === 1 ? 0 : backoffMs(LOSS_BACKOFF, run.losses - 1, step.chance())
    return planRetry(step, job, run, delayMs, details)
  }
  step.abort(job, run)
  failRun(step, job, run, details)
}

/** No worker has reported on its execution within the topic's retention, or if it is paced, within its timeout. */
export function redispatch(step: Step, job: Job, run: Run): void {
  const { place } = run.position
  const error = place
    ? 'no worker reported on the execution in time'
    : 'the execution may have aged out of its topic before a worker took it'
  step.abort(job, run)
  // A paced run has waited for its turn already, so it goes back to where it was.
  const delayMs = place && !job.isPaused ? Math.min(place.orderAt - step.now, 0) : 0
  planRetry(step, job, run, delayMs, { ...detailsOf(step, run), code: 'execution_expired', error })
}

/** Its job has been paused, while its execution was published early and is not due yet. */
export function recallExecution(step: Step, job: Job, run: Run): void {
  const delayMs = step.workingSet.dueAtOf(run.position) - step.now
  step.abort(job, run)
  planRetry(step, job, run, delayMs, { ...detailsOf(step, run), code: 'paused' })
}

export function cancelRun(step: Step, job: Job, run: Run, code?: string): void {
  const details = run.start ? endAttempt(step, job, run, 'cancelled', null) : detailsOf(step, run)
  step.abort(job, run)
  closeRun(step, job, run, 'CANCELLED', code)
  step.emit('run.cancelled', job, { ...details, code })
}

export function expirySkip(expiresAt: number): EventDetails {
  return { code: 'expired', error: `no attempt could start by ${new Date(expiresAt).toISOString()}` }
}

/** Ends an open run that has no attempt running, and will get no other. */
export function skipOpenRun(step: Step, job: Job, run: Run, details: EventDetails): void {
  closeRun(step, job, run, 'SKIPPED', details.code)
  step.emit('run.skipped', job, { ...detailsOf(step, run), ...details })
}

/** A one-off job that has never run is cancelled. A recurring job has just come to its end. */
export function statusAfterSkip({ definition }: Job): FinalStatus {
  return recurs(definition) ? 'SUCCEEDED' : 'CANCELLED'
}

/** Ends an occurrence that never became an open run. */
export function skipRun(step: Step, job: Job, scheduledTime: number, details: EventDetails): void {
  pushRecent(job.endedRuns, { scheduledTime, attempts: 0, wasCancelled: false, code: details.code })
  step.emit('run.skipped', job, { scheduled_time: scheduledTime, ...details })
}

/** A run that was cancelled has ended, so using its key again must be announced. */
export function reopenIfCancelled(step: Step, job: Job, scheduledTime: number): void {
  if (job.endedRuns.some((run) => run.scheduledTime === scheduledTime && run.wasCancelled)) {
    reopen(step, job, scheduledTime)
  }
}

export function reopen(
  step: Step,
  job: Job,
  scheduledTime: number,
  details: EventDetails = { next_run_at: scheduledTime },
): void {
  job.endedRuns = job.endedRuns.filter((run) => run.scheduledTime !== scheduledTime)
  step.emit('run.reopened', job, { scheduled_time: scheduledTime, ...details })
}

/** The row, in the trace of the command that asks for it, if that has one. */
export function withCommandTrace(row: DueRow, trace: Trace | null | undefined): DueRow {
  return trace ? { ...row, content: { ...row.content, trace } } : row
}

interface Move {
  isHeld?: boolean
  trace?: Trace | null
  /** An operator has asked for the run to start now. */
  ignoresCalendar?: boolean
  /** These default to those of the run's present row. */
  row?: DueRow
  lane?: string
}

/** Gives a run a new row, and with it a new token. */
export function moveRun(
  step: Step,
  job: Job,
  run: Run,
  wantedAt: number,
  { isHeld = job.isPaused, trace, ignoresCalendar, row: given, lane }: Move = {},
): void {
  const { position } = run
  if (step.isDispatched(position)) pushRecent(run.formerSequences, position.sequence)
  const last = given ?? step.workingSet.row(position)
  const maySkip = last.calendar?.maySkip === true && run.formerSequences.length === 0
  const row = {
    ...withCommandTrace(last, trace),
    calendar: ignoresCalendar ? null : rowCalendarOf(job, maySkip),
    attempt: run.attempt,
    recurs: false,
    isOnlyRun: false,
  }
  // After a clock has been put back, even a retry could come before the run's time.
  const fireAt = Math.max(wantedAt, run.scheduledTime)
  run.position = step.addRow(job, lane ?? step.core.due.nameAt(position), isHeld ? TIME_MAX : fireAt, row, {
    isRetry: run.formerSequences.length > 0,
  })
  run.heldFireAt = isHeld ? Math.min(fireAt, TIME_MAX) : null
  run.movedAt = step.now
  run.confirmedTo = null
  if (job.contentAt?.sequence === position.sequence) job.contentAt = run.position
  step.workingSet.save(job)
}

/** Starts the job's retention, if nothing is left to run. */
export function finishIfIdle(step: Step, job: Job, status: FinalStatus): void {
  if (job.next || job.runs.length > 0 || job.waiting.length > 0) return
  // A job that a failure has cancelled is kept for as long as that failure can be retried.
  const { settings } = step.core
  const retentionMs = job.wait?.cancelledRunTime == null ? settings.retentionMs : settings.failedRetentionMs
  job.ending = {
    status: job.isStopped ? 'CANCELLED' : status,
    expiresAt: Math.max(step.now + retentionMs, job.lastFailure?.expiresAt ?? 0),
  }
  job.isPaused = false
  if (!step.workingSet.isDeleted(job)) step.addChore('expire', job.ending.expiresAt, job.id)
  step.workingSet.save(job)
}

export function pushRecent<Item>(items: Item[], item: Item): void {
  if (items.push(item) > LIMITS.remembered) items.shift()
}

function planRetry(step: Step, job: Job, run: Run, delayMs: number, details: EventDetails): void {
  if (run.expiresAt !== null && step.now + Math.max(delayMs, 0) > run.expiresAt) {
    // The event keeps the error of the attempt that has just ended, which says more than that time ran out.
    const { code, error } = expirySkip(run.expiresAt)
    run.attempt = details.attempt ?? run.attempt
    return skipOpenRun(step, job, run, { ...details, code, error: details.error ?? error })
  }
  moveRun(step, job, run, step.now + delayMs)
  // In case the clock is ahead just now. Rounded up, so that a step's retries share a chore.
  step.addChore('rewind', Math.ceil((fireAtOf(run) + 1) / HOUR_MS) * HOUR_MS, job.id)
  step.emit('run.retrying', job, {
    ...details,
    next_run_at: job.isPaused ? undefined : step.workingSet.dueAtOf(run.position),
  })
}

/** When its current attempt is due, or would be if its job were not paused. */
export function fireAtOf({ heldFireAt, position }: Run): number {
  return heldFireAt ?? position.fireAt
}

function failRun(step: Step, job: Job, run: Run, details: EventDetails & { code: string }): void {
  const row = step.workingSet.row(run.position)
  const execution = executionOf(step, step.core.due.typeAt(run.position), run.position, row)
  step.output.deadLetters.push({
    letter: { ...execution, expires_at: undefined, error: details.error ?? '', code: details.code },
    headers: headersOf(row),
  })
  const { scheduledTime } = run
  const { due, nextSequence, settings } = step.core
  const failure = { failedAt: step.now, sequence: nextSequence(), code: details.code, error: details.error ?? '' }
  step.workingSet.saveFailedRun(job.id, scheduledTime, { ...failure, lane: due.nameAt(run.position), row })
  if (run.position.place) holdKeyForFailure(step, execution.type, job.id, scheduledTime)
  job.lastFailure = { scheduledTime, expiresAt: step.now + settings.failedRetentionMs }
  step.addChore('forget', job.lastFailure.expiresAt, runKey(job.id, scheduledTime))
  closeRun(step, job, run, 'FAILED', details.code)
  step.emit('run.failed', job, details)
}

/** A lost attempt is left to go on while its run is open, since its success would still count. */
function abortLostAttempts(step: Step, job: Job, { losses, formerSequences, scheduledTime }: Run): void {
  for (const sequence of losses > 0 ? formerSequences : []) {
    const token = step.core.settings.idPrefix + sequence
    step.output.control.push({ op: 'abort', job_id: job.id, scheduled_time: scheduledTime, token })
  }
}

function closeRun(step: Step, job: Job, run: Run, status: FinalStatus | 'SKIPPED', code?: string): void {
  abortLostAttempts(step, job, run)
  job.runs = job.runs.filter((other) => other !== run)
  pushRecent(job.endedRuns, {
    scheduledTime: run.scheduledTime,
    attempts: attemptsGiven(step, run),
    wasCancelled: status === 'CANCELLED',
    code,
  })
  finishIfIdle(step, job, status === 'SKIPPED' ? statusAfterSkip(job) : status)
  step.workingSet.save(job)
}
