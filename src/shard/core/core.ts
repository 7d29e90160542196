import type { CalendarsByName } from '../../model/calendars'
import type { TypedKey } from '../../model/key-overrides'
import { type LiveConfig, MISFIRE_AFTER_MS, NEVER_PAUSED, type TypeConfig } from '../../model/live-config'
import { applyTask } from './apply-task'
import { applyKnownReports, findKnownReports, type KnownReport } from './attempts'
import { dispatch, releasedByLane } from './dispatch'
import { isStaleCalendarLane } from './job/gates/calendar'
import { CalendarCounts } from './persist/calendar-counts'
import type { Checkpoint } from './persist/checkpoint'
import { type CoreSettings, type CoreState, isHome } from './persist/core-state'
import { JobCounts } from './persist/job-counts'
import { reconcile } from './persist/reconcile'
import type { CalendarCount, TypeCounts } from './persist/stored'
import { type Fault, JobFaults, type Quarantine } from './quarantine'
import { kindOfLane, takeChores } from './queue/chores'
import { DispatchChecks } from './queue/dispatch-checks'
import type { Destination } from './queue/executions'
import { type InputKind, type InputProgress, InputWaits } from './queue/input-waits'
import { AutoPacing } from './queue/keyed/auto-pacing'
import { KeyScheduler } from './queue/keyed/key-scheduler'
import type { ShardWindows } from './queue/keyed/server-windows'
import type { InFlightRow } from './queue/keyed/state'
import { type Entry, PAGE_BYTES } from './queue/lanes/lane'
import { type Budget, Timetable } from './queue/lanes/timetable'
import { Leases } from './queue/leases'
import { isPacedLane, isPausedType, leadsOf } from './queue/queue-state'
import { QueuedRuns } from './queue/queued-runs'
import type { Chore, DueRow, Instant, LaneRecord, LeasePage, RowPosition } from './queue/rows'
import { RunQueue } from './queue/run-queue'
import { Watermark } from './queue/watermark'
import { Restoration } from './restoration'
import { Selection } from './selection'
import { Step } from './step'
import type { CommandTask, Effects, Input, MessageTask, Origin, Task } from './tasks'

/** About one record batch. Larger steps are hardly cheaper, and whatever else comes due waits for them. */
const DISPATCH_BUDGET: Budget = { rows: 2000, bytes: PAGE_BYTES }
const PLAN = 'plan '
const LAPSES_MAX = 1000
/** Dispatch goes first, but chores are never starved. */
const BACKLOG_STEPS_PER_CHORE = 3
const CHORE_BUDGET = { inBacklog: { rows: 100, bytes: 4096 }, otherwise: { rows: 1000, bytes: 80 * 1024 } }

/** What a shard needs in memory to start from its store. */
export interface Snapshot {
  checkpoint: Checkpoint
  dueLanes: LaneRecord[]
  choreLanes: LaneRecord[]
  turnLanes: LaneRecord[]
  inFlight: InFlightRow[]
  leasePages: LeasePage[]
  counts: TypeCounts[]
  calendarCounts: CalendarCount[]
}

/** What the driver keeps up to date for the core. */
export interface CoreDependencies {
  /** The lanes whose topics can be written just now. */
  destinations: ReadonlyMap<string, Destination>
  /** Whether a lane's topic has been tried, and cannot be written. */
  isUnwritable: (lane: string, isOrdered: boolean) => boolean
  config: LiveConfig
  /** Whether all of a type's workers hold an execution until it is due, so that the type's lead can be used. */
  workersHold: (type: string) => boolean
  /** Whether all of a type's workers keep its rate and concurrency. If not, each dispatch needs a permit. */
  workersKeepLimits: (type: string) => boolean
  /** Whether the workers of a type may send follow-ups. */
  allowsFollowUps: (type: string) => boolean
  inputs: Record<InputKind, InputProgress>
  quarantine: Quarantine
  windows: ShardWindows
}

/** A step between `begin` and `finish`. */
export interface OpenStep {
  step: Step
  selection: Selection
  /** Those that need no head. */
  knownReports: KnownReport[]
  /** How far the inputs had been applied when the step began. */
  appliedBefore: Record<'commands' | 'reports', number>
}

/**
 * A shard's rules, with no I/O, clock or randomness. One step goes:
 *
 * 1. `begin`, then read the heads that the step's selection asks for, and what the working set wants;
 * 2. count the chosen inputs as applied, in the progress of the inputs;
 * 3. `applyTasks`, then read the payloads that the working set wants;
 * 4. `writeRows`, then load the keys that it returns;
 * 5. `releasePacedRuns`, then read what the working set wants again;
 * 6. `finish`, then carry out its effects;
 * 7. read the pages that the timetables and the key scheduler want.
 *
 * Steps never overlap each other or a page's reading, so no row can change while it is being read.
 */
