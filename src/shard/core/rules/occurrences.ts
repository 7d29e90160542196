// How a job's next run is planned, and how it becomes an open run.
import { calendarNameOf } from '../../../model/calendar'
import { findCalendar } from '../../../model/calendars'
import { type Content, recurs } from '../../../model/definition'
import { LIMITS } from '../../../model/limits'
import { Rejection } from '../../../model/rejection'
import { expiryOf, fireTimeOf, isSkippedBy, recurrenceOf, timezoneOf } from '../../../model/schedule'
import { laneName } from '../../../model/target'
import { overlapAction } from '../../../model/time/policies'
import { judgeWait, outcomesOf } from '../links'
import { arrivalOf } from '../queue/keyed/state'
import type { ReadSet } from '../read-set'
import type { DueRow, Job, RowPosition } from '../state'
import type { EventDetails, Step } from '../step'
import type { ChoreTask, CommandTask } from '../tasks'
import { rowCalendarOf, runsLeft } from './job-times'
import { firstToRun, isFromBeforeOutage, isMissedTime, markUsedUpTo, misfireAwaitsCommands } from './misfires'
import { isPacedLane } from './paced-runs'
import { ifJobExists } from './rule'
import {
  cancelRun,
  completeMessage,
  finishIfIdle,
  moveRun,
  openRun,
  reopenIfCancelled,
  skipOpenRun,
  skipRun,
  statusAfterSkip,
} from './runs'

/** Makes `wantedTime` the job's next run, with this content. Null means that its schedule has no more. */
export function planNextRun(step: Step, job: Job, wantedTime: number | null, content: Content): void {
  const { definition, isPaused } = job
  const recurrence = isPaused ? null : recurrenceOf(job)
  const scheduledTime = recurrence && wantedTime !== null ? firstToRun(step, job, recurrence, wantedTime) : wantedTime
  step.workingSet.save(job)
  if (scheduledTime === null || (recurs(definition) && runsLeft(job) <= 0)) return endSchedule(step, job, content)
  reopenIfCancelled(step, job, scheduledTime)
  job.earliestTime = Math.min(job.earliestTime, scheduledTime)

  const [lane, fireAt] = [laneName(definition.type, definition.target), fireTimeOf(job, scheduledTime)]
  if (recurrence && fireAt < step.now) noteLatePlan(step, job, fireAt)
  step.addDeadline(job, expiryOf(definition, scheduledTime))
  const mayStart = recurrence
    ? overlapActionFor(job) === 'start' && !misfireAwaitsCommands(step, job, scheduledTime)
    : (job.debouncedSince === null || job.runs.length === 0) && judgeWait(job) === 'ready'
  if (!isPaused && mayStart) {
    const row = firstRowOf(job, scheduledTime, content)
    row.recurs = recurrence !== null
    row.isOnlyRun = !recurrence && maySucceedQuickly(job)
    const replaced = job.next?.scheduledTime === scheduledTime ? job.next.position : null
    job.contentAt = step.addFirstRow(job, lane, fireAt, row, replaced ? arrivalOf(replaced) : undefined)
    job.next = { scheduledTime, position: job.contentAt }
  } else {
    // Whether it may start can only be known when it is due.
    job.next = { scheduledTime, position: null }
    step.workingSet.park(job, content)
    if (recurrence) step.addChore(`plan ${lane}`, fireAt, job.id)
  }
}

/** Whether a one-off job's success would change nothing but the job. A named calendar has a count of its jobs. */
function maySucceedQuickly({ runs, waiting, lastFailure, frontier, links, definition }: Job): boolean {
  const isOnlyRun = runs.length + waiting.length === 0 && !lastFailure && !frontier
  return isOnlyRun && !links && calendarNameOf(definition.calendar) === null
}

export function firstRowOf(job: Job, scheduledTime: number, content: Content): DueRow {
  const { id, definition } = job
  const { maxAttempts, timeoutMs, target } = definition
  return {
    jobId: id,
    scheduledTime,
    attempt: 1,
    maxAttempts,
    timeoutMs,
    recurs: false,
    isOnlyRun: false,
    dueAt: null,
    expiresAt: expiryOf(definition, scheduledTime),
    calendar: rowCalendarOf(job, true),
    parent: definition.parent,
    outcomes: outcomesOf(job),
    target,
    content,
  }
}

