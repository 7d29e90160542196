// Rewinding undoes what a shard planned while its clock was ahead.
//
// Say that an hourly job is next due at 10:00, and at 09:30 the clock jumps a day forward. To the shard that looks
// like an outage: it skips a day of occurrences, runs the latest (tomorrow's 09:00), and plans tomorrow's 10:00. When
// the clock is put right, the job would stay silent for a day, and a retry would wait a day too long.
//
// So a job that has skipped occurrences or has planned a retry has a `rewind` wakeup, far ahead. When the clock goes
// back, the core makes all of those due at once. The job then moves back to the first occurrence that it skipped and
// that is still to come. The invariant is that no occurrence runs twice. The job's `frontier` is the occurrence that it
// had reached. Before the frontier it runs only occurrences inside its `skippedSpans`, so tomorrow's 09:00 does not run again.

import { recurrenceOf } from '../../../../model/schedule'
import { moveAttempt } from '../attempts/outcomes'
import type { Context } from '../context'
import { type Job, nextRunOf, tokenOf } from '../job'
import { firstUnused } from './misfires'
import { planNextRun } from './next-run'

export function rewind(job: Job, context: Context): void {
  const { now } = context
  for (const run of job.runs) {
    // A retry that was planned in what is now the future keeps its delay, counted from now.
    const { retriedAt, dueAt } = run
    if (retriedAt !== null && retriedAt > now && tokenOf(run) === null) {
      moveAttempt(run, now + dueAt - retriedAt, context)
    }
  }

  const [recurrence, next] = [recurrenceOf(job), nextRunOf(job)]
  const soonest = recurrence?.next(now) ?? null
  if (!recurrence || !next || soonest === null) return
  const frontier = Math.max(next.scheduledTime, job.frontier ?? 0)
  const resumeAt = firstUnused(job, recurrence, soonest, frontier)
  if (resumeAt >= next.scheduledTime) return
  job.frontier = frontier
  planNextRun(job, resumeAt, context)
}
