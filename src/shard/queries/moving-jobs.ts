import { movesInUpgrade } from '../../protocol/partition'
import { jobIdOf, jobRange } from '../format/keys'
import type { Found, ShardState } from './queries'

/** About 2,000 heads, which hold dispatch up for some milliseconds. */
const SCAN_BYTES_MAX = 256 * 1024

export interface MovingJobSearch {
  upgradeId: string
  shardCount: number
  after: string
}

/** One slice of the stored jobs that format 2 would put on another shard. Null if the shard could still store more. */
export async function findMovingJobs(
  { store, readyForUpgradeId }: ShardState,
  { upgradeId, shardCount, after }: MovingJobSearch,
): Promise<Found<string> | null> {
  if (readyForUpgradeId !== upgradeId) return null
  const { rows, isComplete } = await store.scan(...jobRange('{', after), SCAN_BYTES_MAX)
  const jobIds = rows.map(({ key }) => jobIdOf(key))
  return {
    items: jobIds.filter((jobId) => movesInUpgrade(jobId, shardCount)),
    through: isComplete ? null : jobIds.at(-1)!,
  }
}
