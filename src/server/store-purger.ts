import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { DAY_MS, SECOND_MS } from '../model/time/duration'
import type { Names } from '../protocol/names'
import type { DataDirectory } from '../store/data-directory'
import { sleep } from '../support/clock'
import { messageOf } from '../support/logger'

const PURGE_INTERVAL_MAX_MS = DAY_MS
/** So that a store has dropped a deleted job well before the changelog has. */
const PURGES_PER_COMPACTION_LAG = 3
const CHECK_INTERVAL_MS = { min: SECOND_MS / 4, max: 30 * SECOND_MS }

/**
 * Bounds how long a deleted job's bytes stay on this server's disk. RocksDB drops them only when later writes happen to
 * push them into a compaction, which on a quiet shard is never. The changelog's `max.compaction.lag.ms` sets the pace, so
 * that one setting shortens both bounds.
 */
export async function purgeStores(
  cluster: Cluster,
  names: Names,
  shardCount: number,
  directory: DataDirectory,
  signal: AbortSignal,
): Promise<void> {
  const admin = new Admin(cluster)
  const warn = (error: unknown): void =>
    cluster.logger.warn({}, `deleted jobs may stay in ${directory.path}: ${messageOf(error)}`)
  await directory.removeLeftovers(shardCount).catch(warn)
  let intervalMs = PURGE_INTERVAL_MAX_MS
  while (!signal.aborted) {
    // While Kafka is unavailable, the last answer holds.
    const lagMs = await admin.topicConfig(names.state, 'max.compaction.lag.ms').catch(() => null)
    if (lagMs !== null) intervalMs = Math.min(Number(lagMs) / PURGES_PER_COMPACTION_LAG, PURGE_INTERVAL_MAX_MS)
    // One at a time, since each takes one of the few threads that all stores read and write with.
    for (const location of directory.locations) await location.purgeIfOlderThan(intervalMs).catch(warn)
    await sleep(Math.min(Math.max(intervalMs / 2, CHECK_INTERVAL_MS.min), CHECK_INTERVAL_MS.max), signal)
  }
}
