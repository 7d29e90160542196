import type { Content } from '../../model/definition'
import { LIMITS } from '../../model/limits'
import { Cron } from '../../schedule/cron'
import { MINUTE_MS } from '../../schedule/duration'
import { finishIfIdle, moveRun } from './runs'
import type { DueRow, Job, Position } from './state'
import type { Memory, Step } from './step'

// How a job's next run is planned, and how it becomes an open run.

/** An occurrence is missed if it was due this long before the shard came back. A backlog is no miss. */
export const MISFIRE_AFTER_MS = MINUTE_MS

export function cronOf({ definition: { cron, timezone } }: Job): Cron | null {
  return cron === null ? null : Cron.parse(cron, timezone)
}

export function isMissed({ resumedAt }: Memory, position: Position, row: DueRow): boolean {
  return row.recurs && position.fireAt < resumedAt - MISFIRE_AFTER_MS
}

/** Makes `wantedTime` the job's next run, with this content. */
export function plan(step: Step, job: Job, wantedTime: number, content: Content): void {
  const scheduledTime = skipMissed(step, job, wantedTime)
  if (job.runs.length < LIMITS.openRuns) {
    const { type, maxAttempts, timeoutMs, cron } = job.definition
    const row = { jobId: job.id, scheduledTime, attempt: 1, maxAttempts, timeoutMs, recurs: cron !== null, content }
    job.contentAt = step.ledger.addRow(type, scheduledTime, row)
    job.next = { scheduledTime, position: job.contentAt }
  } else {
    // Whether there is room for one more run can only be known when it is due.
    job.next = { scheduledTime, position: null }
    step.ledger.park(job, content)
    step.reminder('plan', scheduledTime).push(job.id)
  }
  step.ledger.save(job)
}

/** Of the occurrences that passed while the shard was down, only the latest runs. One event stands for the rest. */
function skipMissed(step: Step, job: Job, scheduledTime: number): number {
  const { resumedAt } = step.memory
  const latest =
    scheduledTime < resumedAt - MISFIRE_AFTER_MS ? cronOf(job)?.latest(scheduledTime, resumedAt) : undefined
  if (latest === undefined || latest === scheduledTime) return scheduledTime
  const error = `this run and all others before ${new Date(latest).toISOString()} were missed while no server was running`
  step.emit('run.skipped', job, { scheduled_time: scheduledTime, next_run_at: latest, code: 'misfire', error })
  return latest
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
    step.emit('run.skipped', job, { scheduled_time: scheduledTime, next_run_at: undefined, code: 'overlap', error })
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
    start: null,
  })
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
