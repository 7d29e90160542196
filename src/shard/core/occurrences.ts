import type { Content } from '../../model/definition'
import { LIMITS } from '../../model/limits'
import { Cron } from '../../schedule/cron'
import { firstUnspent, rewoundTime, skipMissed, useUpTo } from './misfires'
import { finishIfIdle, moveRun, skip } from './runs'
import type { Job, Position } from './state'
import type { Step } from './step'

// How a job's next run is planned, and how it becomes an open run.

function cronOf({ definition: { cron, timezone } }: Job): Cron | null {
  return cron === null ? null : Cron.parse(cron, timezone)
}

/** Makes `wantedTime` the job's next run, with this content. */
export function plan(step: Step, job: Job, wantedTime: number, content: Content): void {
  const cron = cronOf(job)
  let scheduledTime = cron ? firstUnspent(job, cron, wantedTime) : wantedTime
  reopenIfCancelled(step, job, scheduledTime)
  if (cron) scheduledTime = firstUnspent(job, cron, skipMissed(step, job, cron, scheduledTime))
  reopenIfCancelled(step, job, scheduledTime)

  if (job.runs.length < LIMITS.openRuns) {
    const { type, maxAttempts, timeoutMs } = job.definition
    const row = { jobId: job.id, scheduledTime, attempt: 1, maxAttempts, timeoutMs, recurs: cron !== null, content }
    job.contentAt = step.ledger.addRow(type, scheduledTime, row)
    job.next = { scheduledTime, position: job.contentAt }
  } else {
    // Whether there is room for one more run can only be known when it is due.
    job.next = { scheduledTime, position: null }
    step.ledger.park(job, content)
    step.reminder(`plan ${job.definition.type}`, scheduledTime).push(job.id)
  }
  step.ledger.save(job)
}

/** A run that was cancelled has ended, so using its key again must be announced. */
function reopenIfCancelled(step: Step, job: Job, scheduledTime: number): void {
  const index = job.endedRuns.findIndex((run) => run.scheduledTime === scheduledTime && run.wasCancelled)
  if (index < 0) return
  job.endedRuns.splice(index, 1)
  step.emit('run.reopened', job, { scheduled_time: scheduledTime, next_run_at: scheduledTime })
}

/** Brings back retries and occurrences that were planned by a clock that was ahead. */
export function rewind(step: Step, job: Job): void {
  for (const run of job.runs) {
    const { movedAt, position } = run
    const waitsTooLong = movedAt !== null && movedAt > step.now && !step.isDispatched(position)
    if (waitsTooLong) moveRun(step, job, run, step.now + position.fireAt - movedAt)
  }
  const cron = cronOf(job)
  const resumeAt = cron && rewoundTime(step, job, cron)
  if (resumeAt !== null) plan(step, job, resumeAt, step.ledger.content(job))
}

/** Whether `catchUp` has anything to do. */
export function isBehind(step: Step, { next }: Job): boolean {
  if (!next) return false
  return next.position ? step.isDispatched(next.position) : next.scheduledTime <= step.now
}

/** Dispatch moves only a cursor. This brings the job's head up to date with it, before anything else looks. */
export function catchUp(step: Step, job: Job): void {
  if (!job.next || !isBehind(step, job)) return
  const { scheduledTime, position } = job.next
  if (position) {
    openRun(step, job, scheduledTime, position)
    planAfter(step, job, scheduledTime)
  } else if (job.runs.length < LIMITS.openRuns) {
    plan(step, job, scheduledTime, step.ledger.content(job))
  } else {
    const error = `${LIMITS.openRuns} earlier runs of this job are still open`
    skip(step, job, scheduledTime, { next_run_at: undefined, code: 'overlap', error })
    useUpTo(job, scheduledTime)
    planAfter(step, job, scheduledTime)
  }
}

export function openRun(step: Step, job: Job, scheduledTime: number, position: Position): void {
  job.next = null
  job.runs.push({
    scheduledTime,
    attempt: 1,
    timeoutMs: job.definition.timeoutMs,
    position,
    formerSequences: [],
    losses: 0,
    movedAt: null,
    start: null,
  })
  useUpTo(job, scheduledTime)
  step.ledger.save(job)
}

/** Counts from the scheduled instant and never from now, so a late shard shifts nothing. */
function planAfter(step: Step, job: Job, scheduledTime: number): void {
  const following = cronOf(job)?.next(scheduledTime) ?? null
  job.next = null
  if (following !== null) plan(step, job, following, step.ledger.content(job))
  else finishIfIdle(step, job, 'SUCCEEDED')
}

/** Replaces a missed row, which holds its lane up until then. */
export function replaceMissed(step: Step, job: Job, { sequence }: Position): void {
  const run = job.runs.find(({ position }) => position.sequence === sequence)
  if (run) moveRun(step, job, run, step.now)
  else if (job.next?.position?.sequence === sequence) plan(step, job, job.next.scheduledTime, step.ledger.content(job))
}
