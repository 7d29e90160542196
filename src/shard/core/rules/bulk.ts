import { fitsFilter } from '../../../model/bulk'
import { BARE_COMMANDS } from '../../../model/command'
import type { BulkTask } from '../tasks'
import { addCommandReads, applyCommand } from './commands'
import { ifJobExists } from './rule'

/** One job's part of a bulk operation. It is the command of the same op, if the job still fits the filter. */
export const BULK_RULE = ifJobExists<BulkTask>({
  reads: (reads, job, { bulk }) => addCommandReads(reads, job, BARE_COMMANDS[bulk.op]),
  apply(step, job, { bulk, progress }) {
    if (!fitsFilter(bulk.filter, { type: job.definition.type, status: step.statusOf(job) })) return
    const command = BARE_COMMANDS[bulk.op]
    applyCommand(step, job, { jobId: job.id, command, commandId: null, sentAt: step.now, requestId: null })
    progress.changed++
  },
})
