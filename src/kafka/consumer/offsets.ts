import { batchCalls } from '../../support/batch-calls'
import type { Channel } from '../connection/channel'
import type { Cluster } from '../connection/cluster'
import type { Address } from '../connection/options'
import { succeeded } from '../errors'
import { partitionName, type TopicPartition } from '../log-records'
import { LIST_OFFSETS } from '../wire/apis'

/** `end` includes open transactions, and `committed end` stops at the first of them. A number is a time. */
export type OffsetQuery = 'start' | 'end' | 'committed end' | number

const TIMESTAMPS = { start: -2, end: -1, 'committed end': -1 }

type Outcomes = Map<string, ReturnType<typeof LIST_OFFSETS.response.read>['partitions'][number]>

/** Finds offsets in partitions. Concurrent lookups on the same broker share one request. */
export class OffsetFinder {
  private readonly requests = new Map<string, (target: TopicPartition) => Promise<Outcomes>>()

  constructor(
    private readonly cluster: Cluster,
    private readonly channel: Channel,
  ) {}

  /** Does not retry. If `at` is a time, returns the offset of the first record at or after that time, or else -1. */
  find(target: TopicPartition, at: OffsetQuery): Promise<number> {
    return this.cluster.onLeader(target, async (leader) => {
      const key = `${leader.host}:${leader.port} ${at}`
      if (!this.requests.has(key)) {
        this.requests.set(
          key,
          batchCalls((targets) => {
            this.requests.delete(key)
            return this.ask(leader, targets, at)
          }),
        )
      }
      const outcomes = await this.requests.get(key)!(target)
      return succeeded(outcomes.get(partitionName(target)), 'find an offset in').offset
    })
  }

  private async ask(leader: Address, targets: TopicPartition[], at: OffsetQuery): Promise<Outcomes> {
    const timestamp = typeof at === 'number' ? at : TIMESTAMPS[at]
    // Kafka refuses a request that names a partition twice.
    const distinct = new Map(targets.map((target) => [partitionName(target), target])).values()
    const { partitions } = await this.channel.send(leader, LIST_OFFSETS, {
      replicaId: -1,
      readCommitted: at === 'committed end',
      partitions: Array.from(distinct, ({ topic, partition }) => ({ topic, partition, leaderEpoch: -1, timestamp })),
    })
    return new Map(partitions.map((outcome) => [partitionName(outcome), outcome]))
  }
}
