import { BulkOp, fitsFilter } from '../../../model/bulk'
import { BARE_COMMANDS } from '../../../model/command'
import { JobStatus } from '../../../model/events'
import { isCancelledByDependency } from '../links'
import { Job } from '../state'
import { Step } from '../step'
import type { BulkTask } from '../tasks'
import { addCommandReads, applyCommand } from './commands'
import { ifJobExists } from './rule'

/** A bulk cancel treats a job that a failed dependency has cancelled as PENDING, so that it is cancelled permanently too. */
export function statusForBulk(step: Step, job: Job, op: BulkOp | undefined): JobStatus {
  return op === 'cancel' && isCancelledByDependency(job) ? 'PENDING' : step.statusOf(job)
}

/** One job's part of a bulk operation. It is the command of the same op, if the job still fits the filter. */
export const BULK_RULE = ifJobExists<BulkTask>({
  reads: (reads, job, { bulk }) => addCommandReads(reads, job.id, job, BARE_COMMANDS[bulk.op]),
  apply(step, job, { bulk, progress }) {
    if (!fitsFilter(bulk.filter, { type: job.definition.type, status: statusForBulk(step, job, bulk.op) })) return
    const command = BARE_COMMANDS[bulk.op]
    applyCommand(step, job, { jobId: job.id, command, commandId: null, sentAt: step.now, requestId: null })
    progress.changed++
  },
})
