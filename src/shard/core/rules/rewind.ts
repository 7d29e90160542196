// Rewinding undoes what a shard planned while its clock was ahead.
//
// Say that an hourly job is next due at 10:00, and at 09:30 the clock jumps a day forward. To the shard that looks
// like an outage: it skips a day of occurrences, runs the latest (tomorrow's 09:00), and plans tomorrow's 10:00. When
// the clock is put right, the job would stay silent for a day, and a retry would wait a day too long.
//
// So whatever skips occurrences or plans a retry also adds a `rewind` chore, far ahead. When the clock goes back, the
// core makes all such chores due at once. The rule here then moves the job back to the first occurrence that it skipped
// and that is still to come. The invariant is that no occurrence runs twice. The job's `passedOver` lists the spans that
// it skipped, and its `frontier` is the occurrence that it had reached. Before the frontier it runs only occurrences
// inside those spans, so tomorrow's 09:00 does not run again.
import { recurrenceOf } from '../../../model/schedule'
import type { Job } from '../state'
import type { Step } from '../step'
import type { ChoreTask } from '../tasks'
import { firstUnused } from './misfires'
import { planNextRun } from './occurrences'
import { ifJobExists } from './rule'
import { fireAtOf, moveRun } from './runs'

export const REWIND_RULE = ifJobExists<ChoreTask>({
  reads(reads, job) {
    reads.addContent(job)
    reads.addRunRows(job)
  },
  apply(step, job) {
    rewindRetries(step, job)
    rewindSchedule(step, job)
  },
})

/** A retry that was planned in what is now the future keeps its delay, counted from now. */
function rewindRetries(step: Step, job: Job): void {
  for (const run of job.runs) {
    const { movedAt, position } = run
    const waitsTooLong = movedAt !== null && movedAt > step.now && !step.isDispatched(position)
    if (waitsTooLong) moveRun(step, job, run, step.now + fireAtOf(run) - movedAt)
  }
}

function rewindSchedule(step: Step, job: Job): void {
  const recurrence = recurrenceOf(job)
  const soonest = recurrence?.next(step.now) ?? null
  if (!recurrence || !job.next || soonest === null) return
  const frontier = Math.max(job.next.scheduledTime, job.frontier ?? 0)
  const resumeAt = firstUnused(job, recurrence, soonest, frontier)
  if (resumeAt >= job.next.scheduledTime) return
  job.frontier = frontier
  planNextRun(step, job, resumeAt, step.workingSet.content(job))
}
