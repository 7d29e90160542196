import type { CalendarsByName } from '../../model/calendars'
import { type LiveConfig, MISFIRE_AFTER_MS, type TypeConfig } from '../../model/live-config'
import { isPaced } from '../../model/type-settings'
import { DispatchChecks } from './dispatch-checks'
import { CalendarCounts } from './persist/calendar-counts'
import { JobCounts } from './persist/job-counts'
import { type Entry, PAGE_BYTES } from './queue/lanes/lane'
import { Leases } from './queue/leases'
import { QueuedRuns } from './queue/queued-runs'
import { type Budget, Timetable } from './queue/lanes/timetable'
import { Watermark } from './queue/watermark'
import { InputWaits, type InputKind, type InputProgress } from './queue/input-waits'
import { AutoPacing } from './queue/keyed/auto-pacing'
import { KeyScheduler } from './queue/keyed/key-scheduler'
import type { ShardWindows } from './queue/keyed/server-windows'
import type { InFlightRow } from './queue/keyed/state'
import { type Fault, JobFaults, type Quarantine } from './quarantine'
import { applyTask } from './rules/apply'
import { isStaleCalendarLane } from './rules/calendar-waits'
import { addAudits, addChores, addPacedAudits, takeChores } from './rules/chores'
import { type Destination, dispatch } from './rules/dispatch'
import { isPacedLane } from './rules/paced-runs'
import { findQuickSuccesses, type QuickSuccess, settleQuickSuccesses } from './rules/quick-successes'
import { Selection } from './selection'
import type {
  CalendarCount,
  Checkpoint,
  Chore,
  DueRow,
  Instant,
  LaneRecord,
  LeaseRow,
  RowPosition,
  TypeCounts,
} from './state'
import { type CoreSettings, type CoreState, Step } from './step'
import type { CommandTask, Effects, Input, Origin, StateChanges, Task } from './tasks'
import type { WorkingSetChanges } from './working-set'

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
  leases: LeaseRow[]
  counts: TypeCounts[]
  calendarCounts: CalendarCount[]
}

/** What the driver keeps up to date for the core. */
export interface CoreDependencies {
  /** The lanes whose topics can be written just now. */
  destinations: ReadonlyMap<string, Destination>
  /** Whether a lane's topic has been tried, and cannot be written. */
  isUnwritable: (lane: string) => boolean
  config: LiveConfig
  /** Whether all of a type's workers hold an execution until it is due, so that the type's lead can be used. */
  workersHold: (type: string) => boolean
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
  quickSuccesses: QuickSuccess[]
  /** How far commands had been applied when the step began. */
  commandsUpToBefore: number
}

/** What a step's tasks have changed. */
export type TaskChanges = Pick<StateChanges, keyof WorkingSetChanges | 'successes'>

/**
 * A shard's rules, with no I/O, clock or randomness. One step goes:
 *
 * 1. `begin`, then read the heads that the step's selection asks for, and the rows that it needs, into the working set;
 * 2. count the chosen inputs as applied, in the progress of the inputs;
 * 3. `applyTasks`, then load the keys that the key scheduler asks for;
 * 4. `releasePacedRuns`, then read their rows into the working set;
 * 5. `finish`, then carry out its effects;
 * 6. read the pages that the timetables and the key scheduler want.
 *
 * Steps never overlap each other or a page's reading, so no row can change while it is being read.
 */
export class Core implements CoreState {
  readonly due: Timetable<DueRow>
  readonly chores: Timetable<Chore>
  readonly queuedRuns: QueuedRuns
  readonly leases: Leases
  readonly keyScheduler: KeyScheduler
  readonly jobCounts: JobCounts
  readonly calendarCounts: CalendarCounts
  readonly checkpoint: Checkpoint
  readonly watermark: Watermark
  readonly gate: InputWaits
  readonly checks: DispatchChecks
  readonly config: LiveConfig
  readonly quarantine: Quarantine
  readonly allowsFollowUps: CoreDependencies['allowsFollowUps']
  readonly autoPacing: AutoPacing

