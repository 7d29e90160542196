import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import { hasCode } from '../kafka/errors'
import type { Peek, Reader, ReaderOptions, Writer } from '../kafka/log'
import type { FetchedSpan, PartitionWrite, TopicPartition } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { TransactionalWriter } from '../kafka/producer/transactional-writer'
import { capacityOf, type Reshard } from '../model/reshard'
import { DAY_MS } from '../model/time/duration'
import { ensureTopic } from '../namespace/topics'
import type { Encoding } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import type { Log, RunTopic } from '../shard/driver/server-environment'
import { systemClock } from '../support/clock'
import { Semaphore } from '../support/semaphore'

const TIMEOUT_MS = 5000
const CREATIONS_AT_ONCE = 2
/**
 * The retention assumed for a topic that has no limit. Such a topic can still be deleted, so its executions must be
 * audited too.
 */
const ENDLESS_RETENTION_MS = 365 * DAY_MS

/** The log of all of a server's shards, on a real Kafka cluster. */
export class KafkaLog implements Log {
  readonly hasRunTopic: Log['hasRunTopic']
  private readonly producer: Producer
  private readonly offsets: Admin
  /** A separate connection from `offsets`, since creating a topic is slow and a read should not queue behind it. */
  private readonly topics: Admin
  /** Also a separate connection, since its responses are large. */
  private readonly peeks: Admin
  private readonly creations = new Semaphore(CREATIONS_AT_ONCE, 2 * TIMEOUT_MS, systemClock)
  private readonly opening = new Map<string, Promise<RunTopic>>()

  constructor(
    private readonly cluster: Cluster,
    private readonly names: Names,
    private readonly namespace: {
      config: { readonly shardCount: number; readonly reshard: Reshard | null }
      mayCreate: boolean
      encoding: Encoding
    },
  ) {
    this.producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
    this.offsets = new Admin(cluster, TIMEOUT_MS)
    this.topics = new Admin(cluster, TIMEOUT_MS)
    this.peeks = new Admin(cluster, TIMEOUT_MS)
    this.hasRunTopic = namespace.mayCreate ? undefined : (type) => this.exists(names.run(type))
  }

  async fence(transactionalId: string): Promise<Writer> {
    const writer = new TransactionalWriter(this.cluster, transactionalId)
    try {
      await writer.fence()
      return writer
    } catch (error) {
      writer.close()
      throw error
    }
  }

  read(options: ReaderOptions): Reader {
    return new Fetcher(this.cluster, options)
  }

  append(write: PartitionWrite): Promise<void> {
    return this.producer.send(write, write.records)
  }

  end(partition: TopicPartition): Promise<number> {
    return this.offsets.offset(partition, 'end')
  }

  peek(partition: TopicPartition, offset: number): Promise<Peek> {
    return this.peeks.peek(partition, offset)
  }

  fetch(partition: TopicPartition, offset: number): Promise<FetchedSpan> {
    return this.peeks.fetch(partition, offset)
  }

  async partitionCount(topic: string): Promise<number> {
    return (await this.topics.partitionCount(topic)) ?? 0
  }

  topicId(topic: string): Promise<string | null> {
    return this.topics.topicId(topic)
  }

  /** Shards that ask at the same time share one answer. */
  openRunTopic(type: string): Promise<RunTopic> {
    const opening =
      this.opening.get(type) ?? this.ensureRunTopic(this.names.run(type)).finally(() => this.opening.delete(type))
    this.opening.set(type, opening)
    return opening
  }

  /** Kafka does not reveal whether a topic exists to a user with no ACL for it, so such a topic counts as missing. */
  private async exists(topic: string): Promise<boolean> {
    try {
      return (await this.topics.partitionCount(topic)) !== null
    } catch (error) {
      if (hasCode(error, 'TOPIC_AUTHORIZATION_FAILED', 'INVALID_TOPIC_EXCEPTION')) return false
      throw error
    }
  }

  private async ensureRunTopic(topic: string): Promise<RunTopic> {
    const { topics, namespace } = this
    const { config, mayCreate } = namespace
    const maker = { shardCount: config.shardCount, mayCreate, admin: topics, logger: this.cluster.logger }
    // Limit concurrent creations, so that a thousand new types do not delay a type whose topic already exists.
    const slot = (await topics.partitionCount(topic)) === null ? await this.creations.acquire() : null
    const partitionCount = await ensureTopic(maker, 'run', topic, capacityOf(config)).finally(() => slot?.release())
    const retentionMs = Number(await topics.topicConfig(topic, 'retention.ms'))
    return {
      id: await topics.topicId(topic),
      partitionCount,
      encoder: await namespace.encoding.encoderFor(topic, 'execution'),
      retentionMs: retentionMs > 0 ? retentionMs : ENDLESS_RETENTION_MS,
    }
  }
}
