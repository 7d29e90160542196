import type { LinkedJob } from '../../model/cycles'
import { type ChildCounts, isUndecided, noChildren } from '../../model/dependencies'
import type { CallWait } from '../../model/job-view'
import { callWaitOf } from '../core/job/links/calls'
import { heldBackFrom, type StoredHead } from '../core/persist/stored'
import { jobKey } from '../format/keys'
import { JOB } from '../format/values'
import { scanIndex } from './indexed-jobs'
import type { ShardState } from './queries'

const JOBS_MAX = 250
const HEADS_PER_READ = 25
/** Of the ids in one answer. */
const LENGTH_MAX = 256 * 1024

/** A job that is due, and waits for other jobs. Its `after` has only those that it still waits for. */
export interface HeldBackJob extends LinkedJob {
  type: string
  from: number
  childCounts: ChildCounts
  /** When it last heard of a child, or of a job that waits for it. */
  changedAt: number
  callWait: CallWait | null
}

export interface HeldBackJobs {
  /** Those that have waited longest come first. */
  jobs: HeldBackJob[]
  isComplete: boolean
}

export async function findHeldBackJobs(state: ShardState): Promise<HeldBackJobs> {
  const { store, instant } = state
  const jobs: HeldBackJob[] = []
  const { jobIds: found, isComplete } = await scanIndex(state, 'heldBackJobs', instant.now, JOBS_MAX)

  let length = 0
  while (jobs.length < Math.min(found.length, JOBS_MAX) && length < LENGTH_MAX) {
    const jobIds = found.slice(jobs.length, jobs.length + HEADS_PER_READ)
    for (const [index, value] of (await store.getMany(jobIds.map(jobKey))).entries()) {
      const job = summaryOf(jobIds[index]!, JOB.decode(jobKey(jobIds[index]!), value!))
      length += job.after!.join().length
      jobs.push(job)
    }
  }
  return { jobs, isComplete: isComplete && jobs.length === found.length }
}

function summaryOf(jobId: string, job: StoredHead): HeldBackJob {
  const { type, parent, children } = job.definition
  const from = heldBackFrom(job)!
  return {
    jobId,
    type,
    after: job.dependencies!.after.filter(({ state }) => isUndecided(state)).map((dependency) => dependency.jobId),
    parent,
    children,
    from,
    childCounts: job.links?.children ?? noChildren(),
    changedAt: Math.max(job.links?.changedAt ?? 0, from),
    callWait: callWaitOf(job),
  }
}