type OverlapAction = ReturnType<typeof overlapAction>

export function overlapActionFor({ definition, runs, waiting }: Job): OverlapAction {
  return overlapAction(definition.overlap ?? 'allow', runs.length, waiting.length, LIMITS.openRuns)
}

/** Publishes `job.exhausted`, so that a recurring job never stops silently. */
function endSchedule(step: Step, job: Job, content: Content): void {
  const code = runsLeft(job) <= 0 ? 'max_runs' : job.definition.endAt === null ? 'last_occurrence' : 'end_at'
  job.next = null
  step.workingSet.park(job, content)
  finishIfIdle(step, job, 'SUCCEEDED')
  step.emit('job.exhausted', job, { code })
}

/** Whether the job's next run has been dispatched, or is due and waits for its overlap policy to be applied. */
export function isNextRunOverdue(step: Step, job: Job): boolean {
  const { next } = job
  if (!next || job.isPaused) return false
  if (next.position) return step.isDispatched(next.position)
  if (!recurs(job.definition)) return false
  return fireTimeOf(job, next.scheduledTime) <= step.now && !step.core.typeConfigs.get(job.definition.type)?.isPaused
}

/** What `syncWithDispatch` and `startWaitingRuns` may read. They run around every task. */
export function addSyncReads(reads: ReadSet, job: Job, step: Step): void {
  const mustPlan = recurs(job.definition) && isNextRunOverdue(step, job)
  // A late success ends the run whose waiting retry holds the content. The content must then be parked.
  const mayPark = job.next === null && job.contentAt !== null && !step.isDispatched(job.contentAt)
  const mayRelease = job.next?.position === null && !recurs(job.definition)
  if (mustPlan || mayPark || mayRelease || job.waiting.length > 0) reads.addContent(job)
}

/** Dispatch moves only a cursor, and leaves the job's head as it was. This brings the head up to date. */
export function syncWithDispatch(step: Step, job: Job): void {
  if (job.next?.position && isNextRunOverdue(step, job)) {
    openNextAndPlan(step, job, job.next.scheduledTime, job.next.position)
  }
  for (const run of job.runs) {
    if (step.core.due.isTargetAt(run.position) && step.isDispatched(run.position)) completeMessage(step, job, run)
  }
}

/** Decides about an occurrence that is due and that dispatch cannot handle: it was missed, or it may overlap. */
export function syncWithSchedule(step: Step, job: Job): void {
  const { next } = job
  if (!next || !recurs(job.definition) || fireTimeOf(job, next.scheduledTime) > step.commandsUpTo) return
  if (next.position && isFromBeforeOutage(step.core, next.position)) replaceMissed(step, job, next.position)
  else if (!next.position && isNextRunOverdue(step, job)) decideOccurrence(step, job, next.scheduledTime)
}

/**
 * A `plan` chore's own work is done by `syncWithDispatch` and `syncWithSchedule`, which run before it. If the
 * occurrence is still undecided after those, it waits for inputs, and the chore is added again.
 */
export const PLAN_RULE = ifJobExists<ChoreTask>({
  reads(reads, job, _, step) {
    const { next, definition } = job
    if (!next || !recurs(definition)) return
    if (next.position && isFromBeforeOutage(step.core, next.position)) reads.addContent(job)
    if (definition.misfire === 'all' && isMissedTime(step, job, next.scheduledTime)) reads.addManyRunsCost()
  },
  apply(step, job) {
    if (!job.next || job.next.position || !isNextRunOverdue(step, job)) return
    const fireAt = fireTimeOf(job, job.next.scheduledTime)
    step.core.gate.want('commands', fireAt)
    noteLatePlan(step, job, fireAt)
    step.addChoreOnce(`plan ${laneName(job.definition.type, job.definition.target)}`, job.id)
  },
})