export class Core implements CoreState {
  readonly due: Timetable<DueRow>
  readonly chores: Timetable<Chore>
  readonly queue = new RunQueue(this)
  readonly queuedRuns: QueuedRuns
  readonly leases: Leases
  readonly keyScheduler: KeyScheduler
  readonly jobCounts: JobCounts
  readonly calendarCounts: CalendarCounts
  readonly checkpoint: Checkpoint
  readonly watermark: Watermark
  readonly inputWaits: InputWaits
  readonly checks: DispatchChecks
  readonly config: LiveConfig
  readonly quarantine: Quarantine
  readonly allowsFollowUps: CoreDependencies['allowsFollowUps']
  readonly autoPacing: AutoPacing

  calendars: CalendarsByName = new Map()
  pause = NEVER_PAUSED
  private readonly restoration = new Restoration(this)
  private readonly destinations: CoreDependencies['destinations']
  private readonly workersHold: CoreDependencies['workersHold']
  /** How many steps in a row have left due rows behind. */
  private backlogSteps = 0
  private waitingCommand: CommandTask | null = null
  private waitingMessage: MessageTask | null = null

  constructor(
    readonly settings: CoreSettings,
    dependencies: CoreDependencies,
    snapshot: Snapshot,
    instant: Instant,
    /** The core that ran here until a moment ago, if only an abandoned step came between the two. */
    predecessor?: Core,
  ) {
    this.destinations = dependencies.destinations
    this.checks = new DispatchChecks(this, dependencies.destinations, dependencies.isUnwritable)
    this.config = dependencies.config
    this.autoPacing = new AutoPacing(this.config, dependencies.workersKeepLimits)
    this.workersHold = dependencies.workersHold
    this.allowsFollowUps = dependencies.allowsFollowUps
    this.quarantine = dependencies.quarantine
    this.checkpoint = snapshot.checkpoint
    this.watermark = new Watermark(instant.now)
    this.inputWaits = new InputWaits(dependencies.inputs, instant.now)
    this.due = new Timetable<DueRow>(snapshot.dueLanes, instant.now, this.nextSequence, (entry) => {
      this.inputWaits.noteDueRow(entry)
      this.autoPacing.noteDueRun(entry.row.jobId, this.due.typeAt(entry.position))
    })
    this.chores = new Timetable(snapshot.choreLanes, instant.now, this.nextSequence, (entry) => {
      if (!this.chores.isAllDueAt(entry.position)) this.inputWaits.want('commands', entry.position.fireAt)
    })
    this.queuedRuns = new QueuedRuns(this.chores, () => settings.queuedRunsMax)
    this.leases = new Leases(snapshot.leasePages, this.nextSequence, instant, predecessor?.leases)
    const keySchedulerDependencies = {
      typeConfigOf: (type: string) => this.typeConfigs.get(type),
      isPaused: (type: string) => isPausedType(this, type),
      autoPacing: this.autoPacing,
      overrides: this.config.keys,
      judge: this.checks.judgePacedRun,
      leases: this.leases,
      windows: dependencies.windows,
      nextSequence: this.nextSequence,
      rowsMax: () => settings.queuedRunsMax,
    }
    this.keyScheduler = new KeyScheduler(keySchedulerDependencies, snapshot, instant, predecessor?.keyScheduler)
    this.jobCounts = new JobCounts(snapshot.counts, this.due, this.leases)
    this.calendarCounts = new CalendarCounts(snapshot.calendarCounts)
    const { activeAt, resumedAt } = (predecessor ?? snapshot).checkpoint
    Object.assign(this.checkpoint, { activeAt, resumedAt })
  }

  readonly nextSequence = (): number => ++this.checkpoint.sequence

  readonly isForeign = (jobId: string): boolean =>
    this.checkpoint.pruning !== null && !isHome(this.settings, this.settings.homeHashOf(jobId))

  /** A paused type's runs are not planned or judged either. */
  private readonly canDoChores = (lane: string): boolean =>
    lane.startsWith(PLAN) ? this.checks.isUnpaused(lane.slice(PLAN.length)) : this.restoration.allowsChore(lane)

  private readonly choreAwaitsInputs = ({ position }: Entry<Chore>): boolean => {
    const dueAt = this.chores.isAllDueAt(position) ? this.inputWaits.madeDueAt : position.fireAt
    return !this.inputWaits.mayDoChore(kindOfLane(this.chores.nameAt(position)), dueAt)
  }

  get typeConfigs(): ReadonlyMap<string, TypeConfig> {
    return this.autoPacing.typeConfigs
  }

  /** Whether the last step left due rows behind. */
  get isBusy(): boolean {
    return this.backlogSteps > 0
  }

