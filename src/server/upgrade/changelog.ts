import type { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import { Follower } from '../../kafka/consumer/follower'
import type { TopicPartition } from '../../kafka/log-records'
import { Producer } from '../../kafka/producer/producer'
import { movesInUpgrade } from '../../protocol/partition'
import { jobIdOf, jobKey } from '../../shard/format/keys'
import { formatRow } from '../../shard/format/values'

// What `duewheel upgrade` does to the changelog itself when no server is running.

const WRITE_TIMEOUT_MS = 8000

/** The stored jobs that format 2 would put on another shard. It reads the whole changelog. */
export async function findMovingJobsInChangelog(
  cluster: Cluster,
  admin: Admin,
  partitions: TopicPartition[],
): Promise<string[]> {
  const jobIds = new Set<string>()
  const prefix = jobKey('{')
  const follower = new Follower(cluster, {
    onRecord(record) {
      if (record.key?.toString('latin1', 0, prefix.length) !== prefix) return
      const jobId = jobIdOf(record.key.toString())
      if (record.value === null) jobIds.delete(jobId)
      else if (movesInUpgrade(jobId, partitions.length)) jobIds.add(jobId)
    },
  })
  try {
    for (const partition of partitions) {
      follower.follow(partition, await admin.offset(partition, 'start'))
      await follower.readUpTo(partition, await admin.offset(partition, 'end'), Infinity)
    }
  } finally {
    follower.close()
  }
  return [...jobIds]
}

/**
 * Writes the format to each shard's changelog, so that a server of an earlier release stops before applying anything.
 */
export async function writeFormatRows(cluster: Cluster, partitions: TopicPartition[], format: number): Promise<void> {
  const producer = new Producer(cluster, { timeoutMs: WRITE_TIMEOUT_MS })
  try {
    await Promise.all(partitions.map((partition) => producer.send(partition, [formatRow(format)])))
  } finally {
    producer.close()
  }
}