/**
 * Whether the command must wait for reports, because it would count open runs that those may have ended. `mayChangeFirst`
 * says that an earlier task of this step is about the job too. That task may resume it, and so make an occurrence overdue.
 */
export function awaitsReports(step: Step, job: Job, task: CommandTask, mayChangeFirst: boolean): boolean {
  const { next, runs, definition } = job
  const mayBeRefused = definition.overlap !== null || runs.length >= LIMITS.openRuns - 1
  const hasOpenRun = runs.length > 0 || (next?.position != null && step.isDispatched(next.position))
  if (!hasOpenRun || task.command instanceof Rejection) return false
  const startsRun = task.command.op === 'trigger' || task.command.op === 'retry'
  const countsRuns = mayBeRefused && (startsRun || isNextRunOverdue(step, job))
  if (!countsRuns && !(mayChangeFirst && recurs(definition))) return false
  task.readAt = Math.min(task.readAt, step.now)
  return !step.core.gate.hasApplied('reports', job.id, task.readAt)
}

export function openNext(step: Step, job: Job, scheduledTime: number, position: RowPosition): void {
  job.next = null
  const { definition } = job
  const expiresAt = expiryOf(definition, scheduledTime)
  openRun(step, job, { scheduledTime, attempt: 1, timeoutMs: definition.timeoutMs, expiresAt }, position)
  job.runCount++
  markUsedUpTo(job, scheduledTime)
}

export function openNextAndPlan(step: Step, job: Job, scheduledTime: number, position: RowPosition): void {
  openNext(step, job, scheduledTime, position)
  if (recurs(job.definition)) planAfter(step, job, scheduledTime)
}

/** Applies the misfire policy, and then the overlap policy, to an occurrence that is due. */
function decideOccurrence(step: Step, job: Job, scheduledTime: number): void {
  const recurrence = recurrenceOf(job)!
  const afterMisfire = firstToRun(step, job, recurrence, scheduledTime)
  if (afterMisfire !== scheduledTime) return planNextRun(step, job, afterMisfire, step.workingSet.content(job))
  if (misfireAwaitsCommands(step, job, scheduledTime)) return
  // A run that will be skipped must not replace the open runs, nor take the one place in their queue.
  if (isSkippedByCalendar(step, job, scheduledTime)) return skipUnstartedRun(step, job, scheduledTime, CALENDAR_SKIP)

  const { gate } = step.core
  const fireAt = fireTimeOf(job, scheduledTime)
  const action = overlapActionFor(job)
  // A report can only end a run, so an occurrence that may start anyway need not wait for any.
  if (action !== 'start' && !gate.hasApplied('reports', job.id, fireAt)) return
  if (action === 'skip') {
    // Any others that are overdue would be skipped too, and one event stands for them all.
    const knownUpTo = Math.min(step.commandsUpTo, gate.progress.reports.appliedFor(job.id))
    const last = recurrence.latest(scheduledTime, Math.max(scheduledTime, knownUpTo - (job.definition.spreadMs ?? 0)))
    skipForOverlap(step, job, scheduledTime, last)
    return planAfter(step, job, last)
  }
  admitOccurrence(step, job, scheduledTime, action)
  planAfter(step, job, scheduledTime)
}

/** An edit is about to replace a due occurrence. If the overlap policy allows, it runs under the old definition. */
export function decideBeforeEdit(step: Step, job: Job, scheduledTime: number): void {
  const action = overlapActionFor(job)
  if (action === 'skip') skipForOverlap(step, job, scheduledTime, scheduledTime)
  else admitOccurrence(step, job, scheduledTime, action)
}

function skipForOverlap(step: Step, job: Job, first: number, last: number): void {
  const rest = last > first ? `; so were all up to ${new Date(last).toISOString()}` : ''
  const error = `it was skipped, since ${job.runs.length + job.waiting.length} earlier runs had not ended${rest}`
  markUsedUpTo(job, first)
  skipRun(step, job, first, { next_run_at: undefined, code: 'overlap', error })
}

export const CALENDAR_SKIP: EventDetails = { code: 'calendar', error: 'its calendar was closed at its scheduled time' }

