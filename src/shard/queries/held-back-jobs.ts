import type { LinkedJob } from '../../model/cycles'
import { type ChildCounts, isUndecided, noChildren } from '../../model/dependencies'
import { heldBackFrom, type StoredHead } from '../core/persist/stored'
import { heldBackRange, jobIdOfHeldBack, jobKey } from '../format/keys'
import { JOB } from '../format/values'
import type { ShardState } from './queries'

const JOBS_MAX = 250
const HEADS_PER_READ = 25
/** Of the ids in one answer. */
const LENGTH_MAX = 256 * 1024
const KEY_BYTES_GUESS = 64

/** A job that is due, and waits for other jobs. Its `after` has only those that it still waits for. */
export interface HeldBackJob extends LinkedJob {
  type: string
  from: number
  childCounts: ChildCounts
  /** When it last heard of a child, or of a job that waits for it. */
  changedAt: number
}

export interface HeldBackJobs {
  /** Those that have waited longest come first. */
  jobs: HeldBackJob[]
  isComplete: boolean
}

export async function findHeldBackJobs({ core, store, instant }: ShardState): Promise<HeldBackJobs> {
  const jobs: HeldBackJob[] = []
  if (core.checkpoint.heldBackJobs === 0) return { jobs, isComplete: true }
  const { rows: all, isComplete } = await store.scan(...heldBackRange(instant.now), JOBS_MAX * KEY_BYTES_GUESS)
  const rows = all.filter(({ key }) => !core.isForeign(jobIdOfHeldBack(key)))

  let length = 0
  while (jobs.length < Math.min(rows.length, JOBS_MAX) && length < LENGTH_MAX) {
    const jobIds = rows.slice(jobs.length, jobs.length + HEADS_PER_READ).map(({ key }) => jobIdOfHeldBack(key))
    for (const [index, value] of (await store.getMany(jobIds.map(jobKey))).entries()) {
      const job = summaryOf(jobIds[index]!, JOB.decode(jobKey(jobIds[index]!), value!))
      length += job.after!.join().length
      jobs.push(job)
    }
  }
  return { jobs, isComplete: isComplete && jobs.length === rows.length }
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
  }
}
