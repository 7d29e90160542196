import { sanitize } from '../model/field-readers'
import type { JobView } from '../model/job-view'
import { LIMITS } from '../model/limits'
import { DamagedStore } from '../store/store'
import { sleep } from '../support/clock'
import { BrokenInvariant } from '../support/invariant'
import { messageOf, OutageLog } from '../support/logger'
import { WakeSignal } from '../support/wake-signal'
import type { Core } from './core/core'
import { JobFaults, Quarantine } from './core/quarantine'
import type { Outcome } from './core/tasks'
import { Destinations } from './driver/destinations'
import { Driver } from './driver/driver'
import type { ShardEnvironment } from './driver/environment'
import { adoptTopicId } from './driver/remade-jobs-topic'
import { Replica } from './driver/replica'
import { passCutOver } from './driver/split/cut-over'
import { AbandonedStep } from './driver/term'
import { MARKER_KEY } from './format/keys'
import { readSnapshot } from './format/tables'
import { FORMAT_ROW, NewerFormat, NO_VALUE, refuseNewerFormat } from './format/values'
import type { ForwardingProgress, Role, ShardHealth, SplitStage, SplitStatus } from './health'
import { Activity } from './queries/activity'
import { listJobs } from './queries/job-views'
import type { Found, Query, Search } from './queries/queries'
import { type CommandMark, NO_COMMANDS, Requests } from './queries/requests'
import { ZoneAudit } from './queries/zone-audit'

const CONFIRM_RETRY_MS = 50
const RETRY_FIRST_MS = 20
const RETRY_MAX_MS = 2000
/** Being fenced, or a move of Kafka's transaction coordinator, ends a term. That is routine, so it is not logged. */
const UNLOGGED_FAILURES_MAX = 2
/** A term that lasts this long counts as a recovery from the failure that ended the last one. */
const HEALTHY_TERM_MS = 5000
/** How long a step under way may take to finish once the shard has been taken away. */
const STOP_GRACE_MS = 2000
/** For this long after a step has missed a command, each step first asks Kafka for new ones. That costs less than takeovers. */
const CAUTION_MS = 60_000
const JOB_FAULTS_LOGGED_MAX = 10
/** A standby that is further behind is not warm. */
const WARM_LAG_MAX_MS = 10_000

export interface ShardHooks {
  /** The shard is a standby, and has caught up. */
  onWarm(): void
  /** The shard has stopped for good, and the server should stop too. */
  onFatal(error: Error): void
}

/** One shard on one server. It keeps trying to play the role that it was given, whatever fails. */
export class Shard {
  role: Role = 'none'
  readonly zoneAudit = new ZoneAudit()
  private readonly wakeSignal: WakeSignal
  private readonly requests: Requests
  private readonly destinations: Destinations
  private readonly outage: OutageLog
  private readonly activity = new Activity()
  private readonly quarantine = new Quarantine()
  private hasCaughtUp = false
  private wasWarm = false
  private cautiousUntilMs = 0
  private servingSinceMs: number | null = null
  private driver: Driver | null = null
  /** While it is the owner, and does not serve. */
  private splitStage: SplitStage | null = null
  private shardCount: number
  private replica: Replica | null = null
  private roleChange = new AbortController()
  private running: Promise<void> = Promise.resolve()
  private failures = 0
  private requestCount = 0
  private hasRebuiltForInvariant = false

  constructor(
    private readonly environment: ShardEnvironment,
    private readonly hooks: ShardHooks,
  ) {
    const { clock, logger, shard } = environment
    this.shardCount = environment.config.shardCount
    this.wakeSignal = new WakeSignal(clock)
    this.requests = new Requests(clock)
    this.destinations = new Destinations(environment, this.wakeSignal.notify)
    this.outage = new OutageLog(logger, `shard ${shard}`, { shard })
  }

  /** Whether this server owns the shard, and has restored its state. */
  get isServing(): boolean {
    return this.driver !== null
  }

  /** Whether this server could take the shard over without a long restore. */
  get isWarm(): boolean {
    return this.hasCaughtUp && (this.replica?.behindMs ?? 0) <= WARM_LAG_MAX_MS
  }

  /** Null unless the shard is serving. */
  forwardingProgress(): ForwardingProgress | null {
    return this.driver?.forwardingProgress() ?? null
  }

  /** Deletes the shard's store once its current role has ended, unless it has been given a new role by then. */
  discardStore(): Promise<void> {
    return (this.running = this.running.then(async () => {
      if (this.role === 'none') {
        await this.environment.storeLocation.wipe().catch((error: unknown) => this.outage.report(error))
      }
    }))
  }

  health(): ShardHealth {
    const { role, isWarm } = this
    return {
      role,
      isWarm,
      trouble: role === 'none' ? null : this.outage.cause,
      restore: this.replica?.progress ?? null,
      blocked: role === 'owner' ? this.destinations.blocked() : [],
      setAside: role === 'owner' ? [...this.quarantine.paused.values()] : [],
      vitals: this.driver?.vitals() ?? null,
    }
  }