export function isSkippedByCalendar({ core }: Step, { definition }: Job, scheduledTime: number): boolean {
  const calendar = definition.calendar === null ? undefined : findCalendar(core.calendars, definition.calendar)
  return calendar !== undefined && isSkippedBy(calendar, timezoneOf(definition), scheduledTime)
}

/** Ends a run that has no attempt running: an open one, one that waits for room, or the job's next. */
export function skipUnstartedRun(step: Step, job: Job, scheduledTime: number, details: EventDetails): void {
  const run = job.runs.find((other) => other.scheduledTime === scheduledTime)
  if (run) {
    step.abort(job, run)
    return skipOpenRun(step, job, run, details)
  }
  const isNext = job.next?.scheduledTime === scheduledTime
  const goesOn = isNext && recurs(job.definition)
  if (isNext) job.next = null
  else job.waiting = job.waiting.filter((time) => time !== scheduledTime)
  step.workingSet.save(job)
  if (!goesOn) finishIfIdle(step, job, statusAfterSkip(job))
  skipRun(step, job, scheduledTime, details)
  if (!goesOn) return
  markUsedUpTo(job, scheduledTime)
  planAfter(step, job, scheduledTime)
}

function admitOccurrence(step: Step, job: Job, scheduledTime: number, action: Exclude<OverlapAction, 'skip'>): void {
  const fireAt = fireTimeOf(job, scheduledTime)
  markUsedUpTo(job, scheduledTime)
  job.runCount++
  if (action === 'replace') for (const run of job.runs) cancelRun(step, job, run)
  if (action === 'wait') job.waiting.push(scheduledTime)
  else addRun(step, job, scheduledTime, fireAt)
  noteLatePlan(step, job, fireAt)
}

/** A paced run may be held back for as long as its key is, so the watermark does not wait for it. */
function noteLatePlan({ core, now }: Step, { definition }: Job, dueAt: number): void {
  if (!isPacedLane(core, definition.type)) core.watermark.noteLatePlan(dueAt, now)
}

/** Counts from the scheduled instant and never from now, so a late shard shifts nothing. */
function planAfter(step: Step, job: Job, scheduledTime: number): void {
  job.next = null
  planNextRun(step, job, recurrenceOf(job)!.next(scheduledTime), step.workingSet.content(job))
}

/** Opens a run with a row of its own, apart from the job's next. */
export function addRun(
  step: Step,
  job: Job,
  scheduledTime: number,
  fireAt: number,
  row = firstRowOf(job, scheduledTime, step.workingSet.content(job)),
  lane = laneName(job.definition.type, job.definition.target),
  arrival?: number,
): void {
  job.earliestTime = Math.min(job.earliestTime, scheduledTime)
  step.addDeadline(job, row.expiresAt)
  openRun(step, job, row, step.addFirstRow(job, lane, Math.max(fireAt, scheduledTime), row, arrival))
}

/** Whether a backfilled, missed or retried run may open. Half of the limit is kept free for the schedule's own runs. */
export function hasRoom({ definition, runs, debouncedSince }: Job): boolean {
  return runs.length < (definition.overlap === null && debouncedSince === null ? LIMITS.openRuns / 2 : 1)
}

/** Opens waiting runs as far as there is room, and holds the next occurrence back if it would then overlap them. */
export function startWaitingRuns(step: Step, job: Job): void {
  while (job.waiting.length > 0 && !job.isPaused && hasRoom(job)) addRun(step, job, job.waiting.shift()!, step.now)
  if (job.definition.overlap !== null && job.next?.position && overlapActionFor(job) !== 'start') {
    planNextRun(step, job, job.next.scheduledTime, step.workingSet.content(job))
  }
}

/** Replaces the row of an occurrence that was missed with what the job's misfire policy asks for. */
export function replaceMissed(step: Step, job: Job, { sequence }: RowPosition): void {
  const run = job.runs.find(({ position }) => position.sequence === sequence)
  if (run) return moveRun(step, job, run, step.now)
  if (job.next?.position?.sequence !== sequence) return
  planNextRun(step, job, job.next.scheduledTime, step.workingSet.content(job))
}
