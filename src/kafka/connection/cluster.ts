import { batchCalls } from '../../support/batch-calls'
import { type Logger, OutageLog } from '../../support/logger'
import { hasCode, KafkaError, succeeded } from '../errors'
import type { TopicPartition } from '../log-records'
import { FIND_COORDINATOR, METADATA } from '../wire/apis'
import { type BatchCompressor, compressorFor } from '../wire/batch-compressor'
import { Channel } from './channel'
import { Dialer } from './connection'
import { type Address, checkKafkaOptions, type KafkaOptions, parseBrokers } from './options'

const METADATA_TIMEOUT_MS = 3000

/** Tracks each partition's leader, and creates channels. Closing the cluster closes all its channels. */
export class Cluster {
  /** For each topic that has refused a batch as too large, the size to keep its batches under. */
  readonly batchBytesMax = new Map<string, number>()
  /** For all that is written to this cluster. Null if batches stay uncompressed. */
  readonly compress: BatchCompressor | null
  private readonly dialer: Dialer
  private readonly seeds: Address[]
  private readonly outage: OutageLog
  private readonly channels = new Set<Channel>()
  private readonly lookups: Channel
  /** For each topic, its partitions' leaders. */
  private readonly leaders = new Map<string, Promise<(Address | undefined)[]>>()
  private brokers: Address[] = []
  private rotation = 0
  private readonly metadataOf = batchCalls((topics: string[]) => this.metadata([...new Set(topics)]))

  constructor(
    options: KafkaOptions,
    readonly logger: Logger,
  ) {
    checkKafkaOptions(options)
    this.compress = compressorFor(options.compression ?? 'none', logger)
    this.seeds = parseBrokers(options.brokers)
    this.dialer = new Dialer(options)
    this.outage = new OutageLog(logger, 'a request to Kafka')
    this.lookups = this.channel()
  }

  /** The channel's requests carry the client id with `clientIdSuffix` added. */
  channel(clientIdSuffix = ''): Channel {
    const channel: Channel = new Channel(this.dialer, this.outage, () => this.channels.delete(channel), clientIdSuffix)
    this.channels.add(channel)
    // `lookups` is still undefined while the constructor creates it through this method.
    if ((this.lookups as Channel | undefined)?.signal.aborted) channel.close()
    return channel
  }

  /** Runs a request on any broker. After a failure, the next request goes to a different broker. */
  async onAnyBroker<Result>(request: (broker: Address) => Promise<Result>): Promise<Result> {
    const candidates = [...this.seeds, ...this.brokers]
    const rotation = this.rotation
    try {
      return await request(candidates[rotation % candidates.length]!)
    } catch (error) {
      this.rotation = rotation + 1
      throw error
    }
  }

  /**
   * With ZooKeeper, only the controller can create and delete topics. With KRaft, the metadata names as controller a
   * broker that forwards the request.
   */
  async onController<Result>(request: (controller: Address) => Promise<Result>): Promise<Result> {
    const { brokers, controllerId } = await this.metadata([])
    const controller = brokers.find(({ nodeId }) => nodeId === controllerId)
    return controller ? request(controller) : this.onAnyBroker(request)
  }

  /** Runs a request on a partition's leader, and looks the leader up afresh next time if it fails. */
  async onLeader<Result>(target: TopicPartition, request: (leader: Address) => Promise<Result>): Promise<Result> {
    const { topic, partition } = target
    const lookup = this.leaders.get(topic) ?? this.lookUp(topic)
    try {
      const leader = (await lookup)[partition]
      if (!leader) {
        throw new KafkaError('LEADER_NOT_AVAILABLE', `partition ${partition} of ${topic} has no leader`, topic)
      }
      return await request(leader)
    } catch (error) {
      if (this.leaders.get(topic) === lookup) this.forgetLeaders(topic)
      throw error
    }
  }

  forgetLeaders(topic: string): void {
    this.leaders.delete(topic)
  }

  async partitionCount(topic: string): Promise<number> {
    return (await this.lookUp(topic)).length
  }

  async brokerCount(): Promise<number> {
    return (await this.metadata([])).brokers.length
  }

  /** The topics that this Kafka user is allowed to see. */
  async topics(): Promise<{ topic: string; partitionCount: number; replicationFactor: number }[]> {
    return (await this.metadata(null)).topics.map(({ topic, partitions }) => ({
      topic,
      partitionCount: partitions.length,
      replicationFactor: Math.min(...partitions.map(({ replicas }) => replicas.length)),
    }))
  }

  async findCoordinator(key: string, isTransactionalId: boolean): Promise<Address> {
    const response = await this.onAnyBroker((broker) =>
      this.lookups.send(broker, FIND_COORDINATOR, { key, isTransactionalId }, METADATA_TIMEOUT_MS),
    )
    return succeeded(response, `find the coordinator of ${key}`)
  }

  close(): void {
    for (const channel of this.channels) channel.close()
  }

  private lookUp(topic: string): Promise<(Address | undefined)[]> {
    const lookup = this.metadataOf(topic).then(({ brokers, topics }) =>
      succeeded(
        topics.find((outcome) => outcome.topic === topic),
        'look up',
      )
        .partitions.sort((a, b) => a.partition - b.partition)
        .map(({ leader }) => brokers.find(({ nodeId }) => nodeId === leader)),
    )
    this.leaders.set(topic, lookup)
    return lookup
  }

  private async metadata(topics: string[] | null): Promise<ReturnType<typeof METADATA.response.read>> {
    const response = await this.onAnyBroker((broker) =>
      this.lookups.send(broker, METADATA, { topics, autoCreate: false }, METADATA_TIMEOUT_MS),
    )
    if (response.brokers.length > 0) this.brokers = response.brokers
    return response
  }
}

/** The broker in charge of one group or transactional id. */
export class Coordinator {
  private address: Address | null = null

  constructor(
    private readonly cluster: Cluster,
    private readonly key: string,
    private readonly kind: 'group' | 'transaction',
  ) {}

  /** Runs a request on the coordinator. After an error that suggests a move, the next call looks it up again. */
  async ask<Result>(request: (coordinator: Address) => Promise<Result>): Promise<Result> {
    this.address ??= await this.cluster.findCoordinator(this.key, this.kind === 'transaction')
    try {
      return await request(this.address)
    } catch (error) {
      if (hasCode(error, 'NOT_COORDINATOR', 'COORDINATOR_NOT_AVAILABLE', 'CONNECTION_FAILED', 'REQUEST_TIMED_OUT')) {
        this.address = null
      }
      throw error
    }
  }
}