  calendars: CalendarsByName = new Map()
  /** When a step is needed to delete old receipts. The stepper, which stores them, keeps this up to date. */
  pruneReceiptsAt = Infinity
  private readonly destinations: CoreDependencies['destinations']
  private readonly workersHold: CoreDependencies['workersHold']
  /** How many steps in a row have left due rows behind. */
  private backlogSteps = 0
  private waitingCommand: CommandTask | null = null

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
    this.autoPacing = new AutoPacing(this.config)
    this.workersHold = dependencies.workersHold
    this.allowsFollowUps = dependencies.allowsFollowUps
    this.quarantine = dependencies.quarantine
    this.checkpoint = snapshot.checkpoint
    this.watermark = new Watermark(instant.now)
    this.gate = new InputWaits(dependencies.inputs, instant.now)
    this.due = new Timetable<DueRow>(snapshot.dueLanes, instant.now, this.nextSequence, (entry) => {
      this.gate.noteDueRow(entry)
      this.autoPacing.noteDueRun(entry.row.jobId, this.due.typeAt(entry.position))
    })
    this.chores = new Timetable(snapshot.choreLanes, instant.now, this.nextSequence, (entry) => {
      if (!this.chores.isAllDueAt(entry.position)) this.gate.want('commands', entry.position.fireAt)
    })
    this.queuedRuns = new QueuedRuns(this.chores, settings.queuedRunsMax)
    this.leases = new Leases(snapshot.leases, instant, predecessor?.leases)
    const keySchedulerDependencies = {
      typeConfigOf: (type: string) => this.typeConfigs.get(type),
      autoPacing: this.autoPacing,
      overrides: this.config.keys,
      judge: this.checks.judgePacedRun,
      leases: this.leases,
      windows: dependencies.windows,
      nextSequence: this.nextSequence,
      rowsMax: settings.queuedRunsMax,
    }
    this.keyScheduler = new KeyScheduler(keySchedulerDependencies, snapshot, instant, predecessor?.keyScheduler)
    this.jobCounts = new JobCounts(snapshot.counts, this.due)
    this.calendarCounts = new CalendarCounts(snapshot.calendarCounts)
    const { activeAt, resumedAt } = (predecessor ?? snapshot).checkpoint
    Object.assign(this.checkpoint, { activeAt, resumedAt })
  }

  readonly nextSequence = (): number => ++this.checkpoint.sequence

  /** A paused type's runs are not planned or judged either. */
  private readonly canDoChores = (lane: string): boolean =>
    !lane.startsWith(PLAN) || this.checks.isUnpaused(lane.slice(PLAN.length))

  private readonly choreAwaitsInputs = ({ position }: Entry<Chore>): boolean => {
    const dueAt = this.chores.isAllDueAt(position) ? this.gate.madeDueAt : position.fireAt
    return !this.gate.mayDoChore(this.chores.nameAt(position), dueAt)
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
    const { waitingCommand: held } = this
    return (
      held !== null && !this.gate.hasApplied('reports', held.jobId, Math.min(held.readAt, this.checkpoint.activeAt))
    )
  }

  /** No step has anything to do before this, unless an input comes or more is learnt about the inputs. */
  get nextDueAt(): number {
    if (this.leases.hasLapsed) return 0
    return Math.min(
      this.due.nextDueAt(this.checks.canDispatch, this.checks.awaitsInputs),
      this.chores.nextDueAt(this.canDoChores, this.choreAwaitsInputs),
      this.keyScheduler.nextDueAt,
      this.pruneReceiptsAt,
    )
  }

  begin(instant: Instant, inputs: readonly Input[]): OpenStep {
    this.advance(instant)
    // Lapses come first, so that they are judged before a heartbeat that was sent too late.
    const lapses = Array.from(this.leases.lapsedRows(LAPSES_MAX), (lease): Task => ({
      kind: 'lapse',
      jobId: lease.jobId,
      lease,
    }))
    const isChoresTurn = this.backlogSteps % BACKLOG_STEPS_PER_CHORE === 0
    const budget = CHORE_BUDGET[this.isBusy ? 'inBacklog' : 'otherwise']
    const chores = isChoresTurn ? takeChores(this, budget, this.canDoChores, this.choreAwaitsInputs) : []
    const step = new Step(this, instant)
    const { successes, rest } = findQuickSuccesses(this, [
      [...lapses, ...inputs],
      [...this.checks.blockedRows(), ...this.keyScheduler.takeBlockedRows(), ...chores],
    ])
    return {
      step,
      selection: new Selection(step, rest),
      quickSuccesses: successes,
      commandsUpToBefore: this.gate.progress.commands.appliedUpTo,
    }
  }

  /** Throws JobFaults if a rule has thrown for some jobs. */
  applyTasks({ step, selection, quickSuccesses, commandsUpToBefore }: OpenStep): TaskChanges {
    this.waitingCommand = selection.waitingCommand
    for (const task of selection.deferred) {
      if ('through' in task) step.addChore(task.lane, step.now, task.subject, task.through)
      if (task.kind === 'plan') this.watermark.noteLatePlan(0, step.now)
    }
    const successes = settleQuickSuccesses(step, quickSuccesses)
    const faults = new Map<string, Fault>()
    for (const task of selection.chosen) {
      if (faults.size > 0 && faults.has(task.jobId)) continue
      if ('origin' in task && task.origin && !this.isFirstArrival(task.origin)) continue
      step.commandsUpTo = Math.min(this.commandsUpToAt(task, commandsUpToBefore), step.now)
      const fault = applyTask(step, task)
      if (fault) faults.set(task.jobId, fault)
    }
    if (faults.size > 0) throw new JobFaults([...faults.values()])
    return { ...step.workingSet.finish(), successes }
  }

  releasePacedRuns(): RowPosition[] {
    return this.keyScheduler.release(DISPATCH_BUDGET)
  }

  finish({ step }: OpenStep, taskChanges: TaskChanges, released: readonly RowPosition[]): Effects {
    this.raiseWatermark(step.now)
    this.dispatchPacedRuns(step, released)
    const taken = this.due.take(
      DISPATCH_BUDGET,
      (lane) => this.checks.canDispatch(lane) && !isPacedLane(this, lane),
      this.checks.stopsLane,
    )
    for (const [lane, entries] of taken) {
      const destination = this.destinations.get(lane.name)!
      dispatch(step, lane, entries, destination)
      if (!entries[0]!.row.target) addAudits(step, lane.name, entries, step.now + destination.retentionMs)
    }
    const hasBacklog = this.due.nextDueAt(this.checks.canDispatch, this.checks.awaitsInputs) <= step.now
    this.backlogSteps = hasBacklog ? this.backlogSteps + 1 : 0
    addChores(this.chores, step)

    const changes = {
      ...taskChanges,
      pacing: this.keyScheduler.drainChanges(),
      due: this.due.drainChanges(),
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
    // A running shard is advanced every second, so a long gap is downtime or a leap of the clock.
    const gapMs = now - checkpoint.activeAt
    checkpoint.resumedAt = gapMs > MISFIRE_AFTER_MS ? now : Math.min(checkpoint.resumedAt, now)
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
    this.gate.advance(now)
    this.due.advance(instant.now, this.leads())
    this.chores.advance(instant.now)
    this.keyScheduler.advance(instant, this.typeConfigs)
    if (gapMs < 0) this.watermark.rewind(now)
    this.raiseWatermark(now)
  }

  private makeChoresDue(isWanted: (lane: string) => boolean): void {
    for (const lane of this.chores.names.keys()) if (isWanted(lane)) this.chores.makeAllDue(lane)
  }

  private dispatchPacedRuns(step: Step, positions: readonly RowPosition[]): void {
    const byLane = new Map<LaneRecord, Entry<DueRow>[]>()
    for (const position of positions) {
      const [lane, row] = [this.due.recordAt(position), step.workingSet.row(position)]
      // The key scheduler has found it due, so no worker may be told to hold it.
      if (position.fireAt > step.now) row.dueAt = step.now
      const entry = { position, row, bytes: 0 }
      if (!byLane.get(lane)?.push(entry)) byLane.set(lane, [entry])
    }
    for (const [lane, entries] of byLane) {
      const destination = this.destinations.get(lane.name)!
      if (lane.topicId === null) this.due.save(lane)
      dispatch(step, lane, entries, destination)
      if (!entries[0]!.row.target) addPacedAudits(step, lane.name, entries, destination.retentionMs)
    }
  }

  /** A paced type uses no lead: what is on the topic early could not be overtaken, nor counted against its key. */
  private leads(): Map<string, number> {
    const leads = new Map<string, number>()
    for (const [type, config] of this.typeConfigs) {
      if (config.leadMs === 0) continue
      const isUsable = !isPaced(config) && this.workersHold(type)
      leads.set(type, isUsable ? config.leadMs : 0)
    }
    return leads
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
      this.gate.madeDueAt = this.checkpoint.activeAt
    }
  }

  /**
   * Up to when the commands about a task's job have been applied, at that task's place in the step. Timers' tasks come
   * after all of the step's inputs. A command comes after all that was committed before it, as the log is in order.
   */
  private commandsUpToAt(task: Task, upToBefore: number): number {
    if (task.kind === 'command') return Math.max(upToBefore, task.committedAt)
    const actsOnTime = task.kind === 'plan' || 'position' in task
    return actsOnTime ? this.gate.progress.commands.appliedFor(task.jobId) : upToBefore
  }

  /** Forwarding keeps order but can repeat, so anything not past the last offset seen has been applied. */
  private isFirstArrival({ source, offset }: Origin): boolean {
    const { forwarded } = this.checkpoint
    if (offset <= (forwarded[source] ?? -1)) return false
    forwarded[source] = offset
    return true
  }
}