  splitStatus(): SplitStatus {
    const { role, isWarm, environment, driver } = this
    return {
      shard: environment.shard,
      role,
      isWarm,
      trouble: this.outage.cause,
      stage: driver?.splitStage() ?? this.splitStage,
    }
  }

  /** Starts the new role, and resolves once the previous one has ended. */
  setRole(role: Role): Promise<void> {
    if (role === this.role) return role === 'none' ? this.running : Promise.resolve()
    this.role = role
    this.roleChange.abort()
    this.roleChange = new AbortController()
    this.wakeSignal.notify()
    const { signal } = this.roleChange
    const previous = this.running
    this.running = previous.then(() => this.runRole(role, signal))
    return role === 'none' ? this.running : previous
  }

  /** The outcome of the command that carries this request id, or null if it is not applied in time. */
  outcomeOf(requestId: string, timeoutMs: number): Promise<Outcome | null> {
    return this.requests.expect(requestId, timeoutMs)
  }

  /** Reads a job once every command that Kafka has now has been applied. Resolves to null on a timeout. */
  read(jobId: string, timeoutMs: number): Promise<Outcome | null> {
    return this.ask(timeoutMs, this.markLatestCommands(), (requestId, after) =>
      this.requests.addRead(requestId, jobId, after),
    )
  }

  /** Lists jobs once every command that Kafka has now has been applied. */
  list(search: Search, timeoutMs: number): Promise<Found<JobView> | null> {
    return this.freshQuery((state) => listJobs(state, search), timeoutMs)
  }

  /** Runs a query on the state as it is, without waiting for commands: statistics are wanted most when those pile up. */
  query<Answer>(query: Query<Answer>, timeoutMs: number): Promise<Answer | null> {
    return this.ask(timeoutMs, NO_COMMANDS, (requestId) => this.requests.addQuery(requestId, query, NO_COMMANDS))
  }

  /** Runs a query once every command that Kafka has now has been applied. */
  freshQuery<Answer>(query: Query<Answer>, timeoutMs: number): Promise<Answer | null> {
    return this.ask(timeoutMs, this.markLatestCommands(), (requestId, after) =>
      this.requests.addQuery(requestId, query, after),
    )
  }

  /** Call it when the config topic has changed, as when a type is paused. */
  wake(): void {
    this.noticeCutOver()
    this.wakeSignal.notify()
  }

  private noticeCutOver(): void {
    const { shardCount } = this.environment.config
    if (shardCount === this.shardCount) return
    this.shardCount = shardCount
    // They may be about jobs that have moved.
    this.requests.abandonAll()
    // Children must wait for a parent to forward its backlog of reports, as after a restart.
    this.servingSinceMs = null
  }

  private async markLatestCommands(): Promise<CommandMark> {
    const { log, names, shard, layout } = this.environment
    const survey = layout().misplaced.requestSurvey()
    return { offset: await log.end({ topic: names.jobs, partition: shard }), survey }
  }

  private ask<Answer>(
    timeoutMs: number,
    after: Promise<CommandMark> | CommandMark,
    add: (requestId: string, after: CommandMark) => void,
  ): Promise<Answer | null> {
    const requestId = `asked ${++this.requestCount}`
    Promise.resolve(after).then(
      (mark) => {
        add(requestId, mark)
        this.wakeSignal.notify()
      },
      () => this.requests.answer(requestId, null),
    )
    return this.requests.expect(requestId, timeoutMs)
  }

  private async runRole(role: Role, signal: AbortSignal): Promise<void> {
    this.servingSinceMs = null
    if (role !== 'owner') this.requests.abandonAll()
    if (role === 'none') return this.closeReplica()
    for (let abandoned: AbandonedStep | undefined; !signal.aborted;) {
      const startedAtMs = this.environment.clock.uptimeMs()
      const predecessor = abandoned?.core
      if (abandoned?.cause === 'unread command') this.cautiousUntilMs = startedAtMs + CAUTION_MS
      abandoned = undefined
      try {
        this.replica ??= await Replica.open(this.environment)
        if (role === 'owner') await this.takeOver(this.replica, signal, predecessor)
        else await this.replica.follow(Infinity, signal, this.noteStandbyProgress)
      } catch (error) {
        if (error instanceof NewerFormat) return this.hooks.onFatal(error)
        if (this.environment.clock.uptimeMs() - startedAtMs > HEALTHY_TERM_MS && this.isWarm) this.failures = 0
        if (error instanceof AbandonedStep) abandoned = error
        else await this.recover(error, signal)
      }
    }
  }

