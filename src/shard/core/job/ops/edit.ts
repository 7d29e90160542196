// Creating a job, and changing one with `upsert`, `create` or `update`.

import { type Command, givesWholeJob } from '../../../../model/command'
import {
  changesSchedule,
  isSameContent,
  isSameDefinition,
  isSameRepeat,
  isSameSchedule,
  isSameWait,
  recurs,
} from '../../../../model/definition'
import { runKey } from '../../../../model/events'
import type { Definition } from '../../../../model/job-fields'
import { Rejection } from '../../../../model/rejection'
import { fireTimeOf } from '../../../../model/schedule'
import { retireToken } from '../attempts/outcomes'
import type { Context } from '../context'
import { endRun } from '../end-run'
import { abortAttempt, detailsOf, emit } from '../events'
import { hasComeDue } from '../gates/gate'
import { type Job, nextRunOf, type Place, type Run, runsLeft, runsOf, tokenOf } from '../job'
import { beginWaiting, waitAgain } from '../links/after'
import { isCancelledByDependency, whyDependenciesFailed } from '../links/outcomes'
import { recordSkippedSpan } from '../schedule/misfires'
import { admitNext, planNextRun } from '../schedule/next-run'
import { applyOverlapPolicy } from '../schedule/overlap'
import { dueOccurrenceOf, type Start, startAfterEdit, startOfNewJob } from '../schedule/starts'
import { currentTerms, placeRun, takePlaceOfFormerRun } from '../terms'
import { checkedJob, type GivenJob, newJob, setDefinition } from './given-job'
import type { AnswerEvent, OpRule } from './op'

export function createJob({ changes, sentWith }: Command, sentAt: number, context: Context): Job {
  const given = checkedJob(null, changes, context)
  const start = startOfNewJob(
    { id: context.jobId, definition: given.definition, createdAt: sentAt },
    sentAt,
    context.now,
  )
  const job = newJob(given, sentAt, context)
  beginWaiting(job, 'forget', sentWith, context)
  planStart(job, start, context)
  placeNextRun(job, null, context)
  return job
}

export const EDIT_OP: OpRule = {
  acceptsFinished: (job, op) => givesWholeJob(op) || isCancelledByDependency(job),
  apply: (job, command, context, sentAt) => ({ event: edit(job, command, sentAt, context), job }),
}

/** Whether the job is what an upsert or an update asks for already, as when a call with `if_version` is sent again. */
export function restatesJob(job: Job, { op, changes }: Command, context: Context): boolean {
  if (op !== 'upsert' && op !== 'update') return false
  const content = context.read(job.content)
  try {
    const given = checkedJob(job, changes, context, op === 'update' ? content : undefined)
    return isSameContent(given.content, content) && isSameDefinition(given.definition, job.definition)
  } catch (error) {
    if (error instanceof Rejection) return false
    throw error
  }
}

