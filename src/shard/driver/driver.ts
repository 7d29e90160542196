import { isTopicFailure, type TopicFailure } from '../../kafka/log'
import { HOUR_MS } from '../../model/time/duration'
import type { RowWrite, WriteBatch } from '../../store/store'
import { Core } from '../core/core'
import type { ShardWindows } from '../core/queue/keyed/server-windows'
import { hasDueRun } from '../core/queue/queue-state'
import type { Instant } from '../core/queue/rows'
import type { Effects } from '../core/tasks'
import { CHECKPOINT_KEY } from '../format/keys'
import { CHECKPOINT } from '../format/values'
import type { ForwardingProgress, SplitStage, Vitals } from '../health'
import { type StepSummary, summaryOf } from '../queries/activity'
import type { Environment } from './environment'
import { HeadReader } from './head-reader'
import { InputBarriers } from './input-barriers'
import { needsUnknownSetting } from './inputs'
import { Intake } from './intake'
import { LeaseWatch } from './lease-watch'
import { publicWrites } from './outputs'
import { confirmOwnership } from './ownership-check'
import { Relay } from './relay'
import { Scans } from './scans'
import { forgetFinishedPruning, mustSeal, stageOfServing } from './split/serving'
import { coreSettings, Stepper, type StepResult } from './stepper'
import { AbandonedStep, type Term } from './term'
import { UsageRecorder } from './usage-recorder'
import { vitalsOf } from './vitals'

/** Dispatch goes first, but commands and reports are never starved. */
const COMMANDS_MAX = { inBacklog: 200, otherwise: 4000 }
const REPORTS_MAX = 8000
/** One failure can send every shard thousands at once. Small steps keep other jobs on time meanwhile. */
const MESSAGES_MAX = 400
/** In a backlog, reports wait this long for their turn. */
const BACKLOG_REPORT_WAIT_MS = 2000
/** Reports wait this long to share the commit of a dispatch that is coming anyway. A lead makes those rarer. */
const REPORT_WAIT_FOR_DISPATCH_MS = { withLead: 500, otherwise: 100 }
/** Bounds how late a jump of the clock is noticed. */
const SLEEP_MAX_MS = 1000
const QUERIES_MAX_MS = 20
const DISCOVERY_INTERVAL_MS = 30_000
/** Even an idle shard commits, which keeps its stores and its transactional id from growing stale. */
const CHECKPOINT_INTERVAL_MS = { whenMoved: 10_000, otherwise: HOUR_MS }

interface Commit {
  batch: WriteBatch
  /** The lanes that it dispatches from. */
  lanes: string[]
  summary: StepSummary
  endOffsets: Promise<number[]>
}

/** Does the core's I/O for one term of ownership. Any error ends the term, and all that it had in memory. */
export class Driver {
  private readonly core: Core
  private readonly intake: Intake
  private readonly leaseWatch: LeaseWatch
  private readonly barriers: InputBarriers
  private readonly stepper: Stepper
  private readonly ending = new AbortController()
  private readonly scans: Scans
  private readonly relay: Relay
  private readonly windows: ShardWindows
  private readonly usageRecorder: UsageRecorder
  private readonly startedAtMs: number
  private changelogEnd: number
  private committedAtMs: number
  private discoveredAtMs = -Infinity
  private reportsTakenAtMs = -Infinity
  /** The round of commits that the shard waits for, if it does, and the last one that it had. See CommitRounds. */
  private roundAtMs: number | null = null
  private lastRoundAtMs = -Infinity
  /** The next due time as of the last step. The time wheel no longer shows a row that comes due during the commit. */
  private nextWakeAt = Infinity

