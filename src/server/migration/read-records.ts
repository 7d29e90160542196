import type { Cluster } from '../../kafka/connection/cluster'
import { Follower } from '../../kafka/consumer/follower'
import type { LogRecord, TopicPartition } from '../../kafka/log-records'

/** Gives `onRecord` each committed record from one offset to another, and perhaps some later ones. */
export async function readRecords(
  cluster: Cluster,
  source: TopicPartition,
  from: number,
  end: number,
  onRecord: (record: LogRecord) => void,
): Promise<void> {
  if (from >= end) return
  const follower = new Follower(cluster, { onRecord })
  try {
    follower.follow(source, from)
    await follower.readUpTo(source, end, Infinity)
  } finally {
    follower.close()
  }
}
