// The ops that act on a job without changing its definition. `retry` is in retries.ts.
import type { Command } from '../../../model/command'
import { recurs } from '../../../model/definition'
import { LIMITS } from '../../../model/limits'
import { invalidField, Rejection } from '../../../model/rejection'
import { fireTimeOf, recurrenceOf, unboundedRecurrenceOf } from '../../../model/schedule'
import { occurrences } from '../../../model/time/recurrence'
import { isCancelledByDependency } from '../links'
import type { Job, Run } from '../state'
import type { Step } from '../step'
import { hasUnendedRun, refuseExpiredRun } from './job-times'
import { recordBackfill, skipOccurrences } from './misfires'
import { addRun, firstRowOf, openNext, overlapActionFor, planNextRun } from './occurrences'
import type { OpRule } from './op-rule'
import { liftKeyHold } from './paced-runs'
import { cancelRun, finishIfIdle, moveRun, pushRecent, recallExecution, reopen, withCommandTrace } from './runs'

export const CANCEL_OP: OpRule = {
  acceptsFinished: isCancelledByDependency,
  reads(reads, job) {
    if (job.waiting.length > 0) reads.addManyRunsCost()
  },
  apply(step, job) {
    if (job.wait) job.wait.cancelledRunTime = null
    const unstartedTimes = [...job.waiting.splice(0), ...(job.next ? [job.next.scheduledTime] : [])]
    job.next = null
    job.isPaused = false
    job.isStopped = recurs(job.definition)
    if (job.runs.length === 0) finishIfIdle(step, job, 'CANCELLED')
    for (const run of job.runs) cancelRun(step, job, run)
    // A dispatched row that only holds the content would keep its lane, which counts towards the limit of types.
    if (job.contentAt) step.workingSet.park(job, step.workingSet.content(job))
    for (const scheduledTime of unstartedTimes) {
      pushRecent(job.endedRuns, { scheduledTime, attempts: 0, wasCancelled: true })
      step.emit('run.cancelled', job, { scheduled_time: scheduledTime })
    }
    return { event: 'job.cancelled', job }
  },
}

export const PAUSE_OP: OpRule = {
  reads: (reads, job) => reads.addRunRows(job),
  apply(step, job) {
    if (job.isPaused) return { event: 'job.unchanged', job }
    pause(step, job)
    return { event: 'job.paused', job }
  },
}

/** Holds every run that has not been dispatched, or that was dispatched early and is not due yet. */
function pause(step: Step, job: Job): void {
  job.isPaused = true
  for (const run of job.runs) {
    if (!step.isDispatched(run.position)) {
      // A run that waits for its calendar is due already, and the calendar may change during the pause.
      const dueAt = run.position.isCalendarWait ? step.now : step.workingSet.dueAtOf(run.position)
      moveRun(step, job, run, run.heldFireAt ?? dueAt)
    } else if (isInsideLead(step, run)) recallExecution(step, job, run)
  }
  if (job.next) planNextRun(step, job, job.next.scheduledTime, step.workingSet.content(job))
}

function isInsideLead({ core, workingSet, now }: Step, { position, start }: Run): boolean {
  const leadMs = core.typeConfigs.get(core.due.nameAt(position))?.leadMs ?? 0
  return leadMs > 0 && !start && workingSet.dueAtOf(position) > now
}

/** Pauses a job for which a rule has thrown. It must not work out any schedule, since that may be what throws. */
export function setAside(step: Step, job: Job, error: string): void {
  if (job.isPaused || job.ending) return
  if (job.next?.position && step.isDispatched(job.next.position)) {
    const { scheduledTime, position } = job.next
    openNext(step, job, scheduledTime, position)
    // Resuming the job skips this placeholder for its next occurrence, and goes on from the real one.
    if (recurs(job.definition)) job.next = { scheduledTime: scheduledTime + 1, position: null }
  }
  pause(step, job)
  job.version++
  step.workingSet.save(job)
  step.emit('job.paused', job, { code: 'internal_error', error })
  step.core.quarantine.notePaused({ jobId: job.id, type: job.definition.type, error })
}

/** A recurring job skips what came due while it was paused. Anything else that is overdue runs now. */
export const RESUME_OP: OpRule = {
  reads: (reads, job) => reads.addRunRows(job),
  apply(step, job) {
    if (!job.isPaused) return { event: 'job.unchanged', job }
    job.isPaused = false
    for (const run of job.runs) {
      if (isOverdueRecall(step, job, run)) {
        job.runCount--
        cancelRun(step, job, run)
      } else if (run.heldFireAt !== null) moveRun(step, job, run, run.heldFireAt)
    }
    if (job.next) {
      const { scheduledTime } = job.next
      const cameDueMeanwhile = recurs(job.definition) && fireTimeOf(job, scheduledTime) <= step.commandsUpTo
      if (cameDueMeanwhile) skipPausedOccurrences(step, job, scheduledTime, step.commandsUpTo)
      else planNextRun(step, job, scheduledTime, step.workingSet.content(job))
    }
    return { event: 'job.resumed', job }
  },
}

