import { setMaxListeners } from 'node:events'
import { Admin } from '../kafka/admin'
import { Cluster } from '../kafka/connection/cluster'
import type { KafkaOptions } from '../kafka/connection/options'
import type { TopicPartition } from '../kafka/log-records'
import type { ConfigTopic } from '../namespace/config-topic'
import { encodingOf, followConfig } from '../namespace/settings'
import type { Encoding } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import { partitionsOver } from '../protocol/partition'
import { systemClock } from '../support/clock'
import { type Logger, messageOf } from '../support/logger'
import { UnavailableError } from './errors'

interface ConnectedNamespace {
  /** It is kept up to date. */
  config: ConfigTopic
  avro: Encoding
}

/** What a client's parts share: the cluster, the namespace, and how long a call may take. Connects on first use. */
export class ClientConnection {
  readonly cluster: Cluster
  readonly admin: Admin
  private readonly closing = new AbortController()
  private connected: Promise<ConnectedNamespace> | null = null

  constructor(
    private readonly options: KafkaOptions,
    readonly names: Names,
    readonly timeoutMs: number,
    logger: Logger,
  ) {
    this.cluster = new Cluster(options, logger)
    // A little under the deadline, so that the error has Kafka's cause and not only "no answer".
    this.admin = new Admin(this.cluster, timeoutMs * 0.9)
    setMaxListeners(0, this.closed)
  }

  /** Aborts when the client is closed. */
  get closed(): AbortSignal {
    return this.closing.signal
  }

  /** The partitions of a topic that can have the job's records. Without `jobId`, those of all shards. */
  async partitions(topic: string, jobId?: string): Promise<TopicPartition[]> {
    const { config } = await this.connect()
    return partitionsOver(config.shardCounts, jobId).map((partition) => ({ topic, partition }))
  }

  /** The servers carry their URLs in the metadata of their Kafka group. */
  async findServers(): Promise<string[]> {
    const members = await this.withDeadline(this.admin.groupMetadata(this.names.serverGroup), false)
    if (members.length === 0) throw new Error(`no server of the namespace ${this.names.namespace} is running`)
    return members.map((metadata) => (JSON.parse(String(metadata)) as { url: string }).url)
  }

  /** Applies the client's timeout to `work`, and turns any failure into an UnavailableError. */
  withDeadline<Result>(
    work: Promise<Result>,
    isOutcomeUnknown: boolean,
    timeoutMessage = 'Kafka did not answer',
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const fail = (message: string, cause?: unknown): void =>
        reject(new UnavailableError(message, isOutcomeUnknown, { cause }))
      const cancel = systemClock.after(this.timeoutMs, () => fail(`${timeoutMessage} within ${this.timeoutMs} ms`))
      void work
        .then(resolve, (error: unknown) => fail(this.closed.aborted ? 'the client is closed' : messageOf(error), error))
        .finally(cancel)
    })
  }

  close(): void {
    this.closing.abort(new UnavailableError('the client is closed', false))
    this.cluster.close()
  }

  connect(): Promise<ConnectedNamespace> {
    return (this.connected ??= this.withDeadline(this.findNamespace(), false).catch((error: unknown) => {
      this.connected = null
      throw error
    }))
  }

  private async findNamespace(): Promise<ConnectedNamespace> {
    const { cluster, names } = this
    const config = await followConfig(cluster, this.admin, names)
    if (!config) throw new Error(`the namespace ${names.namespace} does not exist yet: start a server for it first`)
    const avro = encodingOf(config.settings!, names, this.options.schemaRegistry, cluster.logger)
    this.closed.addEventListener('abort', () => avro.close())
    return { config, avro }
  }
}
