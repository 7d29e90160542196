import type { AddressInfo } from 'node:net'
import { hostname } from 'node:os'
import { Admin } from '../kafka/admin'
import { Cluster } from '../kafka/cluster'
import { isRetriable } from '../kafka/errors'
import type { KafkaOptions } from '../kafka/options'
import { type NamespaceSettings, setUpNamespace } from '../namespace/settings'
import { Names } from '../protocol/names'
import { sleep, systemClock } from '../runtime/clock'
import { type Logger, Trouble } from '../runtime/logger'
import { Turns } from '../runtime/turns'
import { parseDuration } from '../schedule/duration'
import { DataDirectory } from '../store/data-directory'
import { SERVER_DEFAULTS } from './defaults'
import { JobService } from './http/job-service'
import { buildHttpServer } from './http/routes'
import { KafkaLog } from './kafka-log'
import { Ownership } from './ownership'

export interface ServerOptions extends KafkaOptions, Partial<typeof SERVER_DEFAULTS> {
  namespace?: string
  dataDir: string
  /** Where other servers and clients reach this one. */
  advertise?: string
  logger: Logger
}

const CHECK_INTERVAL_MS = 20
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
  private jobs: JobService | null = null
  private directory: DataDirectory | null = null
  private joining: Promise<void> = Promise.resolve()
  private failure: Error | null = null

  constructor(private readonly options: ServerOptions) {
    this.names = new Names(options.namespace)
    this.cluster = new Cluster(options, options.logger)
    this.http = buildHttpServer(() => ({ jobs: this.jobs, isReady: this.ownership?.isReady ?? false }), options.logger)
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
    const found = await this.reachNamespace()
    if (!found || this.stopping.signal.aborted) return
    const { id: namespaceId, shardCount, tombstoneRetentionMs } = found
    const log = new KafkaLog(cluster, names, shardCount)
    const environment = {
      names,
      namespaceId,
      shardCount,
      retentionMs,
      tombstoneRetentionMs,
      log,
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
    this.jobs = new JobService(this.ownership, log, names)
    this.ownership.start()
  }

  private async reachNamespace(): Promise<(NamespaceSettings & { tombstoneRetentionMs: number }) | null> {
    const {
      names,
      stopping: { signal },
    } = this
    const { logger, partitions } = this.options
    const admin = new Admin(this.cluster, 2500)
    const trouble = new Trouble(logger, `setting up the namespace ${names.namespace}`)
    while (!signal.aborted) {
      try {
        const settings = await setUpNamespace(this.cluster, admin, names, partitions ?? SERVER_DEFAULTS.partitions)
        const tombstoneRetentionMs = Number(await admin.topicConfig(names.state, 'delete.retention.ms'))
        trouble.clear()
        if ((partitions ?? settings.shardCount) !== settings.shardCount) {
          logger.warn(
            { partitions },
            `--partitions is ignored: the namespace was made with ${settings.shardCount} shards, and that is fixed`,
          )
        }
        admin.close()
        return { ...settings, tombstoneRetentionMs }
      } catch (error) {
        if (!isRetriable(error)) throw error
        trouble.report(error)
      }
    }
    return null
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
    await this.joining
    await this.directory?.close()
    if (this.failure) throw this.failure
  }
}

function urlOf(host: string, port: number): string {
  const reachable = host === '0.0.0.0' || host === '::' ? hostname() : host
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`
}
