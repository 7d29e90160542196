import { LIMITS } from '../../model/limits'
import type { JobIndex } from '../core/persist/job-indexes'
import { indexRange, jobIdInIndex } from '../format/keys'
import type { QueryState } from './queries'

const KEY_BYTES_MAX = LIMITS.jobIdBytes + 16

/** The first ids in an index, up to a time. It finds at least `count`, if there are as many. */
export async function scanIndex(
  { core, store }: QueryState,
  index: JobIndex,
  until: number,
  count: number,
): Promise<{ jobIds: string[]; isComplete: boolean }> {
  if (core.checkpoint[index] === 0) return { jobIds: [], isComplete: true }
  const { rows, isComplete } = await store.scan(...indexRange(index, until), count * KEY_BYTES_MAX)
  return {
    jobIds: rows.map(({ key }) => jobIdInIndex(index, key)).filter((jobId) => !core.isForeign(jobId)),
    isComplete,
  }
}
