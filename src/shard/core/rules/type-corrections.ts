// A job whose type was mistyped is queued on a topic that no worker reads. An edit of its type takes its runs along.
import type { Content } from '../../../model/definition'
import type { Definition } from '../../../model/job-fields'
import { fireTimeOf } from '../../../model/schedule'
import { laneName } from '../../../model/target'
import type { Job } from '../state'
import type { Step } from '../step'
import { detailsOf } from './history'
import { firstRowOf } from './occurrences'
import { moveRun } from './runs'

/** A job that no worker has ever started has no attempt that a second execution could repeat. */
export function correctsType({ definition, history, runs }: Job, { type }: Definition): boolean {
  return type !== definition.type && history.length === 0 && runs.every(({ start }) => !start)
}

/** Gives each open run a row of the job's new definition, under the same run key. */
export function moveRunsToNewType(step: Step, job: Job, content: Content): void {
  const { type, target, maxAttempts } = job.definition
  for (const run of job.runs) {
    const details = step.isDispatched(run.position) && detailsOf(step, run)
    const row = { ...firstRowOf(job, run.scheduledTime, content), maxAttempts: run.attemptsBefore + maxAttempts }
    step.abort(job, run)
    run.timeoutMs = row.timeoutMs
    run.expiresAt = row.expiresAt
    step.addDeadline(job, row.expiresAt)
    moveRun(step, job, run, fireTimeOf(job, run.scheduledTime), { row, lane: laneName(type, target) })
    if (details) step.emit('run.retrying', job, { ...details, code: 'type_changed' })
  }
}
