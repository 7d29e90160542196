import type { AddressInfo } from 'node:net'
import { hostname } from 'node:os'
import { Cluster } from '../kafka/cluster'
import type { KafkaOptions } from '../kafka/options'
import type { SetUpOptions } from '../namespace/set-up'
import type { Encoding } from '../protocol/encoding'
import { Names } from '../protocol/names'
import { sleep, systemClock } from '../runtime/clock'
import type { Logger } from '../runtime/logger'
import { Turns } from '../runtime/turns'
import { parseDuration } from '../schedule/duration'
import { DataDirectory } from '../store/data-directory'
import { SERVER_DEFAULTS } from './defaults'
import { buildHttpServer } from './http/app'
import { EventStreams } from './http/event-streams'
import type { Backend } from './http/backend'
import { KafkaLog } from './kafka-log'
import { Ownership } from './ownership'
import { reachNamespace } from './reach-namespace'
import { targetRule } from './targets'

export interface ServerOptions extends KafkaOptions, SetUpOptions, Partial<typeof SERVER_DEFAULTS> {
  namespace?: string
  dataDir: string
  /** Where other servers and clients reach this one. */
  advertise?: string
  /** Patterns of the topics that delayed messages may be published to. */
  allowTarget?: string[]
  /** An HTTP connection that makes no progress for this long is closed. */
  stallMs?: number
  logger: Logger
}

const CHECK_INTERVAL_MS = 20
const STALL_MS = 30_000
/** Enough to keep this process and a broker busy. More would only queue in front of whatever else comes due. */
const BACKLOG_TURNS = { count: 4, maxMs: 100 }

/** Owns a share of the shards, and answers HTTP for all of them. */
export class Server {
  /** Settles when the server has stopped. It rejects if the server had to stop by itself. */
  readonly stopped: Promise<void>
  url = ''
  private readonly names: Names
  private readonly cluster: Cluster
  private readonly http: ReturnType<typeof buildHttpServer>
  private readonly stopping = new AbortController()
  private ownership: Ownership | null = null
  private backend: Backend | null = null
  private encoding: Encoding | null = null
  private directory: DataDirectory | null = null
  private joining: Promise<void> = Promise.resolve()
  private failure: Error | null = null

  constructor(private readonly options: ServerOptions) {
    this.names = new Names(options.namespace)
    this.cluster = new Cluster(options, options.logger)
    this.http = buildHttpServer(() => this.backend, options.stallMs ?? STALL_MS, options.logger)
    this.stopped = new Promise((resolve) => this.stopping.signal.addEventListener('abort', resolve)).then(() =>
      this.shutDown(),
    )
    // Whoever cares awaits it; nobody has to.
    this.stopped.catch(() => undefined)
  }

  /** Resolves once it listens. It then joins the others in the background, however long Kafka takes to come. */
  async start(): Promise<void> {
    const { dataDir, host = SERVER_DEFAULTS.host, port = SERVER_DEFAULTS.port, advertise } = this.options
    try {
      this.directory = await DataDirectory.open(dataDir)
      await this.http.listen({ host, port })
    } catch (error) {
      await this.stop()
      const isBusy = (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
      throw isBusy ? new Error(`port ${port} is in use: stop what has it, or pick another with --port`) : error
    }
    this.url = advertise ?? urlOf(host, (this.http.server.address() as AddressInfo).port)
    this.joining = this.join(this.directory).catch((error: unknown) => this.fail(error as Error))
  }

  /** Resolves once its shards are restored, or it has stopped. */
  async ready(): Promise<void> {
    const { signal } = this.stopping
    while (!this.ownership?.isReady && !signal.aborted) await sleep(CHECK_INTERVAL_MS, signal)
    if (signal.aborted) await this.stopped
  }

  stop(): Promise<void> {
    this.stopping.abort()
    return this.stopped
  }

  private async join(directory: DataDirectory): Promise<void> {
    const { cluster, names, url } = this
    const { logger, standbys = SERVER_DEFAULTS.standbys, retention = SERVER_DEFAULTS.retention } = this.options
    const retentionMs = parseDuration(retention)
    const { createTopics: mayCreate = true, stallMs = STALL_MS, allowTarget = [] } = this.options
    const { signal } = this.stopping
    const reached = await reachNamespace(cluster, names, this.options, signal)
    if (!reached || signal.aborted) return
    const { settings, encoding, encoders, controls, tombstoneRetentionMs } = reached
    const { id: namespaceId, shardCount } = settings
    this.encoding = encoding
    const log = new KafkaLog(cluster, names, { shardCount, mayCreate, encoding })
    const environment = {
      names,
      namespaceId,
      shardCount,
      retentionMs,
      tombstoneRetentionMs,
      log,
      controls,
      allowsTarget: targetRule(allowTarget, names),
      avro: encoding,
      encoders,
      backlogTurns: new Turns(BACKLOG_TURNS.count, BACKLOG_TURNS.maxMs, systemClock),
      clock: systemClock,
      logger,
    }
    this.ownership = new Ownership({
      cluster,
      directory,
      environment,
      url,
      standbyCount: standbys,
      onFatal: (error) => this.fail(error),
    })
    const streams = new EventStreams({ cluster, names, shardCount, avro: encoding, stallMs, stopping: signal })
    this.backend = { ownership: this.ownership, log, names, settings, controls, streams }
    controls.onChange = () => this.ownership?.shards.forEach((shard) => shard.wake())
    this.ownership.start()
  }

  private fail(error: Error): void {
    if (!this.stopping.signal.aborted) this.failure = error
    this.stopping.abort()
  }

  private async shutDown(): Promise<void> {
    await this.ownership?.stop()
    // A connection that is busy now would otherwise be kept alive long after its answer.
    const sweeper = setInterval(() => this.http.server.closeIdleConnections(), CHECK_INTERVAL_MS)
    await this.http.close().finally(() => clearInterval(sweeper))
    this.cluster.close()
    this.encoding?.close()
    await this.joining
    await this.directory?.close()
    if (this.failure) throw this.failure
  }
}

function urlOf(host: string, port: number): string {
  const reachable = host === '0.0.0.0' || host === '::' ? hostname() : host
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`
}