  constructor(
    private readonly environment: Environment,
    private readonly term: Term,
  ) {
    const { shard, clock } = environment
    const { snapshot, wakeSignal, replica, quarantine } = term
    const { checkpoint } = snapshot
    const { signal } = this.ending
    this.intake = new Intake(environment, term, signal, () => this.core.keyScheduler.awaitsReports)
    this.barriers = new InputBarriers(environment, this.intake, checkpoint, term.servingSinceMs, signal, wakeSignal)
    this.windows = environment.windows.join({
      shard,
      partitionsOf: term.destinations.ownPartitions,
      wake: wakeSignal.notify,
    })
    const surroundings = {
      destinations: term.destinations.open,
      isUnwritable: term.destinations.isUnwritable,
      config: environment.config,
      workersHold: environment.workersHold,
      workersKeepLimits: environment.workersKeepLimits,
      allowsFollowUps: environment.allowsFollowUps,
      inputs: this.barriers.progress,
      quarantine,
      windows: this.windows,
    }
    this.core = new Core(coreSettings(environment), surroundings, snapshot, this.instant(), term.predecessor)
    const heads = new HeadReader(replica.store, environment.budgets.headReads, term.zoneAudit.note)
    this.scans = new Scans(this.core, replica.store, (fields, message) =>
      environment.logger.warn({ shard, ...fields }, message),
    )
    this.stepper = new Stepper(this.core, replica.store, heads, this.scans)
    this.relay = new Relay(environment, replica.store, signal, wakeSignal.notify)
    this.usageRecorder = new UsageRecorder(environment, this.core.autoPacing)
    this.leaseWatch = new LeaseWatch(environment, this.core.leases, checkpoint, signal, wakeSignal.notify)
    this.changelogEnd = replica.offset
    this.startedAtMs = clock.uptimeMs()
    // Make a checkpoint due at once. Otherwise a series of short terms could replay the same heartbeats for ever.
    this.committedAtMs = clock.uptimeMs() - CHECKPOINT_INTERVAL_MS.whenMoved
  }

  async run(signal: AbortSignal): Promise<void> {
    try {
      while (!signal.aborted) {
        await this.prepare()
        if (mustSeal(this.environment, this.core.checkpoint)) return await this.seal(signal)
        await this.answerQueries()
        const instant = this.instant()
        this.barriers.update(instant)
        // Nothing may come between these, or the shard could wait for room without being woken when there is some.
        this.announceDemand(instant)
        const idleMs = this.idleMs(instant)
        if (idleMs > 0) await this.term.wakeSignal.wait(idleMs)
        else if (this.core.isBusy || this.scans.hasBulkWork) await this.stepInTurn(signal)
        else await this.step()
      }
    } finally {
      this.ending.abort()
      this.intake.close()
      this.environment.windows.leave(this.environment.shard)
    }
  }

  forwardingProgress(): ForwardingProgress {
    const servingMs = this.environment.clock.uptimeMs() - this.term.servingSinceMs
    return { offsets: this.intake.forwardedOffsets(), servingMs }
  }

  vitals(): Vitals {
    const { environment, term, core, intake, relay } = this
    const { now, uptimeMs } = this.instant()
    const isSettled = uptimeMs - this.startedAtMs > 2 * SLEEP_MAX_MS
    return vitalsOf({ environment, term, core, intake, relay }, this.forwardingProgress(), now, isSettled)
  }

  splitStage(): SplitStage {
    return stageOfServing(this.environment, this.core)
  }

  /** Sends all messages, so that each is in some inbox, and commits a last checkpoint. */
  private async seal(signal: AbortSignal): Promise<void> {
    const { environment, relay, core, term } = this
    for (await relay.poll(); relay.hasUnsentRows; await relay.poll()) {
      if (signal.aborted) return
      await term.wakeSignal.wait(SLEEP_MAX_MS)
    }
    const rows: RowWrite[] = []
    relay.addToCommit(rows, new Map())
    const seal = { from: environment.shardCount, to: environment.config.reshard!.to }
    rows.push(CHECKPOINT.row(CHECKPOINT_KEY, { ...core.checkpoint, positions: this.intake.checkpointOffsets(), seal }))
    await term.replica.commit(term.writer, rows)
  }

