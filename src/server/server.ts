import type { AddressInfo } from 'node:net'
import { followCertificate } from '../access/certificate-watch'
import { AccessGuard } from '../access/guard'
import { addressOf, listenFailure, type ListenOptions, readCertificate, urlOf } from '../access/listening'
import { isLoopback } from '../access/origins'
import { PermitLog } from '../claiming/permit-log'
import { Admin } from '../kafka/admin'
import { Cluster } from '../kafka/connection/cluster'
import type { KafkaOptions } from '../kafka/connection/options'
import { INFLATED_BYTES_MAX } from '../kafka/wire/compression'
import type { ServerSettingFlags } from '../model/server-settings'
import { MINUTE_MS, parseDuration } from '../model/time/duration'
import { RejectedTopic } from '../namespace/rejected-topic'
import type { SetUpOptions } from '../namespace/set-up'
import type { Encoding } from '../protocol/encoding/encoding'
import { Names } from '../protocol/names'
import { ServerWindows } from '../shard/core/queue/keyed/server-windows'
import { CommitRounds } from '../shard/driver/commit-rounds'
import { HEAD_READS_BYTES } from '../shard/driver/head-reader'
import { layoutsFor } from '../shard/driver/misplaced/layouts'
import type { StepSummary } from '../shard/queries/activity'
import { DataDirectory } from '../store/data-directory'
import { ByteBudget } from '../support/byte-budget'
import { cachedCall } from '../support/cached-call'
import { sleep, systemClock } from '../support/clock'
import { yieldIfBusy } from '../support/event-loop'
import { type Logger, ThrottledLog } from '../support/logger'
import { Semaphore } from '../support/semaphore'
import { watchAssignments } from './assignment-watch'
import { connectToNamespace } from './connect-to-namespace'
import { SERVER_DEFAULTS } from './defaults'
import { ClockWatch } from './health/clock-watch'
import { ClusterInspector } from './health/cluster-inspector'
import type { ServerSetup } from './health/facts'
import { ServerMetrics } from './health/metrics'
import { buildHttpServer } from './http/app'
import { allForwarding } from './http/cluster/forwarding'
import { misplacedPeers } from './http/cluster/misplaced'
import { pingPeer } from './http/cluster/ping'
import { EventStreams } from './http/events/event-streams'
import type { ServerContext } from './http/route'
import { shardServing } from './http/work/serving'
import { allHttpWorkers } from './http/work/workers'
import { KafkaLog } from './kafka-log'
import { LimitKeeper } from './limit-keeper'
import { Ownership } from './membership/ownership'
import { keepWorkerOffsets } from './offset-keeper'
import { keepOperations } from './operation-keeper'
import { keepReshard } from './reshard/keeper'
import { ClaimService } from './work/claim-service'
import { WorkerWatch } from './worker-watch'

export interface ServerOptions extends KafkaOptions, SetUpOptions, ServerSettingFlags, Partial<ListenOptions> {
  namespace?: string
  dataDir: string
  standbys?: number
  /** Its availability zone. A shard's standby is kept in another zone than its owner, where that is possible. */
  zone?: string
  sessionTimeout?: string
  /** How long the store of a shard that has left this server is kept. */
  keepStoreMs?: number
  /** An HTTP connection that makes no progress for this long is closed. */
  stallMs?: number
  logger: Logger
}

const CHECK_INTERVAL_MS = 20
const STALL_MS = 30_000
/** Longer than a rolling restart takes to bring a shard back. */
const KEEP_STORE_MS = 15 * MINUTE_MS
/** Room for two decompressed batches of the maximum size. */
const INFLATED_BATCHES_BYTES = 2 * INFLATED_BYTES_MAX
/**
 * Limits how many shards work through a backlog at once. This many keep the process and a broker busy; more would only
 * delay other jobs that come due.
 */
const BACKLOG_SEMAPHORE = { count: 4, maxMs: 100 }

