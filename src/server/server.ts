import type { AddressInfo } from 'node:net'
import { followCertificate } from '../access/certificate-watch'
import { AccessGuard } from '../access/guard'
import { addressOf, listenFailure, type ListenOptions, readCertificate, urlOf } from '../access/listening'
import { isLoopback } from '../access/origins'
import { Cluster } from '../kafka/connection/cluster'
import type { Encoding } from '../protocol/encoding/encoding'
import { Names } from '../protocol/names'
import type { StepSummary } from '../shard/queries/activity'
import { DataDirectory } from '../store/data-directory'
import { sleep } from '../support/clock'
import { ThrottledLog } from '../support/logger'
import { connectToNamespace } from './connect-to-namespace'
import { SERVER_DEFAULTS } from './defaults'
import type { ServerSetup } from './health/facts'
import { ServerMetrics } from './health/metrics'
import { buildHttpServer } from './http/app'
import type { ServerContext } from './http/route'
import { type Parts, startParts } from './parts'
import type { ServerOptions } from './server-options'

const CHECK_INTERVAL_MS = 20
const STALL_MS = 30_000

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
  private parts: Parts | null = null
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
    while (!this.parts?.ownership.isReady && !signal.aborted) await sleep(CHECK_INTERVAL_MS, signal)
    if (signal.aborted) await this.stopped
  }

  stop(): Promise<void> {
    this.stopping.abort()
    return this.stopped
  }

  private async join(directory: DataDirectory): Promise<void> {
    const { cluster, context, url } = this
    const { names } = context
    const { signal } = this.stopping
    const reached = await connectToNamespace(
      cluster,
      names,
      this.options,
      signal,
      (error) => (context.startDelay = error),
    )
    if (!reached || signal.aborted) return
    this.encoding = reached.encoding
    const { onCommit, describeSetup } = this
    const options = { ...this.options, stallMs: this.options.stallMs ?? STALL_MS }
    const onFatal = (error: Error): void => this.fail(error)
    this.parts = startParts(reached, {
      options,
      cluster,
      context,
      directory,
      url,
      signal,
      onCommit,
      describeSetup,
      onFatal,
    })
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
    await Promise.all([this.context.backend?.claims.stop(), this.parts?.ownership.stop()])
    this.parts?.limitKeeper.stop()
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
