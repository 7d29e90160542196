import type { Channel } from './connection/channel'
import type { Cluster } from './connection/cluster'
import { succeeded } from './errors'
import type { TopicPartition } from './log-records'
import { PRODUCE } from './wire/apis'
import { encodeBatch } from './wire/batch-encoder'

const LEADER_ONLY = 1
const TIMEOUT_MS = 3000
const NO_PRODUCER = { producerId: -1, producerEpoch: -1, sequence: -1, isTransactional: false }

/**
 * The least by which our clock is ahead of a broker's; negative if ours is behind. A broker reveals its time only by
 * stamping a record, so this writes an empty record. Null if the topic does not use `LogAppendTime`.
 */
export function measureSkewMs(cluster: Cluster, channel: Channel, target: TopicPartition): Promise<number | null> {
  return cluster.onLeader(target, async (leader) => {
    const sentAt = Date.now()
    const { batch } = encodeBatch([{ key: null, value: '' }], 0, { ...NO_PRODUCER, now: sentAt })
    const request = {
      transactionalId: null,
      acks: LEADER_ONLY,
      timeoutMs: TIMEOUT_MS,
      partitions: [{ ...target, batch }],
    }
    const { partitions } = await channel.send(leader, PRODUCE, request, TIMEOUT_MS)
    const { appendTime } = succeeded(partitions[0], 'write to')
    return appendTime < 0 ? null : Math.max(sentAt - appendTime, 0) + Math.min(Date.now() - appendTime, 0)
  })
}