  /**
   * Takes the shard over, and runs one term of ownership. The invariant is that the term starts from everything that any
   * earlier owner committed, and that no earlier owner commits afterwards. That owner may not be dead: it can be frozen
   * in the middle of a transaction, and wake up at any time.
   *
   * 1. Fence the shard's transactional id. Kafka aborts any open transaction, and refuses the old owner from then on.
   * 2. Commit a marker to the changelog. Just reading to the changelog's end would not do, since the old owner's last
   *    commit can become visible a moment after the fence. Our own commit is certain to come after it.
   * 3. Restore the store up to the marker, pass any cut-over, and start the driver from the store.
   *
   * A commit that fails may have succeeded, so the same steps follow every failure, even if the owner stays the same.
   */
  private async takeOver(replica: Replica, signal: AbortSignal, predecessor: Core | undefined): Promise<void> {
    const { environment, requests, destinations, activity, wakeSignal, quarantine, zoneAudit, cautiousUntilMs } = this
    const { log, names, shard, clock, config, logger } = environment
    if (!(await environment.confirmOwnership())) return sleep(CONFIRM_RETRY_MS, signal, clock)
    const writer = await log.fence(names.transactionalId(shard))
    let cancelGrace = (): void => undefined
    const closeWriterAfterGrace = (): void => {
      cancelGrace = clock.after(STOP_GRACE_MS, () => writer.close())
    }
    signal.addEventListener('abort', closeWriterAfterGrace)
    try {
      // Confirm again: this process may have been frozen since the first check, and lost the shard meanwhile.
      if (signal.aborted || !(await environment.confirmOwnership())) return
      refuseNewerFormat(config.format, `the namespace ${names.namespace}`)
      const records = [{ key: MARKER_KEY, value: NO_VALUE }, FORMAT_ROW]
      const [markerEnd = -1] = await writer.commit([{ ...replica.changelog, records }])
      await replica.follow(markerEnd, signal)
      if (signal.aborted) return
      this.hasCaughtUp = true
      if (!(await passCutOver(environment, { writer, replica, wakeSignal, signal, onStage: this.noteStage }))) return
      const layout = environment.layout()
      this.noticeCutOver()
      await layout.misplaced.checkTopicId()
      if (this.roleChange.signal !== signal) return

      const snapshot = await readSnapshot(replica.store)
      adoptTopicId(snapshot.checkpoint, layout.misplaced.topicId, shard, logger)
      const servingSinceMs = (this.servingSinceMs ??= clock.uptimeMs())
      const cancelOutageClearing = clock.after(HEALTHY_TERM_MS, () => this.outage.clear())
      const keptAcrossTerms = {
        requests,
        destinations,
        activity,
        wakeSignal,
        quarantine,
        zoneAudit,
        servingSinceMs,
        cautiousUntilMs,
      }
      const term = { ...keptAcrossTerms, writer, replica, snapshot, predecessor }
      this.driver = new Driver({ ...environment, ...layout }, term)
      await this.driver.run(signal).finally(cancelOutageClearing)
    } finally {
      this.driver = this.splitStage = null
      signal.removeEventListener('abort', closeWriterAfterGrace)
      cancelGrace()
      writer.close()
    }
  }

  private async recover(error: unknown, signal: AbortSignal): Promise<void> {
    const { logger, shard, storeLocation, clock } = this.environment
    const faults = error instanceof JobFaults ? error.faults : []
    const isBroken = [error, ...faults.map((fault) => fault.error)].some((error) => error instanceof BrokenInvariant)
    if (error instanceof BrokenInvariant) {
      logger.error({ shard, stack: error.stack }, `shard ${shard} has stopped: ${error.message}`)
    }
    for (const { jobId, error } of faults.slice(0, JOB_FAULTS_LOGGED_MAX)) {
      const details = { shard, job_id: jobId, jobs: faults.length, stack: (error as Partial<Error>).stack }
      logger.error(details, `a fault in duewheel has hit a job: ${messageOf(error)}`)
    }
    // A damaged store can show up as a broken invariant, so the first of those rebuilds the store too.
    if (error instanceof DamagedStore || (isBroken && !this.hasRebuiltForInvariant)) {
      this.hasRebuiltForInvariant ||= isBroken
      logger.warn({ shard }, `rebuilding the store of shard ${shard} from Kafka: ${messageOf(error)}`)
      await this.closeReplica()
      await storeLocation.wipe().catch((error: unknown) => this.outage.report(error))
    } else if (faults.length > 0) {
      for (const fault of faults) {
        this.quarantine.add(fault, sanitize(messageOf(fault.error).slice(0, LIMITS.errorLength)))
      }
      return sleep(RETRY_FIRST_MS, signal, clock)
    } else if (!signal.aborted && this.failures >= UNLOGGED_FAILURES_MAX) {
      this.outage.report(error)
      // After a failed write, as to a full disk, RocksDB takes no more until it is opened again.
      await this.closeReplica()
    }
    await sleep(Math.min(RETRY_MAX_MS, RETRY_FIRST_MS * 2 ** this.failures++), signal, clock)
  }

  private readonly noteStage = (stage: SplitStage): void => {
    this.splitStage = stage
    if (stage.is !== 'copying' || stage.isCaughtUp) this.outage.clear()
  }

  private readonly noteStandbyProgress = (isCaughtUp: boolean): void => {
    if (isCaughtUp) this.outage.clear()
    this.hasCaughtUp ||= isCaughtUp
    const { wasWarm, isWarm } = this
    this.wasWarm = isWarm
    if (isWarm && !wasWarm) this.hooks.onWarm()
  }

  private async closeReplica(): Promise<void> {
    const { replica } = this
    this.replica = null
    this.hasCaughtUp = this.wasWarm = false
    await replica?.store.close().catch((error: unknown) => this.outage.report(error))
  }
}