/** Owns a share of the shards, and answers HTTP for all of them. */
export class Server {
  /** Settles when the server has stopped. It rejects if the server had to stop by itself. */
  readonly stopped: Promise<void>
  url = ''
  private readonly listening: ListenOptions
  private readonly context: ServerContext
  private readonly failureLog: ThrottledLog
  private readonly cluster: Cluster
  private readonly http: ReturnType<typeof buildHttpServer>
  private readonly stopping = new AbortController()
  private ownership: Ownership | null = null
  private limitKeeper: LimitKeeper | null = null
  private encoding: Encoding | null = null
  private directory: DataDirectory | null = null
  private joining: Promise<void> = Promise.resolve()
  private failure: Error | null = null

  constructor(private readonly options: ServerOptions) {
    const { host = SERVER_DEFAULTS.host, port = SERVER_DEFAULTS.port, stallMs = STALL_MS, logger } = options
    const names = new Names(options.namespace)
    this.listening = { ...options, host, port }
    const [certificate, guard] = [readCertificate(this.listening), new AccessGuard(this.listening, logger)]
    this.context = { names, guard, metrics: new ServerMetrics(names.namespace), backend: null, startDelay: null }
    this.failureLog = new ThrottledLog(logger)
    this.cluster = new Cluster(options, logger)
    this.http = buildHttpServer({ context: this.context, certificate, stallMs, logger })
    followCertificate(this.http.server, certificate, this.listening, logger)
    this.stopped = new Promise((resolve) => this.stopping.signal.addEventListener('abort', resolve)).then(() =>
      this.shutDown(),
    )
    // Awaiting `stopped` is optional, so a failure must not become an unhandled rejection.
    this.stopped.catch(() => undefined)
  }

  /** Resolves once the server is listening. It joins the group in the background, however long Kafka is unavailable. */
  async start(): Promise<void> {
    try {
      this.directory = await DataDirectory.open(this.options.dataDir)
      await this.http.listen(addressOf(this.listening))
    } catch (error) {
      await this.stop()
      throw listenFailure(error, this.listening)
    }
    this.url = urlOf(this.listening, (this.http.server.address() as AddressInfo).port)
    this.joining = this.join(this.directory).catch((error: unknown) => this.fail(error as Error))
  }