  private async prepare(): Promise<void> {
    const { core, intake } = this
    // The next term reads from the first record that has not been forwarded.
    if (intake.forwarder.wantsToReadAgain) throw new AbandonedStep(core, 'unforwarded records')
    const instant = this.instant()
    core.advance(instant)
    this.term.destinations.poll(core.due.names, (type) => core.jobCounts.hasUnfinished(type) || hasDueRun(core, type))
    core.auditRemadeTopics()
    this.scans.forgetFinished()
    forgetFinishedPruning(this.environment, core.checkpoint)
    this.leaseWatch.poll(intake.appliedOffset('status'))
    if (instant.uptimeMs - this.discoveredAtMs >= DISCOVERY_INTERVAL_MS) {
      this.discoveredAtMs = instant.uptimeMs
      // If Kafka is unavailable, the next try will do.
      intake.discoverPartitions().catch(() => undefined)
    }
    await this.relay.poll()
    await this.stepper.readWantedPages()
    if (this.usageRecorder.hasWork) await this.usageRecorder.record()
  }

  /** Answers queries for a limited time between two steps, so that they cannot hold dispatch up. */
  private async answerQueries(): Promise<void> {
    const { core } = this
    const { clock } = this.environment
    const { requests, replica, activity, wakeSignal } = this.term
    const deadlineMs = clock.uptimeMs() + QUERIES_MAX_MS
    const answers = new Map<string, unknown>()
    for (const { requestIds, query } of requests.answerable(this.intake.hasApplied)) {
      const results = await query({ core, store: replica.store, activity, instant: this.instant() })
      for (const [index, requestId] of requestIds.entries()) answers.set(requestId, results[index])
      if (clock.uptimeMs() >= deadlineMs) break
    }
    if (answers.size === 0) return
    await this.refuseIfSuperseded()
    for (const [requestId, answer] of answers) requests.answer(requestId, answer)
    wakeSignal.notify()
  }

  private announceDemand({ uptimeMs }: Instant): void {
    this.core.keyScheduler.announceDemand()
    this.environment.windows.wakeShardsWithRoom(uptimeMs)
  }

  /** How long until a step is called for, unless the wake signal comes first. */
  private idleMs(instant: Instant): number {
    const { core, intake } = this
    const { requests } = this.term
    const { uptimeMs } = instant
    const hasCommands = this.hasCommands()
    if ((requests.areWaiting && hasCommands) || this.isCheckpointDue()) return 0
    if (this.scans.hasBulkWork) return 0
    const untilDueMs = this.barriers.idleMs(core.inputWaits.wantedUpTo, this.stepper.scheduleNextStep(), instant)
    const reportWaitMs = REPORT_WAIT_FOR_DISPATCH_MS[core.due.usesLead ? 'withLead' : 'otherwise']
    const mustApplyNow = core.keyScheduler.awaitsReports || untilDueMs > reportWaitMs
    const hasReports = intake.has('status') && (mustApplyNow || uptimeMs - this.reportsTakenAtMs > reportWaitMs)
    if (untilDueMs > 0 && !hasCommands && !hasReports && !this.scans.hasRedriveWork(uptimeMs)) {
      this.roundAtMs = null
      return Math.min(untilDueMs, SLEEP_MAX_MS)
    }
    if (core.isBusy || intake.hasBacklog) return 0
    // Each job of a chain waits for a message, so every wait for a round adds to the length of the chain.
    const isUrgent = core.keyScheduler.isLatencyBound || intake.has('inbox')
    this.roundAtMs ??= this.environment.commitRounds.nextRound(uptimeMs, this.lastRoundAtMs, isUrgent)
    return this.roundAtMs - uptimeMs
  }

  private hasCommands(): boolean {
    const { intake, core } = this
    return (intake.has('jobs') || (intake.has('inbox') && !core.holdsMessages)) && !core.holdsCommands
  }

  private canAnswerRequest(): boolean {
    return this.term.requests.answerable(this.intake.hasApplied).length > 0
  }

