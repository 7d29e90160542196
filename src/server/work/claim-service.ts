import type { ClaimedExecution } from '../../claiming/claimed-execution'
import { Claimer } from '../../claiming/claimer'
import { ControlReader } from '../../claiming/control-reader'
import type { PermitLog } from '../../claiming/permit-log'
import { Reporter } from '../../claiming/reporter'
import type { Cluster } from '../../kafka/connection/cluster'
import { type ConsumerConnections, consumerPool } from '../../kafka/consumer/consumer-pool'
import { tokenWithinType } from '../../model/events'
import { LIMITS } from '../../model/limits'
import { isPaced } from '../../model/type-settings'
import type { ConfigTopic } from '../../namespace/config-topic'
import { HTTP_DECLARATION } from '../../namespace/worker-declarations'
import type { AvroSource, Encoder } from '../../protocol/encoding/encoding'
import type { Names } from '../../protocol/names'
import { ByteBudget } from '../../support/byte-budget'
import { sleep, systemClock } from '../../support/clock'
import { type AttemptNews, RemoteWorkers } from './remote-workers'
import { type ClaimRequest, WaitingClaims } from './waiting-claims'

const MIB = 1024 * 1024
const UPKEEP_INTERVAL_MS = 500
/** The server leaves a type's consumer group once the type has had no worker for this long. */
const IDLE_MS = 10_000
/** A type's first claim waits at least this long, since joining its group takes a while. */
const JOIN_MS = 5000
const STOP_MAX_MS = 4000
/** More than have connections of their own, so that the pool is set up for consumers that share them. */
const POOL_SIZE = 16
/** A type gets its share of this when it joins its group, and an eighth at most. */
const FETCH_BUFFER = { bytes: 32 * MIB, sharesMin: 8 }
const HELD_BYTES = 32 * MIB

export interface ClaimServiceOptions {
  cluster: Cluster
  names: Names
  config: ConfigTopic
  avro: AvroSource
  statusEncoder: Encoder
  permits: PermitLog
  url: string
  /** Whether this server is the one that serves the type's workers. */
  serves: (type: string) => boolean
}

interface ServedType {
  claimer: Claimer
  claims: WaitingClaims
  workers: RemoteWorkers
  openedAtMs: number
  usedAtMs: number
}

/** The server is at one of its limits. */
export class TooManyTypes extends Error {}

/**
 * Takes executions for workers over HTTP. For each type that it serves, the server is one more member of the type's
 * consumer group, and reads as duewheel's own workers do.
 */
export class ClaimService {
  private readonly types = new Map<string, ServedType>()
  private readonly reporter: Reporter
  private readonly heldBudget = new ByteBudget(HELD_BYTES)
  private readonly stopping = new AbortController()
  private pool: ConsumerConnections[] | null = null
  private openedCount = 0
  private control: Promise<ControlReader> | null = null

  constructor(private readonly options: ClaimServiceOptions) {
    this.reporter = new Reporter(options.cluster, options.names.status, options.statusEncoder)
  }

  serves(type: string): boolean {
    return !this.stopping.signal.aborted && this.options.serves(type)
  }

  async claim(type: string, request: ClaimRequest, gone: AbortSignal): Promise<ClaimedExecution[]> {
    if (request.max === 0) {
      this.types.get(type)?.claims.dismissAll(request.worker)
      this.types.get(type)?.workers.forgetWorker(request.worker)
      return []
    }
    const served = this.open(type, await this.followControl())
    if (!served) return []
    const waitMs = Math.max(request.waitMs, served.openedAtMs + JOIN_MS - systemClock.uptimeMs())
    const answer = served.claims.add({ ...request, waitMs }, gone)
    served.workers.noteWorker(request.worker, request.host)
    served.claimer.wake()
    return answer
  }

  /** Resolves to the tokens among the living that are no longer wanted. */
  async hear(type: string, { alive, ended, workers, host }: AttemptNews): Promise<string[]> {
    const control = await this.followControl()
    const { aborts } = control.state
    const unwanted = alive.filter((token) => aborts.has(token) || aborts.has(tokenWithinType(type, token)))
    // Running attempts count against the type's concurrency, even while no claim waits.
    const served = alive.length > 0 ? this.open(type, control) : this.types.get(type)
    if (!served) return unwanted
    for (const token of alive) served.workers.noteAlive(token)
    for (const token of [...ended, ...unwanted]) served.workers.noteEnded(token)
    for (const name of workers) served.workers.noteWorker(name, host)
    served.claimer.wake()
    return unwanted
  }

