// An operator's retries: of one run by the op `retry`, or of many by a redrive.

import { recurs } from '../../../../model/definition'
import { runKey } from '../../../../model/events'
import { LIMITS } from '../../../../model/limits'
import { Rejection } from '../../../../model/rejection'
import { expiryOf } from '../../../../model/schedule'
import { valueOf } from '../../../../model/target'
import { forgetMissedRun } from '../alerts/alerts'
import { makeDue } from '../attempts/outcomes'
import type { Context } from '../context'
import { announceReopening, cancelledRunOf } from '../end-run'
import { hasExpired, refuseExpiredRun } from '../gates/expiry'
import { hasRoom } from '../gates/overlap'
import type { RedriveInput } from '../inputs'
import {
  type Attempt,
  type EndedRun,
  type FailedRun,
  hasUnendedRun,
  isFirstTry,
  type Job,
  type JobRecord,
  newRun,
  nextRunOf,
  putRun,
  type Run,
  runsOf,
  tokenOf,
  typeOfRun,
} from '../job'
import { waitAgain } from '../links/after'
import { awaitsDependencies, outcomesOf, whyDependenciesFailed } from '../links/outcomes'
import { amendedContent, currentTerms, placeToReturnTo } from '../terms'
import type { OpRule } from './op'

const conflict = (cause: string): Rejection => new Rejection('conflict', cause)

/** Starts the next attempt of a run that waits for it, or gives a failed or cancelled run fresh attempts. */
export const RETRY_OP: OpRule = {
  acceptsFinished: () => true,
  apply(job, { scheduledTime, changes }, context) {
    const time = scheduledTime ?? latestToRetry(job, context)
    const { payload } = changes
    const failed = context.failedRuns.get(job.id, time)
    const target = failed && job.debouncedSince === null ? failed.terms.target : job.definition.target
    // This throws if the payload does not fit the target's encoding.
    if (target && payload !== undefined) valueOf(target, Buffer.from(payload))

    let run = job.runs.find((run) => run.scheduledTime === time && awaitsNextAttempt(run))
    if (run) {
      makeDue(run, Math.min(run.dueAt, context.now), context)
      context.holdKey(typeOfRun(job, run), null)
    } else run = reopenEndedRun(job, time, failed, context)

    if (run.terms) run.terms.content = amendedContent(run.terms.content, changes)
    if (payload !== undefined) {
      if (!recurs(job.definition) && job.runs.at(-1) === run) job.content = amendedContent(job.content, { payload })
      job.contentBytes = Math.max(job.contentBytes, Buffer.byteLength(payload))
    }
    return { event: 'job.updated', job, scheduledTime: time }
  },
}

function awaitsNextAttempt(run: Run): boolean {
  return run.stage === 'open' && tokenOf(run) === null && !isFirstTry(run)
}

/** A cancel also ends the run that was to come next. That run is seldom the one that is meant, so it is chosen last. */
function latestToRetry(job: Job, { failedRuns, now }: Context): number {
  const { id, endedRuns, lastFailure } = job
  if (job.ending?.status === 'SUCCEEDED' && !recurs(job.definition)) {
    throw conflict('the job has succeeded. To repeat an earlier run of it all the same, give its scheduled_time')
  }
  const hasFailed = (run: { scheduledTime: number } | null): boolean => !!run && !!failedRuns.get(id, run.scheduledTime)
  const tried = endedRuns.findLast((run) => hasFailed(run) || (run.wasCancelled && run.attempts > 0))
  const ended = tried ?? (hasFailed(lastFailure) ? lastFailure : null)
  const waiting = job.runs.findLast(awaitsNextAttempt)
  // Retrying a recurring job twice must reach two failed runs. So a run that is due, as the first then is, comes after those.
  const isLatest =
    waiting && (!recurs(job.definition) || (waiting.dueAt > now && waiting.scheduledTime > (ended?.scheduledTime ?? 0)))
  const run = isLatest ? waiting : (ended ?? waiting ?? endedRuns.findLast(({ wasCancelled }) => wasCancelled))
  if (run) return run.scheduledTime
  const skipCode = job.ending?.status === 'CANCELLED' && endedRuns.at(-1)?.code
  const advice = skipCode ? `; its last was skipped (${skipCode}), so schedule it anew` : ''
  throw conflict(`the job has no run that failed, was cancelled, or waits for its next attempt${advice}`)
}

function reopenEndedRun(job: Job, time: number, failed: FailedRun | null, context: Context): Run {
  const cancelled = cancelledRunOf(job, time)
  if (hasUnendedRun(job, time) || !(failed ?? cancelled)) {
    throw conflict(
      `the run ${runKey(job.id, time)} has not failed or been cancelled, and does not wait for its next attempt`,
    )
  }
  if (recurs(job.definition) && time > (nextRunOf(job)?.scheduledTime ?? Infinity)) {
    throw conflict("that run is later than the next of the job's schedule, which may come to it by itself")
  }
  if (!failed && cancelled!.attempts === 0 && !job.ending && !recurs(job.definition)) {
    throw conflict('that run never began, and the job has been scheduled anew since')
  }
  refuseExpiredRun(job, time, context)

  if (!failed && mustWaitAgain(job, cancelled!)) {
    if (!job.ending) throw conflict('the job has another run, and is waiting for other jobs')
    const cause = whyDependenciesFailed(job, job.links?.children)
    const advice =
      'Retry what has failed first upstream, which brings this job back too; or update its after or if_failed'
    if (cause !== null) throw conflict(`${cause}. ${advice}`)
    return waitAgain(job, time, context)
  }
  if (!hasRoomToReopen(job, context)) {
    throw conflict(`the job has ${runsOf(job, 'open').length} open runs, and no room for another`)
  }
  // A one-off job's run that has not come due is its next run again, and so follows edits.
  if (!failed && time > context.now && !recurs(job.definition) && cancelled!.attempts === 0) {
    return waitAgain(job, time, context)
  }
  const { attempts, place } = failed ?? cancelled!
  return reopenRun(
    job,
    { scheduledTime: time, attempts, place, terms: failed?.terms, saved: failed?.saved },
    context.now,
    context,
  )
}

