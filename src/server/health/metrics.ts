import { Counter, Gauge, Histogram, Registry } from 'prom-client'
import type { DemandView } from '../../model/demand'
import type { LiveConfig } from '../../model/live-config'
import { REJECTION_CODES } from '../../model/rejection'
import { COUNT_NAMES, type Flow, noFlow } from '../../model/stats'
import { SECOND_MS } from '../../model/time/duration'
import type { StepSummary } from '../../shard/queries/activity'
import type { WatchedJob } from '../../shard/queries/alerts'
import { BulkHistogram } from '../../support/telemetry/bulk-histogram'
import { LATENESS_BUCKETS, describeProcess } from '../../support/telemetry/metrics'
import type { ServerReport } from './facts'

/** Users make up types, so only this many get a label of their own. */
const TYPE_LABELS_MAX = 200
/** No type can have this name. */
const OTHER_TYPES = '(other)'
const OUTCOMES = ['succeeded', 'failed', 'cancelled', 'skipped'] as const
const COMMIT_BUCKETS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10]

interface ServerState {
  report: ServerReport
  watchedJobs: WatchedJob[]
  config: LiveConfig
  standbyCount: number
  answeringPeerCount: number
  /** Of the whole namespace, by type. Only one server has it. */
  demand: ReadonlyMap<string, DemandView>
}

/** One server's metrics. Job and run metrics cover only the shards that it owns, so sum them over all servers. */
export class ServerMetrics {
  /** When they were last asked for. */
  scrapedAt: number | null = null
  private readonly registry = new Registry()
  private readonly registers = [this.registry]
  private readonly labelledTypes = new Set<string>()

  private readonly lateness = new BulkHistogram(
    'duewheel_dispatch_lateness_seconds',
    'How long after they were due executions were dispatched.',
    LATENESS_BUCKETS,
  )
  private readonly commitTime = new Histogram({
    name: 'duewheel_commit_duration_seconds',
    help: "How long shards' transactions took.",
    buckets: COMMIT_BUCKETS,
    registers: this.registers,
  })
  private readonly dispatches = this.counter('dispatches_total', 'Executions and messages that were published.', 'type')
  private readonly retries = this.counter('retries_total', 'Attempts after which their run is tried again.', 'type')
  private readonly runs = this.counter('runs_total', 'Runs that have ended.', 'type', 'outcome')
  private readonly overdueRuns = this.counter('overdue_runs_total', 'Runs that have missed their alert_after.', 'type')
  private readonly rejections = this.counter('rejected_commands_total', 'Commands that were refused.', 'code')
  private readonly evictions = this.counter('evictions_total', 'Dead or frozen servers that this one has evicted.')

