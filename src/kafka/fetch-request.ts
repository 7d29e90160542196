import type { TopicPartition } from '../protocol/log-records'
import type { FETCH } from './apis'

const PARTITION_BYTES_MAX = 1024 * 1024
const RESPONSE_BYTES_MAX = 8 * PARTITION_BYTES_MAX

export function fetchRequest(
  feeds: (TopicPartition & { fetchOffset: number })[],
  waitMs: number,
): Parameters<typeof FETCH.request.write>[0] {
  return {
    replicaId: -1,
    waitMs,
    bytesMin: 1,
    bytesMax: RESPONSE_BYTES_MAX,
    readCommitted: true,
    sessionId: 0,
    sessionEpoch: -1,
    partitions: feeds.map(({ topic, partition, fetchOffset }) => ({
      topic,
      partition,
      leaderEpoch: -1,
      offset: fetchOffset,
      startOffset: -1,
      bytesMax: PARTITION_BYTES_MAX,
    })),
    forgotten: [],
    rack: '',
  }
}