function edit(
  job: Job,
  { op, changes, isFromItself, sentWith }: Command,
  sentAt: number,
  context: Context,
): AnswerEvent {
  const old = { definition: job.definition, content: context.read(job.content) }
  const given = checkedJob(job, changes, context, op === 'update' ? old.content : undefined)
  const { definition } = given
  const hasSameContent = isSameContent(given.content, old.content)
  const isSame = hasSameContent && isSameDefinition(definition, old.definition)
  const isOneOffUpsert = op === 'upsert' && !recurs(definition)
  // An update that names a delay means "from now", even with the same delay as before. So does a job's own follow-up.
  const restartsDelay =
    op === 'update'
      ? definition.delayMs !== null && changesSchedule(changes, old.definition)
      : isFromItself && isOneOffUpsert
  const hasSameTimes = !restartsDelay && isSameSchedule(definition, old.definition)

  if (op === 'create' && !isSame) throw new Rejection('conflict', 'a different job with this id exists already')
  // The same job again changes nothing, unless the job was cancelled: then it is scheduled anew.
  if (isSame && !restartsDelay && !wasCancelled(job)) return 'job.unchanged'
  if (isOneOffUpsert && hasSameContent && restatesBegunRun(job, definition, context)) return 'job.unchanged'

  // A job that a failure upstream has cancelled takes an update, such as its number of children, and is judged again.
  if (op === 'update' && isCancelledByDependency(job) && hasSameTimes) {
    const { cancelledRunTime, cancelledAt } = job.dependencies!
    setDefinition(job, given, context)
    beginWaiting(job, 'keep', sentWith, context)
    if (whyDependenciesFailed(job, job.links?.children) === null) waitAgain(job, cancelledRunTime!, context)
    else Object.assign(job.dependencies!, { cancelledRunTime, cancelledAt })
    return 'job.updated'
  }
  // A job that has had all of its `max_runs` takes the change, and stays finished.
  if (job.ending && keepsRunCount(job, definition) && runsLeft({ definition, runCount: job.runCount }) <= 0) {
    setDefinition(job, given, context)
    return 'job.updated'
  }
  // Any other finished job starts again. A changed upsert of a one-off job is a new job too, so its delay counts afresh.
  const event = job.ending ? 'job.scheduled' : 'job.updated'
  reschedule(job, given, { op, sentWith, sentAt, keepsTime: !job.ending && !isOneOffUpsert && hasSameTimes }, context)
  return event
}

/** Gives the job its new definition and its next run. A recurring job's open runs go on; a one-off job's is replaced. */
function reschedule(
  job: Job,
  given: GivenJob,
  how: Pick<Command, 'op' | 'sentWith'> & { sentAt: number; keepsTime: boolean },
  context: Context,
): void {
  const { definition } = given
  const { op, sentWith, sentAt, keepsTime } = how
  const start = startAfterEdit(job, definition, keepsTime, sentAt, context)
  const [wasRecurring, hadNext] = [recurs(job.definition), nextRunOf(job) !== undefined]
  const isCorrection = correctsType(job, definition)
  const keepsOnlyRun =
    !wasRecurring && !recurs(definition) && !hadNext && job.runs[0]?.scheduledTime === start.scheduledTime
  if (isCorrection && keepsOnlyRun && isSameWait(definition, job.definition)) {
    setDefinition(job, given, context)
    return moveRunsToNewType(job, context)
  }
  refuseUsedRunKey(job, start.scheduledTime, context)

  const hadNoMoreRuns = wasRecurring && !hadNext && !job.ending && !job.isScheduleCancelled
  // An edit that leaves the next run at its time is about that run alone, as on a debounced job that is running.
  const replacedRuns = wasRecurring || (keepsTime && hadNext) ? [] : runsOf(job, 'open')
  const place = takePlaceOfFormerRun(job, definition.type, context)
  keepDueOccurrence(job, definition, start.scheduledTime, context)
  if (!keepsRunCount(job, definition)) {
    job.runCount = 0
    for (const run of job.runs) run.isCounted = false
  }
  // An upsert may be part of a whole pipeline that is sent again.
  const whatItHeard = op === 'update' ? 'keep' : job.ending ? 'forget' : 'recheck'
  job.isScheduleCancelled = false
  setDefinition(job, given, context)
  beginWaiting(job, whatItHeard, sentWith, context)
  if (!keepsTime || job.dependencies) job.debouncedSince = null

  // Planning would publish a second `job.exhausted` for a job that still has no more runs.
  if (!hadNoMoreRuns || (start.scheduledTime !== null && runsLeft(job) > 0)) planStart(job, start, context)
  if (!keepsTime) placeNextRun(job, place, context)
  for (const run of replacedRuns) endRun(job, run, { outcome: 'cancelled' }, context)
  if (isCorrection) moveRunsToNewType(job, context)
}

function planStart(job: Job, { firstTime, scheduledTime }: Start, context: Context): void {
  if (firstTime !== null && scheduledTime !== null) recordSkippedSpan(job, firstTime, scheduledTime)
  planNextRun(job, scheduledTime, context)
}