  /** Whether the next command waits for reports that have not been applied. */
  get holdsCommands(): boolean {
    const task = this.waitingCommand
    return task !== null && !this.inputWaits.hasApplied('reports', task.jobId, this.readTimeOf(task))
  }

  /** Whether the next message waits for commands that have not been applied. */
  get holdsMessages(): boolean {
    const task = this.waitingMessage
    return task !== null && !this.inputWaits.hasAppliedOnAllPartitions(task.jobId, this.readTimeOf(task))
  }

  private readTimeOf({ readAt }: CommandTask | MessageTask): number {
    return Math.min(readAt, this.checkpoint.activeAt)
  }

  /**
   * Notes in `inputWaits` how far the inputs must be known for the timers that are due. Returns the time before which no
   * step has anything to do, unless an input comes or more is learnt about the inputs.
   */
  scheduleNextStep(): number {
    if (this.leases.hasLapsed && this.restoration.allowsLapses) return 0
    return Math.min(
      this.due.nextDueAt(this.checks.canDispatch, this.checks.awaitsInputs),
      this.chores.nextDueAt(this.canDoChores, this.choreAwaitsInputs),
      this.keyScheduler.nextDueAt,
    )
  }

  begin(instant: Instant, inputs: readonly Input[]): OpenStep {
    this.advance(instant)
    // Lapses come first, so that they are judged before a heartbeat that was sent too late.
    const lapsesMax = this.restoration.allowsLapses ? LAPSES_MAX : 0
    const lapses = Array.from(this.leases.lapsedLeases(lapsesMax), ({ jobId, sequence }): Task => ({
      kind: 'lapse',
      jobId,
      token: sequence,
    }))
    const isChoresTurn = this.backlogSteps % BACKLOG_STEPS_PER_CHORE === 0
    const budget = CHORE_BUDGET[this.isBusy ? 'inBacklog' : 'otherwise']
    const chores = isChoresTurn ? takeChores(this, budget, this.canDoChores, this.choreAwaitsInputs) : []
    const step = new Step(this, instant)
    const timers = [...this.checks.blockedRows(), ...this.keyScheduler.takeBlockedRows(), ...chores]
    const { reports: knownReports, rest } = findKnownReports(this, [[...lapses, ...inputs], timers], this.quarantine)
    const { commands, reports } = this.inputWaits.progress
    const appliedBefore = { commands: commands.appliedUpTo, reports: reports.appliedUpTo }
    return { step, selection: new Selection(step, rest), knownReports, appliedBefore }
  }

  /** Throws JobFaults if a rule has thrown for some jobs. */
  applyTasks(open: OpenStep): void {
    const { step, selection } = open
    const { workingSet } = step
    this.waitingCommand = selection.waitingCommand
    this.waitingMessage = selection.waitingMessage
    for (const task of selection.deferred) {
      if ('subject' in task) workingSet.newChores.add(task.lane, step.now, task.subject, task.through)
      if (task.kind === 'plan') this.watermark.noteLatePlan(0, step.now)
    }

    applyKnownReports(step, open.knownReports)
    const faults = new Map<string, Fault>()
    for (const task of selection.chosen) {
      if (faults.size > 0 && faults.has(task.jobId)) continue
      if ('origin' in task && task.origin && !this.isFirstArrival(task.origin)) continue
      this.noteInputsKnownTo(open, task)
      const fault = applyTask(step, task, this.quarantine)
      if (fault) faults.set(task.jobId, fault)
    }
    if (faults.size > 0) throw new JobFaults([...faults.values()])

    const removedIds = new Set<string>()
    for (const loaded of workingSet.jobs.values()) {
      if (loaded.before && !loaded.job) removedIds.add(loaded.id)
      try {
        reconcile(workingSet, loaded, step.now)
      } catch (error) {
        throw new JobFaults([{ jobId: loaded.id, error, task: null }])
      }
    }
    this.leases.erase(removedIds)
    const { changes, stored } = workingSet.linksWithoutJob
    for (const [id, links] of changes) {
      this.checkpoint.linksWithoutJob += Number(links !== null) - Number(stored.has(id))
    }
  }

  /** Returns the keys that must be loaded next. */
  writeRows({ step }: OpenStep): TypedKey[] {
    step.workingSet.contents.useAll()
    return this.keyScheduler.beginRelease()
  }

  releasePacedRuns({ step }: OpenStep): RowPosition[] {
    const released = this.keyScheduler.release(DISPATCH_BUDGET)
    for (const position of released) step.workingSet.contents.rows.want(position.sequence, position)
    return released
  }