  /** Steps once few enough shards are working on backlogs, or at once if a command, a request or a due run arrives. */
  private async stepInTurn(signal: AbortSignal): Promise<void> {
    const { clock, backlogSemaphore } = this.environment
    const { wakeSignal } = this.term
    const turn = backlogSemaphore.request(wakeSignal.notify)
    const deadlineMs = clock.uptimeMs() + SLEEP_MAX_MS
    const { core } = this
    const wakeAt = core.isBusy ? Math.min(this.nextWakeAt, core.due.nextWakeAt) : this.stepper.scheduleNextStep()
    try {
      while (!turn.isAcquired && !signal.aborted && !this.hasCommands() && !this.canAnswerRequest()) {
        const waitMs = Math.min(wakeAt - clock.now(), deadlineMs - clock.uptimeMs())
        if (waitMs <= 0) break
        await wakeSignal.wait(waitMs)
      }
      if (!signal.aborted) await this.step(turn.isAcquired || clock.uptimeMs() >= deadlineMs)
    } finally {
      turn.release()
    }
  }

  private async step(isBulkTurn = false): Promise<void> {
    const { commitRounds, windows, clock } = this.environment
    const { roundAtMs } = this
    const beganAtMs = clock.uptimeMs()
    this.roundAtMs = null
    const { commit, answers } = await this.decideAndCommit(isBulkTurn)
    if (commit) await this.complete(commit)
    else if (answers.size > 0) await this.refuseIfSuperseded()
    if (commit) windows.noteStep(clock.uptimeMs() - beganAtMs)
    if (commit && roundAtMs !== null) {
      this.lastRoundAtMs = roundAtMs
      commitRounds.noteCommit(roundAtMs, clock.uptimeMs())
    }
    this.term.quarantine.releaseHandled()
    for (const [requestId, outcome] of answers) this.term.requests.answer(requestId, outcome)
  }

  /** Returns while the commit is under way, so that the step's working data can be collected during the wait for Kafka. */
  private async decideAndCommit(isBulkTurn: boolean): Promise<{ commit: Commit | null; answers: Effects['answers'] }> {
    const { core, intake, barriers, stepper } = this
    const { config } = this.environment
    await intake.awaitCommandOrder()
    const instant = await this.probeInputs()

    const takesReports =
      !core.isBusy ||
      core.keyScheduler.awaitsReports ||
      instant.uptimeMs - this.reportsTakenAtMs >= BACKLOG_REPORT_WAIT_MS
    if (takesReports) this.reportsTakenAtMs = instant.uptimeMs
    const commandsMax = COMMANDS_MAX[core.isBusy ? 'inBacklog' : 'otherwise']
    const inputs = intake.offer(
      { jobs: commandsMax, inbox: MESSAGES_MAX, status: takesReports ? REPORTS_MAX : 0 },
      instant.now,
    )
    await intake.forwarder.flush()
    await this.term.destinations.refuseUnusable(inputs)
    // The type's opt-out of pacing may have been undone a moment ago, or the calendar saved, through another server.
    if (inputs.some((input) => needsUnknownSetting(input, config))) await config.catchUp()

    const open = await stepper.open(instant, inputs, isBulkTurn)
    await this.environment.yieldIfBusy()
    intake.markApplied(open.selection.deferred)
    barriers.update(instant)
    const result = await stepper.finish(open)
    this.environment.windows.wakeShardsWithRoom(instant.uptimeMs)
    if (this.usageRecorder.hasWork) await this.usageRecorder.record()
    // Do not queue behind other shards' backlogs while a due row waits for the input barrier.
    const awaitsInputs = core.inputWaits.wantedUpTo.commands > barriers.progress.commands.knownUpTo
    this.nextWakeAt = awaitsInputs ? instant.now : core.due.nextWakeAt

    const assumption = barriers.commands.checkAssumption(core.inputWaits.wantedUpTo.commands, instant)
    return {
      commit: this.beginCommit(result, assumption),
      answers: result.effects.answers,
    }
  }

