import type { Channel } from '../connection/channel'
import type { Cluster } from '../connection/cluster'
import { hasCode, isBatchTooLarge, succeeded } from '../errors'
import { type OutgoingRecord, partitionName, type TopicPartition } from '../log-records'
import { INIT_PRODUCER_ID } from '../wire/apis'
import { encodeBatch, nextSequence, type ProducerIdentity } from '../wire/batch-encoder'
import { BatchSender } from './batch-sender'

export interface ProducerOptions {
  /** How long a batch is retried for. */
  timeoutMs: number
}

/** Records that wait for one partition, and the promise that all their senders share. */
interface PendingRecords {
  records: OutgoingRecord[]
  delivered: Promise<void>
  isSealed: boolean
}

interface PartitionState {
  latest: PendingRecords | null
  identity: ProducerIdentity | null
  sequence: number
}

/** An idempotent producer: a retry never writes a record twice or out of order. One slow partition delays no other. */
export class Producer {
  private readonly channel: Channel
  private readonly sender: BatchSender
  private readonly partitions = new Map<string, PartitionState>()
  private identity: Promise<ProducerIdentity> | null = null

  constructor(
    private readonly cluster: Cluster,
    private readonly options: ProducerOptions,
  ) {
    this.channel = cluster.channel()
    this.sender = new BatchSender(cluster, this.channel, null)
  }

  /** Resolves once all in-sync replicas have the records. After a rejection they may or may not have been written. */
  send(target: TopicPartition, records: readonly OutgoingRecord[]): Promise<void> {
    const name = partitionName(target)
    const state = this.partitions.get(name) ?? { latest: null, identity: null, sequence: 0 }
    this.partitions.set(name, state)
    if (!state.latest || state.latest.isSealed) state.latest = this.startPending(target, state)
    for (const record of records) state.latest.records.push(record)
    return state.latest.delivered
  }

  close(): void {
    this.channel.close()
  }

  private startPending(target: TopicPartition, state: PartitionState): PendingRecords {
    const deliverAfter = async (previous: PendingRecords | null): Promise<void> => {
      await Promise.allSettled([previous?.delivered])
      pending.isSealed = true
      const records = pending.records.splice(0)
      for (let start = 0; start < records.length;) start += await this.deliverBatch(target, state, records, start)
    }
    const pending: PendingRecords = { records: [], delivered: deliverAfter(state.latest), isSealed: false }
    return pending
  }

  private async deliverBatch(
    target: TopicPartition,
    state: PartitionState,
    records: OutgoingRecord[],
    start: number,
  ): Promise<number> {
    const { timeoutMs } = this.options
    const isNewIdentity = state.identity === null
    state.identity ??= await this.currentIdentity()
    const { batch: encoded, count } = encodeBatch(records, start, {
      ...state.identity,
      sequence: state.sequence,
      isTransactional: false,
      now: Date.now(),
      bytesMax: this.cluster.batchBytesMax.get(target.topic),
    })
    const { compress } = this.cluster
    const encodedBytes = encoded.length
    const batch = compress ? await compress(encoded) : encoded
    let tries = 0
    try {
      await this.channel.retrying(timeoutMs, () => {
        tries++
        return this.sender.send(target, batch)
      })
      state.sequence = nextSequence(state.sequence, count)
      return count
    } catch (error) {
      if (isBatchTooLarge(error) && count > 1) {
        this.sender.shrinkBatches(target.topic, encodedBytes)
        return 0
      }
      // The sequence number that the broker expects is now unknown, so this partition starts over with a new producer
      // id.
      Object.assign(state, { identity: null, sequence: 0 })
      this.identity = null
      // A broker forgets a producer that has been idle for long. If that is the error on the first try, nothing was
      // written, so the records can safely be sent again.
      const wasForgotten =
        tries === 1 && !isNewIdentity && hasCode(error, 'UNKNOWN_PRODUCER_ID', 'OUT_OF_ORDER_SEQUENCE_NUMBER')
      if (wasForgotten) return 0
      throw error
    }
  }

  private currentIdentity(): Promise<ProducerIdentity> {
    const request = { transactionalId: null, transactionTimeoutMs: -1 }
    this.identity ??= this.channel
      .retrying(this.options.timeoutMs, () =>
        this.cluster.onAnyBroker(async (broker) =>
          succeeded(await this.channel.send(broker, INIT_PRODUCER_ID, request), 'register a producer'),
        ),
      )
      .catch((error: unknown) => {
        this.identity = null
        throw error
      })
    return this.identity
  }
}
