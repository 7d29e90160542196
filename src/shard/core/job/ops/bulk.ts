// One job's part of a bulk operation.
//
// A job records which bulk pauses keep it paused, so undoing one needs nothing but the job. A bulk pause joins the earlier
// ones of a job that it would have paused, and the job is resumed when the last of them is undone.

import { type Bulk, commandOfBulk, fitsFilter, type JobFilter } from '../../../../model/bulk'
import { LIMITS } from '../../../../model/limits'
import { Rejection } from '../../../../model/rejection'
import type { Context } from '../context'
import { statusOf } from '../events'
import type { BulkInput } from '../inputs'
import type { Job } from '../job'
import { isCancelledByDependency } from '../links/outcomes'
import { applyCommand } from './commands'

/** What decides, beside its filter, which jobs a bulk operation changes. */
export type BulkTerms = Pick<Bulk, 'op' | 'createdAt' | 'undoes'>

/** Applies the operation's command, if the job still fits the filter. */
export function applyBulk(job: Job, { bulk, progress }: BulkInput, context: Context): void {
  if (fitsJob(job, bulk.filter, bulk)) {
    const sent = { command: commandOfBulk(bulk), commandId: null, sentAt: context.now, actor: bulk.actor }
    const answer = applyCommand(job, sent, context)
    // As an update does, a move leaves a one-off job alone once a worker has begun it.
    if (answer instanceof Rejection) return
    if (bulk.op === 'pause') job.bulkPauseIds = [bulk.id]
    progress.changed++
  } else if (sharesPause(job, bulk.filter, bulk)) {
    const ids = job.bulkPauseIds.filter((id) => id !== (bulk.undoes ?? bulk.id))
    if (bulk.op === 'pause') ids.push(bulk.id)
    // To forget one of too many would let the job run too early, so it stays paused as if by a command.
    job.bulkPauseIds = ids.length > LIMITS.bulkPausesOfJob ? [] : ids
  }
}

/**
 * A bulk cancel can reach a job after it has cancelled that job's dependency, and so the job itself. The job was
 * pending when the operation began, so it is cancelled for good like the rest.
 */
export function fitsJob(job: Job, filter: JobFilter, bulk?: BulkTerms): boolean {
  if (bulk?.undoes && (job.bulkPauseIds.length > 1 || job.bulkPauseIds[0] !== bulk.undoes)) return false
  const wasPending =
    bulk?.op === 'cancel' && isCancelledByDependency(job) && job.dependencies!.cancelledAt > bulk.createdAt
  // A debounced job stays paused between its runs, although its status is then that of its last.
  const isPaused = bulk?.op === 'resume' && job.isPaused
  return fitsFilter(filter, {
    type: job.definition.type,
    status: wasPending ? 'PENDING' : isPaused ? 'PAUSED' : statusOf(job),
  })
}

/** Whether the operation joins or leaves the bulk pauses of a job, which stays paused either way. */
export function sharesPause(job: Job, filter: JobFilter, { op, undoes }: BulkTerms): boolean {
  if (!job.isPaused || job.bulkPauseIds.length === 0) return false
  const { type } = job.definition
  if (undoes) return job.bulkPauseIds.includes(undoes) && fitsFilter(filter, { type, status: 'PAUSED' })
  return op === 'pause' && fitsFilter(filter, { type, status: statusOf({ ...job, isPaused: false }) })
}