/** An occurrence that a lead had published, that the pause took back, and that has come due since. */
function isOverdueRecall(step: Step, job: Job, { heldFireAt, scheduledTime, formerSequences }: Run): boolean {
  const wasRecalled = formerSequences.length > 0 && heldFireAt === fireTimeOf(job, scheduledTime)
  return wasRecalled && recurs(job.definition) && job.next !== null && heldFireAt <= step.commandsUpTo
}

function skipPausedOccurrences(step: Step, job: Job, first: number, until: number): void {
  const following = recurrenceOf(job)!.next(until)
  const error = 'this run and all others until now came due while the job was paused'
  skipOccurrences(step, job, first, following ?? until, { next_run_at: following ?? undefined, code: 'paused', error })
  planNextRun(step, job, following, step.workingSet.content(job))
}

/** Runs the job now, even if it is paused or its calendar is closed: a recurring job once more, and a one-off job instead of later. */
export const TRIGGER_OP: OpRule = {
  acceptsFinished: ({ ending }) => ending!.status !== 'CANCELLED',
  reads: (reads, job) => reads.addRunRows(job),
  apply(step, job, command) {
    const scheduledTime = trigger(step, job, command)
    liftKeyHold(step, job)
    return { event: 'job.updated', job, scheduledTime }
  },
}

/** Returns the time of the run that it starts. */
function trigger(step: Step, job: Job, { changes: { trace } }: Command): number {
  const recurrence = unboundedRecurrenceOf(job)
  const [run] = job.runs
  if (!recurrence && run) {
    if (step.isDispatched(run.position)) throw new Rejection('conflict', 'the job has been dispatched already')
    // No run is dispatched before its scheduled time. A run that was retried before that time is replaced below.
    if (run.scheduledTime <= step.now) {
      moveRun(step, job, run, step.now, { isHeld: false, trace, ignoresCalendar: true })
      return run.scheduledTime
    }
  }
  const action = overlapActionFor(job)
  if (action === 'skip') {
    const count = job.runs.length + job.waiting.length
    throw new Rejection('conflict', `the job has ${count} runs that have not ended, and may not overlap them`)
  }
  if (!recurrence) job.next = null

  const isTaken = (time: number): boolean =>
    hasUnendedRun(job, time) ||
    recurrence?.next(time - 1) === time ||
    job.endedRuns.some((run) => run.scheduledTime === time)
  let time = step.now
  while (isTaken(time)) time++
  const replaced = action === 'replace' || !recurrence ? [...job.runs] : []
  const row = { ...firstRowOf(job, time, step.workingSet.content(job)), calendar: null }
  if (action === 'wait') job.waiting.push(time)
  else addRun(step, job, time, time, withCommandTrace(row, trace))
  for (const run of replaced) cancelRun(step, job, run)
  return time
}

/** Runs the past occurrences in a range, in order. */
export const BACKFILL_OP: OpRule = {
  acceptsFinished: ({ ending }) => ending!.status !== 'CANCELLED',
  reads(reads, job) {
    reads.addManyRunsCost()
    // Dropping a failed run releases its key, which may be that of a type which the job no longer has.
    if (job.lastFailure) reads.addFailedRun(job.id, job, job.lastFailure.scheduledTime)
  },
  apply(step, job, { range }) {
    const { times, until } = timesToBackfill(step, job, range!)
    if (times.length === 0) return { event: 'job.unchanged', job }
    job.waiting.push(...times)
    job.ending = null
    // Otherwise a paused job would run these times again when it is resumed.
    if (job.next && job.next.scheduledTime <= until) skipPausedOccurrences(step, job, job.next.scheduledTime, step.now)
    recordBackfill(job, times[0]!, times.at(-1)!)
    for (const time of times.filter((time) => time >= job.earliestTime)) {
      step.workingSet.saveFailedRun(job.id, time, null)
      reopen(step, job, time)
    }
    job.earliestTime = Math.min(job.earliestTime, times[0]!)
    return { event: 'job.updated', job }
  },
}

function timesToBackfill(
  step: Step,
  job: Job,
  { from, to }: NonNullable<Command['range']>,
): { times: number[]; until: number } {
  const recurrence = unboundedRecurrenceOf(job)
  if (!recurrence) throw new Rejection('conflict', 'only a recurring job can be backfilled')
  if (from > step.now) throw invalidField('from', 'is in the future')
  // The job's next occurrence and all later ones will run by its schedule, so they are left out.
  const until = Math.min(to, step.now, job.next && !job.isPaused ? job.next.scheduledTime - 1 : Infinity)
  const found = occurrences(recurrence, from, until, LIMITS.waitingRuns + 1)
  const times = found.filter((time) => !hasUnendedRun({ ...job, next: null }, time))
  if (found.length > LIMITS.waitingRuns || job.waiting.length + times.length > LIMITS.waitingRuns) {
    const cause = `would have more than ${LIMITS.waitingRuns} runs wait: backfill a shorter range`
    throw invalidField('to', cause, 'too_large')
  }
  if (times.length > 0) refuseExpiredRun(step, job, times[0]!)
  return { times, until }
}
