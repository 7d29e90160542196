// The op `delete`: it cancels a job, and removes its head, its content and its failed runs from the store.
import { runKey } from '../../../model/events'
import type { Step } from '../step'
import type { ChoreTask } from '../tasks'
import { sequenceOnly, timeInSubject } from './chores'
import type { OpRule } from './op-rule'
import { CANCEL_OP } from './operator-commands'
import type { Rule } from './rule'

/** A recurring job can have millions of failed runs. The command's own step takes the first, and chores take the rest. */
const SCAN_BYTES = { first: 16 * 1024, later: 512 * 1024 }

export const DELETE_OP: OpRule = {
  acceptsFinished: () => true,
  reads(reads, job, command) {
    CANCEL_OP.reads!(reads, job, command)
    if (!job.lastFailure) return
    // A job that was never changed and has had one run has no other failed run, which spares it a scan.
    if (job.version === 1 && job.runCount <= 1) reads.addFailedRun(job.id, job, job.lastFailure.scheduledTime)
    else reads.addFailedRunsFrom(job.id, 0, SCAN_BYTES.first + job.contentBytes)
  },
  apply(step, job, command, sentAt) {
    eraseFailedRuns(step, job.id, 0, step.core.nextSequence())
    step.workingSet.delete(job)
    if (!job.ending) CANCEL_OP.apply(step, job, command, sentAt)
    return { event: 'job.deleted', job }
  },
}

export const ERASE_RULE: Rule<ChoreTask> = {
  reads: (reads, _, task) => reads.addFailedRunsFrom(task.jobId, timeInSubject(task), SCAN_BYTES.later),
  apply: (step, _, task) => eraseFailedRuns(step, task.jobId, timeInSubject(task), task.through!.sequence),
}

/** A new job may have the same id by now. Its failed runs have later sequence numbers than the deletion, and stay. */
function eraseFailedRuns(step: Step, jobId: string, from: number, deletionSequence: number): void {
  const { workingSet } = step
  for (const { sequence, row } of workingSet.failedRunsOf(jobId)) {
    if (sequence < deletionSequence) workingSet.saveFailedRun(jobId, row.scheduledTime, null)
  }
  const restFrom = workingSet.unreadFailedRuns.get(runKey(jobId, from))
  if (restFrom !== undefined) step.addChore('erase', step.now, runKey(jobId, restFrom), sequenceOnly(deletionSequence))
}
