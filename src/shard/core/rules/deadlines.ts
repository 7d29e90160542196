// A job with `expire_after` gives each run a deadline, after which no attempt starts. Three things enforce it. Dispatch
// stops at a row that has expired. A worker drops an execution that has. And a `deadline` chore ends a run that nothing
// else would look at, such as one in a paced backlog or one that is queued with no worker.
import { recurs } from '../../../model/definition'
import { expiryOf } from '../../../model/schedule'
import type { Job, RowPosition } from '../state'
import type { BlockedRowTask, ChoreTask } from '../tasks'
import { addBlockedRow, runAtRow } from './blocked-rows'
import { skipUnstartedRun } from './occurrences'
import { ifJobExists } from './rule'
import { expirySkip } from './runs'

/** A worker may have started an attempt just in time. Its report gets this long to arrive. */
const START_REPORT_GRACE_MS = 5000

export const EXPIRED_ROW_RULE = ifJobExists<BlockedRowTask>({
  reads: addBlockedRow,
  apply(step, job, { position }) {
    const run = runAtRow(job, position)
    if (run) skipUnstartedRun(step, job, run.scheduledTime, expirySkip(step.workingSet.row(position).expiresAt!))
  },
})

export const DEADLINE_RULE = ifJobExists<ChoreTask>({
  reads(reads, job, _, { now }) {
    if (expiredRuns(job, now).length > 0) reads.addContent(job)
    if (job.waiting.length > 0) reads.addManyRunsCost()
  },
  apply(step, job) {
    // A command that is still unread may have moved a later deadline.
    for (const { scheduledTime, expiresAt, position } of expiredRuns(job, step.commandsUpTo)) {
      const heardBy = expiresAt + START_REPORT_GRACE_MS
      const mayHaveStarted =
        position &&
        step.isDispatched(position) &&
        (step.now < heardBy || !step.core.gate.hasApplied('reports', job.id, heardBy))
      if (mayHaveStarted) step.addDeadline(job, heardBy)
      else skipUnstartedRun(step, job, scheduledTime, expirySkip(expiresAt))
    }
  },
})

interface ExpiredRun {
  scheduledTime: number
  expiresAt: number
  position?: RowPosition | null
}

/** The runs whose deadline is before this time, and that have no attempt running. */
function expiredRuns({ definition, runs, waiting, next, isPaused }: Job, time: number): ExpiredRun[] {
  // Resuming a recurring job skips all that came due while it was paused.
  const unopened = [
    ...waiting.map((scheduledTime) => ({ scheduledTime })),
    ...(next && !(isPaused && recurs(definition)) ? [next] : []),
  ]
  return [
    ...runs.filter(({ start }) => !start),
    ...unopened.map((run) => ({ ...run, expiresAt: expiryOf(definition, run.scheduledTime) })),
  ].flatMap((run) => (run.expiresAt !== null && run.expiresAt < time ? { ...run, expiresAt: run.expiresAt } : []))
}
