import type { TopicPartition } from '../protocol/log-records'
import { FETCH, LIST_OFFSETS } from './apis'
import { committedBatches, splitBatches, timestampOf } from './batch-decoder'
import type { Channel } from './channel'
import type { Cluster } from './cluster'
import { succeeded } from './errors'
import { fetchRequest } from './fetch-request'

const TIMESTAMPS = { start: -2, end: -1 }

/**
 * One try at finding where a partition starts, where it ends (open transactions included), or where its first record
 * at or after a time is, which is -1 if it has none.
 */
export function findOffset(
  cluster: Cluster,
  channel: Channel,
  target: TopicPartition,
  at: 'start' | 'end' | number,
): Promise<number> {
  const timestamp = typeof at === 'number' ? at : TIMESTAMPS[at]
  const partitions = [{ topic: target.topic, partition: target.partition, leaderEpoch: -1, timestamp }]
  return cluster.onLeader(target, async (leader) => {
    const response = await channel.send(leader, LIST_OFFSETS, { replicaId: -1, readCommitted: false, partitions })
    return succeeded(response.partitions[0], 'find an offset in').offset
  })
}

/** Where each partition's committed records start or end. One try, with one request for each leader. */
export async function findEdges(
  cluster: Cluster,
  channel: Channel,
  topic: string,
  partitionCount: number,
  edge: 'start' | 'end',
): Promise<number[]> {
  const all = Array.from({ length: partitionCount }, (_, partition) => ({
    topic,
    partition,
    leaderEpoch: -1,
    timestamp: TIMESTAMPS[edge],
  }))
  const leaders = await Promise.all(all.map((target) => cluster.onLeader(target, (leader) => Promise.resolve(leader))))
  const edges: number[] = []
  for (const leader of new Set(leaders)) {
    const partitions = all.filter((_, index) => leaders[index] === leader)
    await cluster.onLeader(partitions[0]!, async () => {
      const response = await channel.send(leader, LIST_OFFSETS, { replicaId: -1, readCommitted: true, partitions })
      for (const outcome of response.partitions) {
        edges[outcome.partition] = succeeded(outcome, 'find an offset in').offset
      }
    })
  }
  return edges
}

/** One try at finding when the first committed record from an offset on was written. Null if there is none. */
export function findTimestamp(
  cluster: Cluster,
  channel: Channel,
  target: TopicPartition,
  fetchOffset: number,
): Promise<number | null> {
  return cluster.onLeader(target, async (leader) => {
    const { partitions } = await channel.send(leader, FETCH, fetchRequest([{ ...target, fetchOffset }], 0))
    const { batches, aborted } = succeeded(partitions[0], 'read')
    const [first] = committedBatches(splitBatches(batches), aborted)
    return first ? timestampOf(first) : null
  })
}
