import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { assignedPartitions } from '../kafka/wire/consumer-protocol'
import type { Names } from '../protocol/names'
import type { ServerWindows } from '../shard/core/queue/keyed/server-windows'
import { LOOK_UP_INTERVAL_MS } from '../shard/core/queue/keyed/type-windows'
import { systemClock } from '../support/clock'
import { WakeSignal } from '../support/wake-signal'

const TIMEOUT_MS = 2000

/** Tells the windows which worker reads each partition, for the paced types that have runs to send. */
export async function watchAssignments(
  cluster: Cluster,
  names: Names,
  windows: ServerWindows,
  signal: AbortSignal,
): Promise<void> {
  const admin = new Admin(cluster, TIMEOUT_MS)
  const lookUp = async (type: string): Promise<void> => {
    const members = await admin.groupMembers(names.workerGroup(type))
    const assignment = new Map(
      members.flatMap(({ memberId, assignment }) =>
        assignedPartitions(names.run(type), assignment).map((partition): [number, string] => [partition, memberId]),
      ),
    )
    // Kafka shows no assignments while a group rebalances.
    if (members.length === 0 || assignment.size > 0) windows.assign(type, assignment)
  }
  const wakeSignal = new WakeSignal(systemClock)
  windows.onLookUpWanted = wakeSignal.notify
  signal.addEventListener('abort', wakeSignal.notify)
  for (; !signal.aborted; await wakeSignal.wait(LOOK_UP_INTERVAL_MS)) {
    const types = windows.takeTypesToLookUp(systemClock.uptimeMs())
    // A group that cannot be described tells as little as one with no members.
    await Promise.all(types.map((type) => lookUp(type).catch(() => windows.assign(type, new Map()))))
    windows.wakeShardsWithRoom(systemClock.uptimeMs())
  }
}
