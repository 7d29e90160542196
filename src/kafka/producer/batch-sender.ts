import { type Channel, REQUEST_TIMEOUT_MS } from '../connection/channel'
import type { Cluster } from '../connection/cluster'
import type { Address } from '../connection/options'
import { succeeded } from '../errors'
import type { TopicPartition } from '../log-records'
import { PRODUCE } from '../wire/apis'
import { releaseBatch } from '../wire/batch-memory'

const ALL_REPLICAS = -1
/** Well under what a broker accepts. One request is under way at a time, so smaller ones make a large commit slower. */
const REQUEST_BYTES_MAX = 16_000_000
/** Azure Event Hubs hangs up on a request over a megabyte. */
const EVENT_HUBS = { host: /\.servicebus\./i, requestBytesMax: 1_000_000 }
/** What a request takes for each batch, apart from the batch and its topic's name. */
const BATCH_FRAMING_BYTES = 14

type Outcomes = ReturnType<typeof PRODUCE.response.read>['partitions']

interface Request {
  partitions: (TopicPartition & { batch: Buffer })[]
  bytes: number
  outcomes: Promise<Outcomes>
  isSent: boolean
}

/** Sends batches to their leaders. Batches that are waiting for the same broker share one request. */
export class BatchSender {
  private readonly latestRequests = new Map<string, Request>()

  constructor(
    private readonly cluster: Cluster,
    private readonly channel: Channel,
    private readonly transactionalId: string | null,
  ) {}

  /**
   * Sends the batch once, and returns its first offset. On success the batch's buffer is reused, so the caller must not
   * touch it again. Send only one batch at a time to a partition.
   */
  send({ topic, partition }: TopicPartition, batch: Buffer): Promise<number> {
    return this.cluster.onLeader({ topic, partition }, async (leader) => {
      const bytes = BATCH_FRAMING_BYTES + topic.length + batch.length
      const request = this.unsentRequest(leader, bytes)
      request.bytes += bytes
      request.partitions.push({ topic, partition, batch })
      const outcome = (await request.outcomes).find(
        (outcome) => outcome.topic === topic && outcome.partition === partition,
      )
      const { baseOffset } = succeeded(outcome, 'write to')
      releaseBatch(batch)
      return baseOffset
    })
  }

  /**
   * A topic's `max.message.bytes` applies to a whole batch. Limits its later batches to half the size that the refused
   * one had before any compression.
   */
  shrinkBatches(topic: string, refusedBytes: number): void {
    const { batchBytesMax } = this.cluster
    batchBytesMax.set(topic, Math.min(batchBytesMax.get(topic) ?? Infinity, refusedBytes / 2))
  }

  private unsentRequest(leader: Address, roomBytes: number): Request {
    const key = `${leader.host}:${leader.port}`
    const latest = this.latestRequests.get(key)
    const bytesMax = EVENT_HUBS.host.test(leader.host) ? EVENT_HUBS.requestBytesMax : REQUEST_BYTES_MAX
    if (latest && !latest.isSent && latest.bytes + roomBytes <= bytesMax) return latest

    const sendAfterLatest = async (): Promise<Outcomes> => {
      await Promise.allSettled([latest?.outcomes, new Promise((resolve) => process.nextTick(resolve))])
      request.isSent = true
      const response = await this.channel.send(leader, PRODUCE, {
        transactionalId: this.transactionalId,
        acks: ALL_REPLICAS,
        timeoutMs: REQUEST_TIMEOUT_MS / 2,
        partitions: request.partitions.splice(0),
      })
      return response.partitions
    }
    const request: Request = { partitions: [], bytes: 0, outcomes: sendAfterLatest(), isSent: false }
    this.latestRequests.set(key, request)
    return request
  }
}