  /** Resolves to the step's instant. */
  private async probeInputs(): Promise<Instant> {
    const { core, barriers } = this
    const before = this.instant()
    core.advance(before)
    barriers.update(before)
    const assumes = barriers.commands.isKeepingUp && before.uptimeMs >= this.term.cautiousUntilMs
    await barriers.probeIfNeeded({ ...core.inputWaits.wantedUpTo, ...(assumes && { commands: 0 }) }, before)
    await this.environment.yieldIfBusy()
    const instant = this.instant()
    barriers.update(instant)
    if (assumes) barriers.commands.assumeCaughtUp(instant)
    return instant
  }

  private beginCommit(
    { effects, rows, outbox, hasEndedScan }: StepResult,
    assumption?: Promise<boolean>,
  ): Commit | null {
    const { writer, replica, destinations } = this.term
    const { checkpoint } = this.core
    const writes = publicWrites(this.environment, destinations, this.windows, effects, checkpoint)
    // A command or a message that changed nothing might change something if it were read again after a crash.
    const hasRead = this.intake.takeHasApplied()
    const hasWrites = rows.length + writes.length + outbox.size > 0
    if (!hasWrites && !hasRead && !hasEndedScan && !this.isCheckpointDue()) return null

    checkpoint.positions = this.intake.checkpointOffsets()
    this.relay.addToCommit(rows, outbox)
    rows.push(CHECKPOINT.row(CHECKPOINT_KEY, checkpoint))
    const permission = assumption?.then((hasHeld) => {
      if (!hasHeld) throw new AbandonedStep(this.core, 'unread command')
    })
    // Should encoding throw, nobody would be waiting for the permission.
    permission?.catch(() => undefined)
    const endOffsets = writer.commit([{ ...replica.changelog, records: rows }, ...writes], permission)
    const lanes = [...effects.executions.keys(), ...effects.messages.keys()]
    return { batch: replica.stage(rows), lanes, summary: summaryOf(effects), endOffsets }
  }

  /** Kafka first and the disk second, so that the disk never leads. */
  private async complete({ batch, lanes, summary, endOffsets }: Commit): Promise<void> {
    const { clock, shard } = this.environment
    const { replica, destinations, activity } = this.term
    const sentAtMs = clock.uptimeMs()
    const [changelogEnd = -1] = await endOffsets.catch((error: unknown) => {
      const blocked = lanes.filter((lane) => isTopicFailure(error) && error.topic === destinations.topicOf(lane))
      if (blocked.length === 0) throw error
      for (const lane of blocked) destinations.refuse(lane, error as TopicFailure)
      throw new AbandonedStep(this.core, 'blocked lane')
    })
    activity.record(summary, clock.now())
    this.environment.onCommit?.(shard, summary, clock.uptimeMs() - sentAtMs)
    await replica.record(batch, changelogEnd)
    for (const lane of lanes) destinations.confirm(lane)
    this.changelogEnd = changelogEnd
    this.committedAtMs = clock.uptimeMs()
  }

  private async refuseIfSuperseded(): Promise<void> {
    this.changelogEnd = await confirmOwnership(this.environment, this.term.replica.changelog, this.changelogEnd)
  }

  private isCheckpointDue(): boolean {
    const sinceMs = this.environment.clock.uptimeMs() - this.committedAtMs
    if (sinceMs < CHECKPOINT_INTERVAL_MS.whenMoved) return false
    const [committed, current] = [this.core.checkpoint.positions, this.intake.checkpointOffsets()]
    const hasMoved = Object.keys({ ...committed, ...current }).some(
      (name) => (committed[name] ?? 0) !== (current[name] ?? 0),
    )
    return hasMoved || this.relay.hasSentRows || sinceMs >= CHECKPOINT_INTERVAL_MS.otherwise
  }

  private instant(): Instant {
    const { clock } = this.environment
    return { now: clock.now(), uptimeMs: clock.uptimeMs() }
  }
}
