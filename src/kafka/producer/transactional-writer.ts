import type { Channel } from '../connection/channel'
import { type Cluster, Coordinator } from '../connection/cluster'
import { failureOf, isBatchTooLarge, KafkaError, RecordTooLarge, succeeded } from '../errors'
import type { Writer } from '../log'
import { type LogRecord, partitionName, type PartitionWrite, type TopicPartition } from '../log-records'
import { ADD_PARTITIONS_TO_TXN, END_TXN, INIT_PRODUCER_ID } from '../wire/apis'
import { decodeRecords, splitBatches } from '../wire/batch-decoder'
import { encodeBatch, nextSequence, type ProducerIdentity } from '../wire/batch-encoder'
import { BatchSender } from './batch-sender'

/** The coordinator aborts a transaction that stays open for longer than this, which unblocks readers. */
const TRANSACTION_TIMEOUT_MS = 30_000
const RETRY_TIMEOUT_MS = 10_000
/** Short, because every other partition of the transaction waits too. */
const WRITE_RETRY_TIMEOUT_MS = 2000
/** A new topic may be unknown for a moment, so retry. But a deleted topic must not block writes to other topics. */
const UNKNOWN_TOPIC_TRIES_MAX = 10

interface EncodedBatch {
  batch: Buffer
  /** Its size before any compression. */
  encodedBytes: number
  count: number
  sequence: number
}

interface EncodedWrite extends TopicPartition {
  batches: EncodedBatch[]
}

export class TransactionalWriter implements Writer {
  private readonly channel: Channel
  private readonly coordinator: Coordinator
  private readonly sender: BatchSender
  private readonly sequences = new Map<string, number>()
  private identity: ProducerIdentity = { producerId: -1, producerEpoch: -1 }

  constructor(
    private readonly cluster: Cluster,
    private readonly transactionalId: string,
  ) {
    this.channel = cluster.channel()
    this.coordinator = new Coordinator(cluster, transactionalId, 'transaction')
    this.sender = new BatchSender(cluster, this.channel, transactionalId)
  }

  get producerId(): number {
    return this.identity.producerId
  }

  /** Ends any transaction that the previous writer with this id left open, and fences that writer permanently. */
  async fence(): Promise<void> {
    const request = { transactionalId: this.transactionalId, transactionTimeoutMs: TRANSACTION_TIMEOUT_MS }
    const { producerId, producerEpoch } = await this.channel.retrying(RETRY_TIMEOUT_MS, () =>
      this.coordinator.ask(async (broker) =>
        succeeded(await this.channel.send(broker, INIT_PRODUCER_ID, request), `fence ${this.transactionalId}`),
      ),
    )
    this.identity = { producerId, producerEpoch }
  }

  /** Encodes before the first `await`, so that the records can be collected while still in V8's young generation. */
  commit(writes: readonly PartitionWrite[], permission?: Promise<void>): Promise<number[]> {
    return this.transact(
      writes.map((write) => this.encode(write)),
      permission,
    )
  }

  close(): void {
    this.channel.close()
  }

  private async transact(writes: readonly EncodedWrite[], permission?: Promise<void>): Promise<number[]> {
    try {
      // Compressing overlaps the round trip that begins the transaction. All writes then still share their requests.
      await Promise.all([this.begin(writes), permission, this.compress(writes)])
      const endOffsets = await Promise.all(writes.map((write) => this.write(write)))
      // Never retried: a copy that arrived late could end the next transaction.
      const request = { transactionalId: this.transactionalId, ...this.identity, commit: true }
      await this.coordinator.ask(async (broker) =>
        succeeded(await this.channel.send(broker, END_TXN, request), 'commit a transaction'),
      )
      return endOffsets
    } catch (error) {
      this.close()
      throw error
    }
  }

  private async begin(writes: readonly TopicPartition[]): Promise<void> {
    const request = { transactionalId: this.transactionalId, ...this.identity, partitions: [...writes] }
    let unknownTopicTries = 0
    await this.channel.retrying(RETRY_TIMEOUT_MS, () =>
      this.coordinator.ask(async (broker) => {
        const { partitions } = await this.channel.send(broker, ADD_PARTITIONS_TO_TXN, request)
        const failures = partitions.flatMap((outcome) => failureOf(outcome, 'begin a transaction on') ?? [])
        const cause = failures.find(({ code }) => code !== 'OPERATION_NOT_ATTEMPTED') ?? failures[0]
        if (cause?.code === 'UNKNOWN_TOPIC_OR_PARTITION' && ++unknownTopicTries > UNKNOWN_TOPIC_TRIES_MAX) {
          throw new KafkaError('INVALID_TOPIC_EXCEPTION', cause.message, cause.topic)
        }
        if (cause) throw withoutTopic(cause)
      }),
    )
  }

  private encode(write: PartitionWrite): EncodedWrite {
    const name = partitionName(write)
    const sequence = this.sequences.get(name) ?? 0
    this.sequences.set(name, nextSequence(sequence, write.records.length))
    return this.encodeFrom(sequence, write)
  }

  private encodeFrom(firstSequence: number, { topic, partition, records }: PartitionWrite): EncodedWrite {
    const options = {
      ...this.identity,
      sequence: firstSequence,
      isTransactional: true,
      now: Date.now(),
      bytesMax: this.cluster.batchBytesMax.get(topic),
    }
    const batches: EncodedBatch[] = []
    for (let start = 0; start < records.length;) {
      const { batch, count } = encodeBatch(records, start, options)
      batches.push({ batch, encodedBytes: batch.length, count, sequence: options.sequence })
      options.sequence = nextSequence(options.sequence, count)
      start += count
    }
    return { topic, partition, batches }
  }

  private async compress(writes: readonly EncodedWrite[]): Promise<void> {
    const { compress } = this.cluster
    if (!compress) return
    const batches = writes.flatMap(({ batches }) => batches)
    await Promise.all(batches.map(async (encoded) => (encoded.batch = await compress(encoded.batch))))
  }

  private async write(write: EncodedWrite): Promise<number> {
    let endOffset = -1
    for (const { batch, encodedBytes, count, sequence } of write.batches) {
      try {
        // A retry sends the same bytes, so the broker can recognise a duplicate.
        endOffset = count + (await this.channel.retrying(WRITE_RETRY_TIMEOUT_MS, () => this.sender.send(write, batch)))
      } catch (error) {
        if (!isBatchTooLarge(error)) throw error instanceof KafkaError ? withoutTopic(error) : error
        const records = splitBatches(batch).flatMap(decodeRecords)
        if (count === 1) throw new RecordTooLarge(error, sizeOf(records[0]!))
        this.sender.shrinkBatches(write.topic, encodedBytes)
        const smaller = this.encodeFrom(sequence, { ...write, records })
        await this.compress([smaller])
        endOffset = await this.write(smaller)
      }
    }
    return endOffset
  }
}

function sizeOf({ key, value, headers }: LogRecord): number {
  const parts = [key, value, ...headers.flatMap(({ name, value }) => [name, value])]
  return parts.reduce((sum, part) => sum + Buffer.byteLength(part ?? ''), 0)
}

/** Kafka reports a transaction's own errors under each of its topics. Drops the topic, so that it is not blamed. */
function withoutTopic(error: KafkaError): KafkaError {
  const isAboutTransaction = /PRODUCER|TXN|TRANSACTION|COORDINATOR|SEQUENCE/.test(error.code)
  return isAboutTransaction ? new KafkaError(error.code, error.message) : error
}
