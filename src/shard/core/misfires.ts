import type { Cron } from '../../schedule/cron'
import { DAY_MS, MINUTE_MS } from '../../schedule/duration'
import { remember, skip } from './runs'
import type { DueRow, Job, Position } from './state'
import type { Memory, Step } from './step'

// What becomes of a recurring job's occurrences when the shard was down, or its clock was wrong.
//
// A clock that leaps forward looks like downtime, and occurrences are passed over. If it is put right, they are still
// to come. So a job notes the spans that it passed over. Rewound, it runs those and only those, up to its frontier.

/** An occurrence is missed if it was due this long before the shard came back. A backlog is no miss. */
export const MISFIRE_AFTER_MS = MINUTE_MS
/** How long a clock may stay ahead for that to work. */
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
  useUpTo(job, scheduledTime)
  notePassedOver(step, job, scheduledTime + 1, latest)
  return latest
}

export function notePassedOver(step: Step, job: Job, from: number, until: number): void {
  // Whatever lies before the frontier has run, or is in a span already.
  const span = { from: Math.max(from, job.frontier ?? 0), until }
  if (span.from >= span.until) return
  remember(job.passedOver, span)
  step.reminder('rewind', step.now + REWIND_WINDOW_MS).push(job.id)
}

/** A rewound job has come to this occurrence, so none up to it may be run again. */
export function useUpTo(job: Job, scheduledTime: number): void {
  if (job.frontier === null) return
  job.passedOver = job.passedOver
    .map(({ from, until }) => ({ from: Math.max(from, scheduledTime + 1), until }))
    .filter(({ from, until }) => from < until)
  if (scheduledTime >= job.frontier) job.frontier = null
}

/** The first occurrence from this one on that has not been run ahead of its time. */
export function firstUnspent(job: Job, cron: Cron, scheduledTime: number, frontier = job.frontier): number {
  if (frontier === null || scheduledTime >= frontier) return scheduledTime
  const candidates = job.passedOver.flatMap(({ from, until }) => {
    const first = cron.next(Math.max(from, scheduledTime) - 1)
    return first !== null && first < until ? first : []
  })
  return Math.min(cron.next(frontier - 1) ?? frontier, ...candidates)
}

/** If occurrences that the job passed over are still to come after all, rewinds it and returns the first of them. */
export function rewoundTime(step: Step, job: Job, cron: Cron): number | null {
  const soonest = cron.next(step.now)
  if (!job.next || soonest === null) return null
  const frontier = Math.max(job.next.scheduledTime, job.frontier ?? 0)
  const resumeAt = firstUnspent(job, cron, soonest, frontier)
  if (resumeAt >= job.next.scheduledTime) return null
  job.frontier = frontier
  return resumeAt
}
