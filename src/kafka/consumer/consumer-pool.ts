import { scaledInTests } from '../../support/test-time-scale'
import { Admin } from '../admin'
import type { Channel } from '../connection/channel'
import type { Cluster } from '../connection/cluster'
import { Fetcher } from './fetcher'

/** Up to this many consumers get their own sockets, so that no consumer waits behind another's poll or commit. */
const SLOTS_MAX = 8
/** Partitions cannot be added to a long poll that is in progress, so a poll that consumers share is kept shorter. */
const SHARED_POLL_WAIT_MS = 1000
/** The limit on fetched records, for the whole pool. */
const BUFFER_BYTES = 64 * 1024 * 1024
/** Hundreds of groups that each sent a heartbeat every second would keep an idle process busy. */
const HEARTBEAT_INTERVAL_MS = { min: 1000, perConsumer: 10, max: 3000 }

export interface ConsumerConnections {
  fetcher: Fetcher
  /** For heartbeats and offsets. */
  channel: Channel
  admin: Admin
  heartbeatIntervalMs: number
  bufferBytesMax: number
}

/** Returns the connections for each consumer. Beyond `SLOTS_MAX`, consumers share them. They close with the cluster. */
export function consumerPool(cluster: Cluster, consumerCount: number): ConsumerConnections[] {
  const slotCount = Math.min(consumerCount, SLOTS_MAX)
  const { min, perConsumer, max } = HEARTBEAT_INTERVAL_MS
  const heartbeatIntervalMs = scaledInTests(Math.min(Math.max(consumerCount * perConsumer, min), max))
  const admin = new Admin(cluster)
  const options = { onProgress: () => undefined, onGap: () => undefined }
  const slots = Array.from({ length: slotCount }, () => ({
    fetcher: new Fetcher(cluster, options, consumerCount > slotCount ? SHARED_POLL_WAIT_MS : undefined),
    channel: cluster.channel(),
    admin,
    heartbeatIntervalMs,
    bufferBytesMax: BUFFER_BYTES / consumerCount,
  }))
  return Array.from({ length: consumerCount }, (_, index) => slots[index % slotCount]!)
}
