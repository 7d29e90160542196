import type { TopicPartition } from '../log-records'
import type { FETCH } from '../wire/apis'

const PARTITION_BYTES_MAX = 1024 * 1024
const RESPONSE_BYTES_MAX = 8 * PARTITION_BYTES_MAX

export function fetchRequest(
  feeds: (TopicPartition & { fetchOffset: number })[],
  waitMs: number,
  bytesMaxOf: (index: number) => number = () => Infinity,
): Parameters<typeof FETCH.request.write>[0] {
  return {
    replicaId: -1,
    waitMs,
    bytesMin: 1,
    bytesMax: RESPONSE_BYTES_MAX,
    readCommitted: true,
    sessionId: 0,
    sessionEpoch: -1,
    partitions: feeds.map(({ topic, partition, fetchOffset }, index) => ({
      topic,
      partition,
      leaderEpoch: -1,
      offset: fetchOffset,
      startOffset: -1,
      bytesMax: Math.min(bytesMaxOf(index), PARTITION_BYTES_MAX),
    })),
    forgotten: [],
  }
}