  finish({ step }: OpenStep, released: readonly RowPosition[]): Effects {
    const { due, checks } = this
    this.raiseWatermark(step.now)
    const unpaced = due.take(
      DISPATCH_BUDGET,
      (lane) => checks.canDispatch(lane) && !isPacedLane(this, lane),
      checks.stopsLane,
    )
    for (const [lane, entries] of [...releasedByLane(step, released), ...unpaced]) {
      dispatch(step, lane, entries, this.destinations.get(lane.name)!)
    }
    const hasBacklog = due.nextDueAt(checks.canDispatch, checks.awaitsInputs) <= step.now
    this.backlogSteps = hasBacklog ? this.backlogSteps + 1 : 0
    step.workingSet.newChores.addTo(this.chores)

    const changes = {
      workingSet: step.workingSet,
      successes: step.successes,
      pacing: this.keyScheduler.drainChanges(),
      due: due.drainChanges(),
      chores: this.chores.drainChanges(),
      leases: this.leases.drainChanges(),
      calendarCounts: this.calendarCounts.drainChanges(),
      ...this.jobCounts.drainChanges(),
    }
    return { changes, ...step.output }
  }

  /** Moves the timetables to this instant, so that they know what is due and which pages they want. */
  advance(instant: Instant): void {
    const { checkpoint } = this
    const { now } = instant
    this.autoPacing.refresh()
    this.jobCounts.nearRuns.advance(now)
    this.pause = this.restoration.advance(this.config.pause)
    // A running shard is advanced every second, so a long gap is downtime or a leap of the clock.
    const gapMs = now - checkpoint.activeAt
    checkpoint.resumedAt =
      gapMs > MISFIRE_AFTER_MS && !this.settings.hasTestClock ? now : Math.min(checkpoint.resumedAt, now)
    checkpoint.activeAt = now
    if (gapMs < -MISFIRE_AFTER_MS) {
      this.makeChoresDue((lane) => lane === 'rewind' || lane.startsWith('calendar'))
      // Turns that keys were given while the clock was ahead would otherwise wait for it to get there again.
      this.keyScheduler.lines.wake(() => true)
    }
    if (this.calendars !== this.config.calendars.byName) {
      this.calendars = this.config.calendars.byName
      this.makeChoresDue((lane) => isStaleCalendarLane(this.calendars, lane))
    }
    this.inputWaits.advance(now)
    this.due.advance(instant.now, leadsOf(this, this.workersHold))
    this.chores.advance(instant.now)
    this.keyScheduler.advance(instant, this.typeConfigs)
    if (gapMs < 0) this.watermark.rewind(now)
    this.raiseWatermark(now)
  }

  private makeChoresDue(isWanted: (lane: string) => boolean): void {
    for (const lane of this.chores.names.keys()) if (isWanted(lane)) this.chores.makeAllDue(lane)
  }

  private raiseWatermark(now: number): void {
    const planFrontAt = this.chores.frontAt((name) => name.startsWith(PLAN) && this.canDoChores(name))
    const reached = this.watermark.reached(now, this.due.frontAt(this.checks.isUnpaused), planFrontAt)
    this.checkpoint.watermark = Math.min(Math.max(this.checkpoint.watermark, reached), now)
  }

  /** A topic that was made anew has lost its executions, so its queued runs are dispatched again at once. */
  auditRemadeTopics(): void {
    for (const lane of this.due.records()) {
      const id = this.destinations.get(lane.name)?.id ?? null
      if (id === null || lane.topicId === null || lane.topicId === id) continue
      lane.topicId = id
      this.due.save(lane)
      this.chores.makeAllDue(`audit ${lane.name}`)
      this.inputWaits.madeDueAt = this.checkpoint.activeAt
    }
  }

  /**
   * Says how far the job's inputs have been applied at this task's place in the step. Timers come after all of the step's
   * inputs. A command comes after all commands that were committed before it, as the log is in order.
   */
  private noteInputsKnownTo({ step, selection, appliedBefore }: OpenStep, task: Task): void {
    let { commands, reports } = appliedBefore
    if (task.kind === 'command') {
      commands = Math.max(commands, task.committedAt)
      if (selection.withTheirReports.has(task)) reports = Math.max(reports, task.readAt)
    } else if ('subject' in task || 'position' in task) {
      commands = this.inputWaits.appliedFor('commands', task.jobId)
      reports = this.inputWaits.appliedFor('reports', task.jobId)
    }
    step.commandsUpTo = Math.min(commands, step.now)
    step.reportsUpTo = reports
  }

  /** Forwarding keeps order but can repeat, so anything not past the last offset seen has been applied. */
  private isFirstArrival({ source, offset }: Origin): boolean {
    const { forwarded } = this.checkpoint
    if (offset <= (forwarded[source] ?? -1)) return false
    forwarded[source] = offset
    return true
  }
}