  listWorkers(): { type: string; name: string; host: string }[] {
    return [...this.types].flatMap(([type, { workers }]) => workers.list().map((worker) => ({ type, ...worker })))
  }

  applyConfig(): void {
    const { config } = this.options
    for (const [type, { claimer }] of this.types) claimer.applySettings(config.of(type), config.pause)
    this.reporter.setPaced([...this.types.keys()].some((type) => isPaced(config.of(type))))
  }

  async stop(): Promise<void> {
    this.stopping.abort()
    const timeout = new AbortController()
    const closed = Promise.all([...this.types.keys()].map((type) => this.close(type))).then(() => this.reporter.flush())
    await Promise.race([closed, sleep(STOP_MAX_MS, timeout.signal)])
    timeout.abort()
  }

  /** From the first claim on, so that a server with no such workers reads nothing for them. */
  private followControl(): Promise<ControlReader> {
    const { cluster, names, config, avro, url } = this.options
    return (this.control ??= (async () => {
      const onNews = (): void => this.types.forEach(({ claimer }) => claimer.wake())
      const { reporter } = this
      const control = new ControlReader({ cluster, topic: names.control, config, owner: url, avro, reporter, onNews })
      await control.start().catch((error: unknown) => {
        this.control = null
        control.close()
        throw error
      })
      void this.keepUp(control)
      return control
    })())
  }

  /** Null if another server has taken the type over. */
  private open(type: string, control: ControlReader): ServedType | null {
    if (!this.serves(type)) return null
    const known = this.types.get(type)
    if (known) return Object.assign(known, { usedAtMs: systemClock.uptimeMs() })
    if (this.types.size >= LIMITS.claimedTypes) {
      throw new TooManyTypes(`this server already reads ${LIMITS.claimedTypes} types for workers over HTTP`)
    }
    const { cluster, names, config, avro, permits, url } = this.options
    const { reporter, heldBudget } = this
    const workers = new RemoteWorkers()
    const claims = new WaitingClaims(workers, reporter, control.state)
    const claimer = new Claimer({
      ...{ cluster, names, type, avro, permits, reporter, heldBudget, clock: systemClock, logger: cluster.logger },
      owner: url,
      taker: claims,
      attempts: workers,
      control: control.state,
      calendars: config.calendars,
      connections: this.nextConnections(),
      declarations: [HTTP_DECLARATION],
    })
    const served = { claimer, claims, workers, openedAtMs: systemClock.uptimeMs(), usedAtMs: systemClock.uptimeMs() }
    this.types.set(type, served)
    this.applyConfig()
    return served
  }

  private nextConnections(): ConsumerConnections {
    const { types } = this
    this.pool ??= consumerPool(this.options.cluster, POOL_SIZE)
    return {
      ...this.pool[this.openedCount++ % POOL_SIZE]!,
      get bufferBytesMax() {
        return FETCH_BUFFER.bytes / Math.max(types.size, FETCH_BUFFER.sharesMin)
      },
    }
  }

  private async close(type: string): Promise<void> {
    const { claimer, claims } = this.types.get(type)!
    this.types.delete(type)
    claims.dismissAll()
    await claimer.stop()
    await claimer.close()
  }

  private async keepUp(control: ControlReader): Promise<void> {
    const { signal } = this.stopping
    for (; !signal.aborted; await sleep(UPKEEP_INTERVAL_MS, signal)) {
      control.repeatQuestions()
      for (const [type, served] of this.types) {
        const { claimer, claims, workers } = served
        for (const { worker, host } of claims.all()) workers.noteWorker(worker, host)
        const { runningCount } = workers
        workers.forgetSilent()
        if (claims.room > 0 || workers.runningCount > 0) served.usedAtMs = systemClock.uptimeMs()
        if (!this.serves(type) || systemClock.uptimeMs() - served.usedAtMs > IDLE_MS) void this.close(type)
        else if (workers.runningCount < runningCount) claimer.wake()
        else claimer.checkProgress()
      }
    }
  }
}
