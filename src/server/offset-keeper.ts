import { Admin, LASTING_OFFSET } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { hasCode } from '../kafka/errors'
import type { Names } from '../protocol/names'
import { sleep } from '../support/clock'
import { CountingLog, messageOf } from '../support/logger'

const INTERVAL_MS = 30_000

/**
 * duewheel's workers commit offsets with a long retention. Other Kafka clients' offsets expire once their group has
 * been empty for a while, and the next worker would then read finished jobs again. So when such a group is empty, this
 * commits its offsets again with the long retention. It adds no worker's note, so it hides no rewind.
 */
export async function keepWorkerOffsets(
  cluster: Cluster,
  names: Names,
  isInCharge: () => boolean,
  signal: AbortSignal,
): Promise<void> {
  const admin = new Admin(cluster)
  const refusals = new CountingLog(
    cluster.logger,
    "a worker group's offsets may expire: the servers need Read on the group",
  )
  const keep = async (topic: string, partitionCount: number): Promise<void> => {
    const group = names.workerGroup(topic.slice(names.run('').length))
    if ((await admin.groupMembers(group)).length > 0) return
    const offsets = await admin.groupOffsets(group, topic, partitionCount)
    const expiring = offsets.filter(
      ({ offset, metadata }) => offset >= 0 && !metadata?.startsWith(LASTING_OFFSET.metadata),
    )
    if (expiring.length > 0) await admin.makeOffsetsLast(group, expiring)
  }
  for (await sleep(INTERVAL_MS, signal); !signal.aborted; await sleep(INTERVAL_MS, signal)) {
    // Failures, such as a worker joining meanwhile, are retried in the next round. Only a missing ACL is logged.
    const topics = isInCharge() ? await admin.topics().catch(() => []) : []
    for (const { topic, partitionCount } of topics.filter(({ topic }) => topic.startsWith(names.run('')))) {
      await keep(topic, partitionCount).catch((error: unknown) => {
        if (hasCode(error, 'GROUP_AUTHORIZATION_FAILED')) refusals.add({ topic, error: messageOf(error) })
      })
    }
  }
}