  private readonly gauges = {
    info: this.gauge('server_info', 'Always 1.', 'version'),
    kafka: this.gauge('kafka_reachable', 'Whether Kafka took the last probe.'),
    skew: this.gauge('clock_skew_seconds', "How far this server's clock is ahead of a broker's."),
    shards: this.gauge('namespace_shards', 'How many shards the namespace has.'),
    namespacePaused: this.gauge('namespace_paused', 'Whether the whole namespace is paused.'),
    standbys: this.gauge('wanted_standbys', 'How many standbys each shard should have.'),
    peers: this.gauge('answering_peers', "Other servers that answer this one's pings."),
    serving: this.gauge(
      'shard_serving',
      'Whether a shard that this server owns has been restored, and works.',
      'shard',
    ),
    warm: this.gauge('shard_standby_warm', 'Whether a standby could take over at once.', 'shard'),
    restored: this.gauge('shard_restored_ratio', 'How much of its changelog a restore or a standby has read.', 'shard'),
    behind: this.gauge(
      'shard_restore_lag_offsets',
      'How much of its changelog a restore or a standby has left.',
      'shard',
    ),
    watermark: this.gauge(
      'watermark_lag_seconds',
      'All that was due longer ago than this has been dispatched.',
      'shard',
    ),
    commands: this.gauge('command_lag_offsets', 'Commands that have not been applied.', 'shard'),
    commandAge: this.gauge('command_lag_seconds', 'The age of the oldest command that has not been applied.', 'shard'),
    reportAge: this.gauge(
      'report_lag_seconds',
      "The age of the oldest worker's report that has not been applied.",
      'shard',
    ),
    transactionAge: this.gauge(
      'open_transaction_seconds',
      'For how long an open transaction has been seen to hide records of the jobs or the status topic.',
      'shard',
      'topic',
    ),
    blocked: this.gauge('blocked_lanes', 'Lanes whose topics cannot be written.', 'type'),
    paused: this.gauge('type_paused', 'Whether a type is paused.', 'type'),
    limited: this.gauge('type_limited', 'Whether a type has a rate or a concurrency limit.', 'type'),
    window: this.gauge('paced_window', "How many of a paced type's executions may wait on its topic.", 'type'),
    inFlight: this.gauge(
      'paced_in_flight',
      "A paced type's attempts that have been dispatched and have not ended.",
      'type',
    ),
    heldKeys: this.gauge(
      'held_keys',
      'Keys that are paused, at their rate, or held by a worker or a failed run.',
      'type',
    ),
    stuckKeys: this.gauge('stuck_keys', 'Keys that a failed run has held for over a minute.', 'type'),
    overdue: this.gauge('overdue_jobs', 'Jobs that have a run which is overdue.', 'shard'),
    lastSuccess: this.gauge(
      'last_success_timestamp_seconds',
      'When a recurring job that has alert_after last succeeded, or 0.',
      'type',
      'job_id',
    ),
    demand: this.gauge(
      'demand_runs',
      'Runs that lack only a worker, are running, or come due within five minutes.',
      'type',
      'state',
    ),
    oldestDue: this.gauge(
      'demand_oldest_due_seconds',
      'How long the oldest run that lacks only a worker has waited.',
      'type',
    ),
    accessFault: this.gauge('access_file_refused', 'Whether the access file has been changed, and refused.'),
    stored: this.gauge('stored_jobs', 'Jobs that are stored.', 'type'),
    counts: this.gauge(
      'jobs',
      'Runs that are pending, queued or running, and jobs of any other status.',
      'type',
      'status',
    ),
  }

  constructor(namespace: string) {
    describeProcess(this.registry, namespace)
    this.registry.registerMetric(this.lateness as unknown as Histogram)
    // Start at zero, or Prometheus would show no increase for the first refusal of each kind.
    for (const code of REJECTION_CODES) this.rejections.inc({ code }, 0)
  }

  get contentType(): string {
    return this.registry.contentType
  }

  recordCommit({ flows, lateness, failures, overdueTypes }: StepSummary, durationMs: number): void {
    this.commitTime.observe(durationMs / SECOND_MS)
    for (const [type, flow] of flows) this.count(this.labelOf(type), flow)
    for (const [lateMs, count] of lateness) this.lateness.observe(Math.max(lateMs, 0) / SECOND_MS, count)
    for (const type of overdueTypes) this.overdueRuns.inc({ type: this.labelOf(type) })
    for (const { event, code } of failures) if (event === 'command.rejected') this.rejections.inc({ code })
  }

  recordEviction(): void {
    this.evictions.inc()
  }

  /** `state` is null until the server has reached Kafka. */
  render(state: ServerState | null): Promise<string> {
    const { gauges } = this
    this.scrapedAt = Date.now()
    for (const gauge of Object.values(gauges)) gauge.reset()
    if (!state) return this.registry.metrics()
    const { report, config, standbyCount, answeringPeerCount } = state
    this.freeLabels(report)
    gauges.info.set({ version: report.version }, 1)
    gauges.kafka.set(Number(report.kafkaError === null))
    gauges.skew.set((report.clockSkewMs ?? NaN) / SECOND_MS)
    gauges.shards.set(report.shards.length)
    gauges.namespacePaused.set(Number(config.pause.isPaused))
    gauges.standbys.set(standbyCount)
    gauges.peers.set(answeringPeerCount)
    for (const { type, jobId, lastSuccessAt } of state.watchedJobs) {
      gauges.lastSuccess.set({ type, job_id: jobId }, (lastSuccessAt ?? 0) / SECOND_MS)
    }
    report.shards.forEach((health, shard) => this.describeShard(health, shard))
    gauges.accessFault.set(Number(report.setup.faults.file !== null))
    for (const [name, demand] of state.demand) {
      const type = this.labelOf(name)
      for (const state of ['due', 'running', 'coming'] as const) gauges.demand.inc({ type, state }, demand[state])
      if (type === name) gauges.oldestDue.set({ type }, demand.oldest_due_ms / SECOND_MS)
    }
    for (const [type, { isPaused, rate, concurrency }] of config.types) {
      if (!this.labelledTypes.has(type)) continue
      gauges.paused.set({ type }, Number(isPaused))
      gauges.limited.set({ type }, Number((rate ?? concurrency) !== null))
    }
    return this.registry.metrics()
  }

