import { recurs } from '../../../../model/definition'
import { forgetMissedRun } from '../alerts/alerts'
import { endRun, finishIfIdle } from '../end-run'
import { isCancelledByDependency } from '../links/outcomes'
import { eraseFailedRuns } from '../retention'
import type { OpRule } from './op'

export const CANCEL_OP: OpRule = {
  acceptsFinished: isCancelledByDependency,
  apply(job, _, context) {
    job.isScheduleCancelled = recurs(job.definition)
    // A retry upstream must not bring the job back any more.
    if (job.dependencies) job.dependencies.cancelledRunTime = null
    // The runs all leave at once, so that each of their events has the job's final status.
    for (const run of job.runs.splice(0)) endRun(job, run, { outcome: 'cancelled' }, context)
    finishIfIdle(job, context)
    job.isPaused = false
    forgetMissedRun(job)
    return { event: 'job.cancelled', job }
  },
}

/** Cancels the job, and removes it and its failed runs from the store. */
export const DELETE_OP: OpRule = {
  acceptsFinished: () => true,
  apply(job, command, context, sentAt) {
    eraseFailedRuns(0, context.nextSequence(), context)
    job.isRemoved = true
    if (!job.ending) CANCEL_OP.apply(job, command, context, sentAt)
    return { event: 'job.deleted', job }
  },
}