function placeNextRun(job: Job, previous: Place | null, context: Context): void {
  const { definition } = job
  if (!recurs(definition)) {
    placeRun(job, nextRunOf(job)!, previous, definition.runAt !== null || !!definition.delayMs, context)
  }
}

/** A job whose runs were skipped or have expired is CANCELLED too, but scheduling it anew could only skip them again. */
function wasCancelled({ ending, isScheduleCancelled, endedRuns, definition }: Job): boolean {
  const wasSkipped = endedRuns.some((run) => run.scheduledTime === definition.runAt && !run.wasCancelled)
  return isScheduleCancelled || (ending?.status === 'CANCELLED' && !recurs(definition) && !wasSkipped)
}

/** An occurrence that came due before the command belongs to the old definition, so the edit must not take it away. */
function keepDueOccurrence(job: Job, definition: Definition, newTime: number | null, context: Context): void {
  const next = nextRunOf(job)
  if (!next || !recurs(job.definition)) return
  if (next === dueOccurrenceOf(job, context)) return admitNext(job, next, 'open')
  // It may be held because its overlap policy still waits for inputs.
  const { scheduledTime } = next
  const newScheduleHasIt = recurs(definition) ? (newTime ?? Infinity) <= scheduledTime : newTime === scheduledTime
  if (hasComeDue(job, next, context) && !newScheduleHasIt) applyOverlapPolicy(job, next, false, context)
}

/** `max_runs` counts afresh after a new `cron`, `every` or `rrule`, after a cancel, and when a finished job gets a new start. */
function keepsRunCount({ definition: old, ending, isScheduleCancelled }: Job, definition: Definition): boolean {
  if (isScheduleCancelled || !isSameRepeat(definition, old)) return false
  return !ending || (recurs(old) && definition.startAt === old.startAt)
}

function isRunKeyUsed(job: Job, time: number | null, context: Context): boolean {
  const hasEnded = job.endedRuns.some((run) => run.scheduledTime === time && !run.wasCancelled)
  const hasBegun = (run: Run): boolean => run.stage !== 'next' || run === dueOccurrenceOf(job, context)
  return hasEnded || job.runs.some((run) => run.scheduledTime === time && hasBegun(run))
}

/** An export gives a job its run's time in place of its delay and of the waits that are over. That is the same job. */
function restatesBegunRun(job: Job, definition: Definition, context: Context): boolean {
  const { runAt, delayMs, startZone, after, children, ifFailed } = definition
  const restated = { ...job.definition, runAt, delayMs, startZone, after, children, ifFailed }
  return after === null && !children && isRunKeyUsed(job, runAt, context) && isSameDefinition(definition, restated)
}

function refuseUsedRunKey(job: Job, time: number | null, context: Context): void {
  if (!isRunKeyUsed(job, time, context)) return
  const advice =
    'give the job a new time or a new id. To change the payload of a run that has failed, retry it with one'
  throw new Rejection('conflict', `the run ${runKey(job.id, time!)} has been dispatched already: ${advice}`)
}

/** A mistyped job is queued on a topic that no worker reads. If none has ever started it, no attempt can be repeated. */
function correctsType({ definition, history, runs }: Job, { type }: Definition): boolean {
  return type !== definition.type && history.length === 0 && runs.every(({ state }) => state.is !== 'running')
}

/** Gives each open run the job's new terms, under the same run key. */
function moveRunsToNewType(job: Job, context: Context): void {
  for (const run of runsOf(job, 'open')) {
    const details = tokenOf(run) !== null && detailsOf(job, run)
    abortAttempt(job, run, context)
    if (details) retireToken(run)
    run.terms = {
      ...currentTerms(job, run.scheduledTime),
      maxAttempts: run.attemptsBefore + job.definition.maxAttempts,
    }
    run.dueAt = fireTimeOf(job, run.scheduledTime)
    if (details) emit('run.retrying', job, { ...details, code: 'type_changed' }, context)
  }
}