  private describeShard(
    { role, isWarm, restore, blocked, vitals }: ServerReport['shards'][number],
    shard: number,
  ): void {
    const { gauges } = this
    if (role === 'owner') gauges.serving.set({ shard }, Number(vitals !== null))
    if (role === 'standby') gauges.warm.set({ shard }, Number(isWarm))
    if (restore ?? vitals) {
      gauges.restored.set({ shard }, restore?.share ?? 1)
      gauges.behind.set({ shard }, restore?.offsetsLeft ?? 0)
    }
    if (vitals) {
      if (vitals.watermarkLagMs !== null) gauges.watermark.set({ shard }, vitals.watermarkLagMs / SECOND_MS)
      gauges.overdue.set({ shard }, vitals.overdueJobs)
      gauges.commands.set({ shard }, vitals.commandLag.offsets)
      gauges.commandAge.set({ shard }, vitals.commandLag.ageMs / SECOND_MS)
      gauges.reportAge.set({ shard }, vitals.reportLag.ageMs / SECOND_MS)
      for (const [topic, lag] of Object.entries({ jobs: vitals.commandLag, status: vitals.reportLag })) {
        gauges.transactionAge.set({ shard, topic }, lag.openTransactionMs / SECOND_MS)
      }
    }
    for (const { type: name, counts } of vitals?.counts ?? []) {
      const type = this.labelOf(name)
      gauges.stored.inc({ type }, counts.jobs)
      for (const status of COUNT_NAMES) if (status !== 'jobs') gauges.counts.inc({ type, status }, counts[status])
      gauges.blocked.inc({ type }, 0)
    }
    for (const { type: name, window, inFlight, heldKeys, stuckKeys } of vitals?.pacing ?? []) {
      const type = this.labelOf(name)
      gauges.window.inc({ type }, window)
      gauges.inFlight.inc({ type }, inFlight)
      gauges.heldKeys.inc({ type }, heldKeys)
      gauges.stuckKeys.inc({ type }, stuckKeys.count)
    }
    for (const { type } of blocked) gauges.blocked.inc({ type: this.labelOf(type) })
  }

  private labelOf(type: string): string {
    const { labelledTypes } = this
    if (labelledTypes.has(type)) return type
    const label = labelledTypes.size < TYPE_LABELS_MAX ? type : OTHER_TYPES
    if (labelledTypes.has(label)) return label
    labelledTypes.add(label)
    // Start the counters at zero. Prometheus shows no increase for a counter whose first sample is already 1.
    this.count(label, noFlow())
    this.overdueRuns.inc({ type: label }, 0)
    return label
  }

  /** Once all type labels are in use, frees the labels of types that have no jobs on this server. */
  private freeLabels({ shards }: ServerReport): void {
    if (this.labelledTypes.size < TYPE_LABELS_MAX) return
    const stored = new Set(shards.flatMap(({ vitals }) => vitals?.counts.map(({ type }) => type) ?? []))
    for (const type of this.labelledTypes) {
      if (stored.has(type) || type === OTHER_TYPES) continue
      this.labelledTypes.delete(type)
      for (const counter of [this.dispatches, this.retries, this.overdueRuns]) counter.remove({ type })
      for (const outcome of OUTCOMES) this.runs.remove({ type, outcome })
    }
  }

  private count(type: string, flow: Flow): void {
    this.dispatches.inc({ type }, flow.dispatched)
    this.retries.inc({ type }, flow.retrying)
    for (const outcome of OUTCOMES) this.runs.inc({ type, outcome }, flow[outcome])
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: `duewheel_${name}`, help, labelNames, registers: this.registers })
  }

  private gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: `duewheel_${name}`, help, labelNames, registers: this.registers })
  }
}
