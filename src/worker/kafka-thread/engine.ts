import { Admin } from '../../kafka/admin'
import { Cluster } from '../../kafka/connection/cluster'
import { consumerPool } from '../../kafka/consumer/consumer-pool'
import { hasCode } from '../../kafka/errors'
import { LIMITS } from '../../model/limits'
import { isPaced } from '../../model/type-settings'
import { ConfigTopic, type NamespaceSettings } from '../../namespace/config-topic'
import { encodingOf, isTransient, readSettings } from '../../namespace/settings'
import type { Encoding } from '../../protocol/encoding/encoding'
import { Names } from '../../protocol/names'
import { ByteBudget } from '../../support/byte-budget'
import { sleep, systemClock } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'
import type { EngineOptions, FromEngine } from '../messages'
import { StartGate } from '../start-gate'
import { Attempts } from './attempts'
import { Claimer } from './claimer'
import { ControlReader } from './control-reader'
import { HandlerThread } from './handler-thread'
import { PermitLog } from './permit-log'
import { Reporter } from './reporter'

const CONNECT_RETRY_MS = 250
/** A worker that starts beside the first server need not warn that the server is not there yet. */
const QUIET_WAIT_MS = 2500
const DRAIN_CHECK_MS = 20
const UPKEEP_INTERVAL_MS = 500
/** How long a stopping worker waits for Kafka to take its last reports and offsets. */
const STOP_FLUSH_MAX_MS = 4000

/** The half of a worker that talks to Kafka. */
export class Engine {
  attempts: Attempts | null = null
  readonly handlerThread: HandlerThread
  private readonly names: Names
  private readonly cluster: Cluster
  private reporter: Reporter | null = null
  private config: ConfigTopic | null = null
  private encoding: Encoding | null = null
  private readonly stopping = new AbortController()
  private claimers: Claimer[] = []

  constructor(
    private readonly options: EngineOptions,
    private readonly logger: Logger,
    private readonly post: (message: FromEngine) => void,
  ) {
    this.names = new Names(options.namespace)
    this.cluster = new Cluster(options.kafka, logger)
    this.handlerThread = new HandlerThread(options.startCounter, {
      post,
      isIdle: () => !this.attempts?.count,
      onChange: this.wakeClaimers,
      onTakenBack: (wasTakenBack) => this.attempts?.handBackUnstarted(wasTakenBack),
    })
  }

  /** Waits for Kafka and for the namespace, however long they take, unless it is stopped. */
  async start(): Promise<void> {
    const { signal } = this.stopping
    const admin = new Admin(this.cluster, QUIET_WAIT_MS)
    const outage = new OutageLog(this.logger, 'starting the worker')
    for (const startedAtMs = systemClock.uptimeMs(); !signal.aborted; await sleep(CONNECT_RETRY_MS, signal)) {
      let obstacle: unknown = `no server has set up the namespace ${this.names.namespace} yet`
      try {
        const settings = await readSettings(this.cluster, admin, this.names)
        if (settings) {
          await this.begin(settings)
          outage.clear()
          return admin.close()
        }
      } catch (error) {
        if (!isTransient(error) && !hasCode(error, 'CLOSED')) throw error
        obstacle = error
      }
      if (systemClock.uptimeMs() - startedAtMs >= QUIET_WAIT_MS && !this.stopping.signal.aborted) {
        outage.report(obstacle)
      }
    }
  }

  /** Claims no more, lets running handlers finish for a while, and hands back the rest. */
  async stop(drainTimeoutMs: number): Promise<void> {
    this.stopping.abort()
    const left = Promise.all(this.claimers.map((claimer) => claimer.stop()))
    const deadlineMs = systemClock.uptimeMs() + drainTimeoutMs
    while (this.attempts?.count && systemClock.uptimeMs() < deadlineMs) await sleep(DRAIN_CHECK_MS)
    this.attempts?.handBack()
    await Promise.race([
      Promise.all([left, this.reporter?.flush(), ...this.claimers.map((claimer) => claimer.close())]),
      sleep(STOP_FLUSH_MAX_MS),
    ])
    this.cluster.close()
    this.encoding?.close()
  }

  private readonly wakeClaimers = (): void => this.claimers.forEach((claimer) => claimer.wake())

  private async begin(settings: NamespaceSettings): Promise<void> {
    const { cluster, names, logger, post, handlerThread } = this
    const { types, slots, owner, kafka } = this.options
    const avro = (this.encoding ??= encodingOf(settings, names, kafka.schemaRegistry, logger))
    const reporter = (this.reporter ??= new Reporter(
      cluster,
      names.status,
      await avro.encoderFor(names.status, 'status-event'),
    ))
    const config = (this.config ??= new ConfigTopic(cluster, names))
    await config.catchUp()
    const startGate = StartGate.create()
    const attempts = new Attempts({ owner, reporter, logger, handlerThread, startGate, post })
    const control = new ControlReader({
      cluster,
      topic: names.control,
      config,
      owner,
      avro,
      reporter,
      startGate,
      onAbort: (token) => attempts.cancel(token),
      onNews: this.wakeClaimers,
    })
    await control.start()
    if (this.stopping.signal.aborted) return
    post({ kind: 'connected', startGate: startGate.memory })
    this.attempts = attempts
    const pool = consumerPool(cluster, types.length)
    const shared = {
      cluster,
      names,
      attempts,
      owner,
      control: control.state,
      calendars: config.calendars,
      clock: systemClock,
      logger,
      avro,
      handlerThread,
      permits: new PermitLog(cluster, names.permits),
      reporter,
      payloads: new ByteBudget(LIMITS.workerPayloadBytes),
      heldBudget: new ByteBudget(LIMITS.workerHeldBytes),
    }
    this.claimers = types.map(
      (type, index) => new Claimer({ ...shared, type, concurrency: slots[index]!, connections: pool[index]! }),
    )
    setInterval(() => {
      control.repeatQuestions()
      for (const claimer of this.claimers) claimer.checkProgress()
    }, UPKEEP_INTERVAL_MS)
    config.onChange = () => {
      this.claimers.forEach((claimer, index) => claimer.applySettings(config.of(types[index]!), config.pause))
      reporter.setPaced(types.some((type) => isPaced(config.of(type))))
    }
    config.onChange()
  }
}