/** A run that was dispatched has had its round of children. */
function mustWaitAgain(job: Job, { attempts }: EndedRun): boolean {
  if (!job.dependencies || (attempts > 0 && job.definition.children !== null)) return false
  return attempts === 0 || whyDependenciesFailed(job) !== null || awaitsDependencies(job)
}

/** Drops a failed run from the list of those that can be retried. The job's status and history stay as they are. */
export const DISMISS_OP: OpRule = {
  acceptsFinished: () => true,
  apply(job, { scheduledTime }, { failedRuns }) {
    const failedTime = timesThatMayHaveFailed(job, scheduledTime).findLast((time) => failedRuns.get(job.id, time))
    // A run that was skipped has not failed, but it can have a finding.
    const time = forgetMissedRun(job, failedTime ?? scheduledTime) ?? failedTime
    if (time === undefined) {
      throw conflict(
        `${scheduledTime === undefined ? 'the job has no' : `${runKey(job.id, scheduledTime)} is not a`} failed run`,
      )
    }
    if (time === failedTime) failedRuns.drop(job.id, time)
    return { event: 'job.updated', job, scheduledTime: time }
  },
}

/** The time that the command names, or else those of the runs that the job remembers. The last to end comes last. */
export function timesThatMayHaveFailed({ endedRuns, lastFailure }: Job, given: number | undefined): number[] {
  if (given !== undefined) return [given]
  return lastFailure ? [lastFailure, ...endedRuns].map(({ scheduledTime }) => scheduledTime) : []
}

export function applyRedrive(job: Job | null, input: RedriveInput, context: Context): void {
  const { scheduledTime, progress } = input
  const { failedRuns, jobId, now } = context
  // A failed run that has outlived its job can never be retried.
  if (!job) return failedRuns.drop(jobId, scheduledTime)
  const failed = failedRuns.get(jobId, scheduledTime)
  if (!failed || failed.sequence > progress.sequence || hasUnendedRun(job, scheduledTime)) return
  if (hasExpired(job, scheduledTime, now) || (input.skipsSuperseded && isSuperseded(job, failed))) return
  if (!hasRoomToReopen(job, context)) return void (progress.hasLeftovers = true)
  // A run that waits for its share of a spread counts as open, so it would block runs that may not overlap it.
  const dueAt = job.definition.overlap === null ? Math.max(input.dueAt, now) : now
  reopenRun(job, failed, Math.min(dueAt, expiryOf(job.definition, scheduledTime) ?? Infinity), context)
  // As after a `retry`: a command whose `if_version` is of the earlier failure must not hit the next one.
  job.version++
  progress.retried++
}

/** Whether nobody wants the run any more: its one-off job has succeeded since, or its job has been cancelled. */
export function isSuperseded(
  { definition, ending, isScheduleCancelled, history }: JobRecord,
  { failedAt }: { failedAt: number },
): boolean {
  if (isScheduleCancelled || recurs(definition)) return isScheduleCancelled
  const isLaterSuccess = ({ outcome, finishedAt }: Attempt): boolean => outcome === 'succeeded' && finishedAt > failedAt
  return (ending !== null && ending.status !== 'FAILED') || history.some(isLaterSuccess)
}

/** An ordered key lets no runs overlap anyway. And if it is strict, the job's open runs wait for the failed one. */
function hasRoomToReopen(job: Job, context: Context): boolean {
  return (
    hasRoom(job) || (runsOf(job, 'open').length < LIMITS.openRuns && context.orderOn(job.definition.type) !== false)
  )
}

/** A failed run keeps its terms, unless its job is debounced: an older payload must not undo what a later run has done. */
function reopenRun(
  job: Job,
  ended: Pick<EndedRun, 'scheduledTime' | 'attempts' | 'place'> & Partial<Pick<FailedRun, 'terms' | 'saved'>>,
  dueAt: number,
  context: Context,
): Run {
  const { scheduledTime, attempts } = ended
  const current = currentTerms(job, scheduledTime)
  const last = ended.terms && job.debouncedSince === null ? ended.terms : current
  const children = job.links?.lastRound?.children
  // While something that the job waited for is running again, the run keeps the outcomes that it had.
  const outcomes = ended.terms && awaitsDependencies(job, children) ? ended.terms.outcomes : outcomesOf(job, children)
  const run = newRun('open', scheduledTime)
  run.terms = { ...last, maxAttempts: attempts + current.maxAttempts, expiresAt: current.expiresAt, outcomes }
  run.attempt = attempts + 1
  run.attemptsBefore = attempts
  run.saved = ended.saved ?? null
  run.place = placeToReturnTo(job, ended.place)
  makeDue(putRun(job, run, 'open'), dueAt, context)
  if (ended.terms) context.failedRuns.drop(job.id, scheduledTime)
  announceReopening(job, scheduledTime, context, {
    attempt: run.attempt,
    next_run_at: job.isPaused ? undefined : run.dueAt,
  })
  return run
}