  /** Resolves once the server's shards are restored, or the server has stopped. */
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
    const { cluster, context, url } = this
    const { names, guard } = context
    const { logger, standbys = SERVER_DEFAULTS.standbys } = this.options
    const { createTopics: mayCreate = true, stallMs = STALL_MS } = this.options
    const { signal } = this.stopping
    const reached = await connectToNamespace(
      cluster,
      names,
      this.options,
      signal,
      (error) => (context.startDelay = error),
    )
    if (!reached || signal.aborted) return
    const { settings, encoding, encoders, config, audit, tombstoneRetentionMs } = reached
    this.encoding = encoding
    const log = new KafkaLog(cluster, names, { config, mayCreate, encoding })
    const workerWatch = new WorkerWatch(cluster, names, config)
    const { workersHold, workersKeepLimits } = workerWatch
    const shared = { names, log, yieldIfBusy, clock: systemClock, logger }
    const layout = layoutsFor(
      shared,
      config,
      misplacedPeers(() => context.backend!),
    )
    const environment = {
      ...shared,
      layout,
      namespaceId: settings.id,
      retentionMs: () => config.serverSettings.retentionMs,
      tombstoneRetentionMs,
      config,
      workersHold,
      workersKeepLimits,
      commitRounds: new CommitRounds(),
      windows: new ServerWindows(),
      allowsTarget: (topic: string) => !names.isReserved(topic) && config.serverSettings.allowTarget.allows(topic),
      allowsFollowUps: (type: string) => config.serverSettings.allowFollowUps.allows(type),
      avro: encoding,
      encoders,
      backlogSemaphore: new Semaphore(BACKLOG_SEMAPHORE.count, BACKLOG_SEMAPHORE.maxMs, systemClock),
      budgets: { headReads: new ByteBudget(HEAD_READS_BYTES), inflatedBatches: new ByteBudget(INFLATED_BATCHES_BYTES) },
      forwardingProgress: cachedCall(0, () => allForwarding(context.backend!)),
      onCommit: this.onCommit,
    }
    const ownership = new Ownership({
      cluster,
      directory,
      environment,
      url,
      tokens: guard.serverTokens,
      standbyCount: standbys,
      // An empty one comes from a template whose variable is not set.
      zone: this.options.zone || undefined,
      sessionTimeoutMs: parseDuration(this.options.sessionTimeout ?? SERVER_DEFAULTS.sessionTimeout),
      keepStoreMs: this.options.keepStoreMs ?? KEEP_STORE_MS,
      ping: (peerUrl) => pingPeer(context.backend!, peerUrl),
      onEviction: () => context.metrics.recordEviction(),
      onFatal: (error) => this.fail(error),
    })
    this.ownership = ownership
    const streams = new EventStreams({ cluster, names, config, avro: encoding, stallMs, stopping: signal })
    const health = {
      clockWatch: new ClockWatch(cluster, names),
      inspector: new ClusterInspector(cluster, names, config, () => allHttpWorkers(context.backend!)),
    }
    const [permits, statusEncoder] = [new PermitLog(cluster, names.permits), encoders.status]
    const serves = (type: string): boolean => ownership.shards[shardServing(ownership, type)]!.role === 'owner'
    const claims = new ClaimService({ cluster, names, config, avro: encoding, statusEncoder, permits, url, serves })
    const limitKeeper = new LimitKeeper({ config, permits, windows: environment.windows, workersKeepLimits, logger })
    this.limitKeeper = limitKeeper
    const admin = new Admin(cluster)
    const { allowsTarget } = environment
    context.backend = {
      ownership,
      layout,
      dataDir: directory.path,
      mayCreateTopics: mayCreate,
      log,
      admin,
      names,
      settings,
      config,
      allowsTarget,
      rejectedTopic: new RejectedTopic(cluster, names, config, encoding),
      audit,
      streams,
      claims,
      statusEncoder,
      stopping: signal,
      token: guard.serverTokens.own,
      setup: this.describeSetup,
      ...health,
    }
    config.onChange = () => {
      ownership.applyConfig()
      claims.applyConfig()
      limitKeeper.refresh()
    }
    ownership.start()
    limitKeeper.refresh()
    void workerWatch.run(signal, config.onChange)
    void watchAssignments(cluster, names, environment.windows, signal)
    void keepOperations(context.backend, logger, signal)
    void keepReshard(context.backend, logger, signal)
    void keepWorkerOffsets(cluster, names, () => ownership.shards[0]?.role === 'owner', signal)
  }

  private readonly describeSetup = (): ServerSetup => {
    const { guard, metrics } = this.context
    return {
      zone: this.options.zone || null,
      access: guard.isOpen ? 'open' : guard.hasFlagTokens ? 'flags' : 'file',
      isOnLoopback: isLoopback(this.listening.host),
      hasTls: this.listening.tlsCert !== undefined,
      hasTlsToKafka: Boolean(this.options.ssl),
      scrapedAt: metrics.scrapedAt,
      faults: guard.faults,
    }
  }

  private readonly onCommit = (shard: number, summary: StepSummary, durationMs: number): void => {
    this.context.metrics.recordCommit(summary, durationMs)
    // An error's message can quote a payload, so only its code is logged.
    for (const { event, job_id, type, code } of summary.failures) {
      this.failureLog.info(
        { shard, job_id, type, code },
        event === 'run.failed' ? 'a run has failed' : 'a command was rejected',
      )
    }
  }

  private fail(error: Error): void {
    if (!this.stopping.signal.aborted) this.failure = error
    this.stopping.abort()
  }

  private async shutDown(): Promise<void> {
    await Promise.all([this.context.backend?.claims.stop(), this.ownership?.stop()])
    this.limitKeeper?.stop()
    // A connection that is busy now would otherwise be kept alive long after its answer.
    const sweeper = setInterval(() => this.http.server.closeIdleConnections(), CHECK_INTERVAL_MS)
    await this.http.close().finally(() => clearInterval(sweeper))
    this.context.guard.close()
    this.cluster.close()
    this.encoding?.close()
    await this.joining
    await this.directory?.close()
    if (this.failure) throw this.failure
  }
}
