import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import type { TopicPartition } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { TransactionalWriter } from '../kafka/producer/transactional-writer'
import type { Log } from '../shard/driver/server-environment'

const TIMEOUT_MS = 10_000

/** All that a backup and a restore ask of Kafka. A simulation can supply it. */
export interface BackupLog extends Pick<Log, 'read' | 'fetch' | 'append' | 'fence' | 'partitionCount' | 'topicId'> {
  /** The offset before any transaction that is still open. */
  committedEnd(partition: TopicPartition): Promise<number>
}

/** Closing the cluster closes its connections. */
export function backupLogOn(cluster: Cluster): BackupLog {
  // Fetches have a connection of their own, since their responses are large.
  const [admin, fetches] = [new Admin(cluster, TIMEOUT_MS), new Admin(cluster, TIMEOUT_MS)]
  const producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
  return {
    read: (options) => new Fetcher(cluster, options),
    fetch: (partition, offset) => fetches.fetch(partition, offset),
    append: (write) => producer.send(write, write.records),
    async fence(transactionalId) {
      const writer = new TransactionalWriter(cluster, transactionalId)
      await writer.fence()
      return writer
    },
    partitionCount: async (topic) => (await admin.partitionCount(topic)) ?? 0,
    topicId: (topic) => admin.topicId(topic),
    committedEnd: (partition) => admin.offset(partition, 'committed end'),
  }
}
