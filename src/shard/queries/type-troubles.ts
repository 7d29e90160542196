// What a type's counts do not show: runs that wait in the shard, blocked keys, and overdue jobs.
import type { TypeTroubles } from '../../model/overview'
import { splitLaneName } from '../../model/target'
import { MINUTE_MS } from '../../model/time/duration'
import { TIME_MAX } from '../../model/time/time'
import { countPending, surveyKeys } from './demand'
import { scanIndex } from './indexed-jobs'
import { readHeads } from './job-views'
import { countBlockedKeys, largestKeys } from './key-search'
import { readKeyStates } from './keys'
import type { QueryState } from './queries'

/** Only a job's head has its type, so each one that is counted must be read. */
const OVERDUE_JOBS_READ_MAX = 500
const LARGEST_KEYS_READ_MAX = 100

export interface ShardTroubles {
  byType: [type: string, TypeTroubles][]
  isOverdueExact: boolean
}

export async function readTypeTroubles(state: QueryState): Promise<ShardTroubles> {
  const { core, store, instant } = state
  const minute = Math.floor(instant.now / MINUTE_MS)
  const [earlier, thisMinute] = [await countPending(store, 0, minute), await countPending(store, minute, minute + 1)]
  const { jobIds } = await scanIndex(state, 'overdueJobs', TIME_MAX, OVERDUE_JOBS_READ_MAX)
  const overdueHeads = await readHeads(state, jobIds.slice(0, OVERDUE_JOBS_READ_MAX))
  const byType: ShardTroubles['byType'] = []
  for (const { type } of core.jobCounts.rows()) {
    // The present minute's count also has runs that are still to come, so the queues must tell how many of it wait.
    const inQueues = thisMinute(type) > 0 ? await countSeenWaiting(state, type) : 0
    byType.push([
      type,
      {
        waiting: Math.min(Math.max(inQueues, earlier(type)), earlier(type) + thisMinute(type)),
        overdue: overdueHeads.filter((head) => head!.definition.type === type).length,
        blocked_keys: await countBlockedKeys(state, type),
      },
    ])
  }
  return { byType, isOverdueExact: core.checkpoint.overdueJobs <= OVERDUE_JOBS_READ_MAX }
}

/** Each way of counting misses some runs: those of small keys, or of held keys, or those that are not in memory. */
async function countSeenWaiting(state: QueryState, type: string): Promise<number> {
  const { names } = await largestKeys(state.store, type, '', LARGEST_KEYS_READ_MAX)
  const ofLargestKeys = (await readKeyStates(state, type, names)).reduce((sum, { waiting }) => sum + waiting, 0)
  const ofReadyKeys = (await surveyKeys(state, type)).waiting
  const lanes = [...state.core.due.readyLanes()].filter(({ record }) => splitLaneName(record.name).type === type)
  return Math.max(ofLargestKeys, ofReadyKeys) + lanes.reduce((sum, { ready }) => sum + ready.size, 0)
}
