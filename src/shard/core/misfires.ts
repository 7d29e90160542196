import type { Cron } from '../../schedule/cron'
import { DAY_MS, MINUTE_MS } from '../../schedule/duration'
import { skip } from './runs'
import type { DueRow, Job, Position } from './state'
import type { Memory, Step } from './step'

// What becomes of a recurring job's occurrences when the shard was down, or its clock was wrong.

/** An occurrence is missed if it was due this long before the shard came back. A backlog is no miss. */
export const MISFIRE_AFTER_MS = MINUTE_MS
/** A clock that leapt forward and is put right within this time costs no recurring job its runs. */
const REWIND_WINDOW_MS = 30 * DAY_MS

export function isMissed({ checkpoint }: Memory, position: Position, row: DueRow): boolean {
  return row.recurs && position.fireAt < checkpoint.resumedAt - MISFIRE_AFTER_MS
}

/** The occurrence that runs in place of this one, if it was missed by then. */
export function latestInsteadOf(cron: Cron, scheduledTime: number, resumedAt: number): number {
  return scheduledTime < resumedAt - MISFIRE_AFTER_MS ? cron.latest(scheduledTime, resumedAt) : scheduledTime
}

/** Of the occurrences that passed while the shard was down, only the latest runs. One event stands for the rest. */
export function skipMissed(step: Step, job: Job, cron: Cron, scheduledTime: number): number {
  const latest = latestInsteadOf(cron, scheduledTime, step.memory.checkpoint.resumedAt)
  if (latest === scheduledTime) return scheduledTime
  const error = `this run and all others before ${new Date(latest).toISOString()} were missed while no server was running`
  skip(step, job, scheduledTime, { next_run_at: latest, code: 'misfire', error })
  job.skipped = { from: scheduledTime + 1, until: latest }
  step.reminder('rewind', step.now + REWIND_WINDOW_MS).push(job.id)
  return latest
}

/**
 * If the occurrences that a job skipped are still to come after all, returns the first of them. What it ran while
 * the clock was ahead is noted, so that it is not run again.
 */
export function rewoundTime(step: Step, job: Job, cron: Cron): number | null {
  const { skipped, next, ranAhead } = job
  const resumeAt = skipped && cron.next(Math.max(step.now, skipped.from - 1))
  if (!skipped || !next || resumeAt === null || resumeAt >= skipped.until) return null
  job.skipped = null
  job.ranAhead = {
    from: Math.min(skipped.until, ranAhead?.from ?? Infinity),
    until: Math.max(next.scheduledTime, ranAhead?.until ?? 0),
  }
  return resumeAt
}

export function passOverRanAhead({ ranAhead }: Job, cron: Cron, scheduledTime: number): number {
  const hasRun = ranAhead !== null && scheduledTime >= ranAhead.from && scheduledTime < ranAhead.until
  return hasRun ? (cron.next(ranAhead.until - 1) ?? ranAhead.until) : scheduledTime
}
