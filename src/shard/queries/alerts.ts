// What `alert_after` has to say about a shard's jobs, for findings and metrics.
import { LIMITS } from '../../model/limits'
import type { OverdueReason } from '../../model/overdue'
import { TIME_MAX } from '../../model/time/time'
import { lastSuccessOf } from '../core/job/alerts/alerts'
import { overdueReasonOf } from '../core/job/alerts/open-runs'
import { Step } from '../core/step'
import { scanIndex } from './indexed-jobs'
import { jobToShow, readHeads } from './job-views'
import type { QueryState } from './queries'

export const OVERDUE_JOBS_NAMED_MAX = 10

export interface OverdueJob {
  jobId: string
  type: string
  scheduledTime: number
  reason: OverdueReason
}

export interface WatchedJob {
  jobId: string
  type: string
  lastSuccessAt: number | null
}

/** Those whose runs have the earliest times. */
export async function findOverdueJobs(state: QueryState): Promise<OverdueJob[]> {
  const { jobIds } = await scanIndex(state, 'overdueJobs', TIME_MAX, OVERDUE_JOBS_NAMED_MAX)
  const step = new Step(state.core, state.instant)
  return (await readHeads(state, jobIds.slice(0, OVERDUE_JOBS_NAMED_MAX))).map((head) => {
    const job = jobToShow(step, head!)
    const scheduledTime = job.alerts!.overdueSince!
    return { jobId: job.id, type: job.definition.type, scheduledTime, reason: overdueReasonOf(job, step) }
  })
}

/** The oldest come first, so that a new job takes no metric away from another. */
export async function findWatchedJobs(state: QueryState): Promise<WatchedJob[]> {
  const { jobIds } = await scanIndex(state, 'watchedJobs', TIME_MAX, LIMITS.watchedJobs)
  const heads = await readHeads(state, jobIds.slice(0, LIMITS.watchedJobs))
  return heads.map((head) => ({ jobId: head!.id, type: head!.definition.type, lastSuccessAt: lastSuccessOf(head!) }))
}
