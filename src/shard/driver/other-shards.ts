import { sleep } from '../../support/clock'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { Environment } from './environment'
import { sourcesForwardedFrom } from './forwarded-records'

// A report on another shard's partition reaches its home only when that shard forwards it. Shards do not wait for each
// other as they run, since one that is down would then stop them all. They do wait, for a while, at these two moments.

const CHECK_INTERVAL_MS = { first: 10, max: 500 }
const TAKEOVER_WAIT_MS = 60_000
const LAPSE_WAIT_MS = 300_000

/**
 * Waits after a takeover. If all servers have restarted, a result for this shard may be in another shard's backlog.
 * A shard that has been serving for long is not waited for, since the restart has not caused its lag.
 */
export async function waitForOtherBacklogs(
  environment: Environment,
  checkpoint: Checkpoint,
  servingSinceMs: number,
  signal: AbortSignal,
): Promise<void> {
  const { log, names, shard, shardCount, clock } = environment
  const deadlineMs = servingSinceMs + TAKEOVER_WAIT_MS
  if (sourcesForwardedFrom(checkpoint).length === 0 || clock.uptimeMs() >= deadlineMs) return
  const length = await log.partitionCount(names.status).catch(() => shardCount)
  const partitions = Array.from({ length }, (_, partition) => partition).filter((partition) => partition !== shard)
  await waitUntilForwarded(environment, partitions, signal, {
    deadlineMs,
    servingMsMax: TAKEOVER_WAIT_MS,
  })
}

/** Waits before a lease lapses, since its heartbeats may be on the partition of a shard that is being restored. */
export function waitForForwardedReports(
  environment: Environment,
  partitions: number[],
  signal: AbortSignal,
): Promise<void> {
  const deadlineMs = environment.clock.uptimeMs() + LAPSE_WAIT_MS
  return waitUntilForwarded(environment, partitions, signal, { deadlineMs, servingMsMax: Infinity })
}

/** Resolves once all that is in those partitions now has been forwarded, or the time is up. */
async function waitUntilForwarded(
  { log, names, shardCount, clock, forwardingProgress }: Environment,
  partitions: number[],
  signal: AbortSignal,
  { deadlineMs, servingMsMax }: { deadlineMs: number; servingMsMax: number },
): Promise<void> {
  // Nothing can be forwarded from a partition that has no leader, so that is not waited for.
  const ends = await Promise.all(
    partitions.map((partition) => log.end({ topic: names.status, partition }).catch(() => 0)),
  )
  if (ends.every((end) => end === 0)) return
  for (let restMs = CHECK_INTERVAL_MS.first; !signal.aborted && clock.uptimeMs() < deadlineMs; restMs *= 1.5) {
    const shards = await forwardingProgress()
    const isForwarded = (partition: number, index: number): boolean => {
      const progress = shards[partition % shardCount]
      if (!progress) return ends[index] === 0
      return progress.servingMs > servingMsMax || (progress.offsets[`status:${partition}`] ?? Infinity) >= ends[index]!
    }
    if (partitions.every(isForwarded)) return
    await sleep(Math.min(restMs, CHECK_INTERVAL_MS.max), signal, clock)
  }
}
