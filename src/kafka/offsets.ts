import type { TopicPartition } from '../protocol/log-records'
import { LIST_OFFSETS } from './apis'
import type { Channel } from './channel'
import type { Cluster } from './cluster'
import { succeeded } from './errors'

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
