// Lists of the jobs that findings and metrics name, each in the order of a time. The checkpoint has each list's length.

import { isWatched } from '../job/alerts/alerts'
import type { CoreState } from './core-state'
import { heldBackFrom, type StoredHead } from './stored'

const INDEX_NAMES = ['heldBackJobs', 'overdueJobs', 'watchedJobs'] as const
export type JobIndex = (typeof INDEX_NAMES)[number]

/** Null for an index that does not have the job. */
export type IndexedTimes = Record<JobIndex, number | null>

export interface IndexChange {
  index: JobIndex
  time: number
  jobId: string
  isAdded: boolean
}

export function indexedTimesOf(head: StoredHead): IndexedTimes {
  return {
    heldBackJobs: heldBackFrom(head),
    overdueJobs: head.alerts?.overdueSince ?? null,
    watchedJobs: isWatched(head) ? head.createdAt : null,
  }
}

export function reindex(
  { core, indexChanges }: { core: CoreState; indexChanges: IndexChange[] },
  jobId: string,
  timesBefore: IndexedTimes | undefined,
  timesAfter: IndexedTimes | null,
): void {
  for (const index of INDEX_NAMES) {
    const before = timesBefore?.[index] ?? null
    const after = timesAfter?.[index] ?? null
    if (before === after) continue
    if (before !== null) indexChanges.push({ index, time: before, jobId, isAdded: false })
    if (after !== null) indexChanges.push({ index, time: after, jobId, isAdded: true })
    core.checkpoint[index] += Number(after !== null) - Number(before !== null)
  }
}
