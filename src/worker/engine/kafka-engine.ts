import { Claimer } from '../../claiming/claimer'
import { ControlReader } from '../../claiming/control-reader'
import { PermitLog } from '../../claiming/permit-log'
import { Reporter } from '../../claiming/reporter'
import { Admin } from '../../kafka/admin'
import { Cluster } from '../../kafka/connection/cluster'
import type { KafkaOptions } from '../../kafka/connection/options'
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
import { OutageLog } from '../../support/logger'
import { StartGate } from '../start-gate'
import { Attempts } from './attempts'
import { Engine } from './engine'
import { Slots } from './slots'
import { Starter } from './starter'

const CONNECT_RETRY_MS = 250
/** A worker that starts beside the first server need not warn that the server is not there yet. */
const QUIET_WAIT_MS = 2500
const UPKEEP_INTERVAL_MS = 500

/** The engine of a worker that talks to Kafka. */
export class KafkaEngine extends Engine {
  private readonly names: Names
  private readonly cluster: Cluster
  private reporter: Reporter | null = null
  private config: ConfigTopic | null = null
  private encoding: Encoding | null = null
  private claimers: Claimer[] = []

  constructor(
    private readonly kafka: KafkaOptions,
    ...rest: ConstructorParameters<typeof Engine>
  ) {
    super(...rest)
    this.names = new Names(this.options.namespace)
    this.cluster = new Cluster(kafka, this.logger)
  }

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

  protected wakeClaimers(): void {
    for (const claimer of this.claimers) claimer.wake()
  }

  protected stopClaiming(): Promise<unknown> {
    return Promise.all(this.claimers.map((claimer) => claimer.stop()))
  }

  protected flush(stoppedClaiming: Promise<unknown>): Promise<unknown> {
    return Promise.all([stoppedClaiming, this.reporter?.flush(), ...this.claimers.map((claimer) => claimer.close())])
  }

  protected close(): void {
    this.cluster.close()
    this.encoding?.close()
  }

  private async begin(settings: NamespaceSettings): Promise<void> {
    const { cluster, names, logger, post, handlerThread, kafka } = this
    const { types, slots, owner } = this.options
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
      onCaughtUp: (shard, ageMs) => startGate.noteCaughtUp(shard, ageMs),
      onAbort: (token) => attempts.cancel(token),
      onNews: () => this.wakeClaimers(),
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
      permits: new PermitLog(cluster, names.permits),
      reporter,
      heldBudget: new ByteBudget(LIMITS.workerHeldBytes),
    }
    const context = { attempts, handlerThread, payloads: new ByteBudget(LIMITS.workerPayloadBytes) }
    this.claimers = types.map((type, index) => {
      const taker = new Starter(attempts, new Slots(context, slots[index]!, () => claimer.wake()))
      const claimer: Claimer = new Claimer({ ...shared, type, taker, connections: pool[index]! })
      return claimer
    })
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
