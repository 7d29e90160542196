import { type Controls, MISFIRE_AFTER_MS, type TypeControls } from '../../model/controls'
import { notFound } from '../../model/rejection'
import { splitLaneName } from '../../model/target'
import { Census } from './census'
import { addChores, applyChore, forgetFailure, takeChores } from './chores'
import { applyCommand } from './commands'
import { type Destination, dispatch } from './dispatch'
import { redrive } from './interventions'
import { PAGE_BYTES } from './lane'
import { Leases } from './leases'
import { isMissed, isOld } from './misfires'
import { addNeeds, type Needs } from './needs'
import { catchUp, moveOn, replaceMissed } from './occurrences'
import { applyLapse, applyReport } from './reports'
import type { Checkpoint, Chore, DueRow, Instant, Job, LaneRecord, LeaseRow, TypeCounts } from './state'
import { type Memory, type Settings, Step } from './step'
import type { Effects, Input, Origin, Task } from './tasks'
import { type Budget, Timetable } from './timetable'
import { viewOf } from './view'
import { Watermark } from './watermark'

/** About one record batch. Larger steps are hardly cheaper, and whatever else comes due waits for them. */
const DISPATCH_BUDGET: Budget = { rows: 2000, bytes: PAGE_BYTES }
const READ_BYTES_MAX = 4 * 1024 * 1024
const PLAN = 'plan '
const LAPSES_MAX = 1000
const MISSED_PER_LANE_MAX = 500
/** Dispatch goes first, but chores are never starved. */
const BACKLOG_STEPS_PER_CHORE = 3
const CHORE_BUDGET = { inBacklog: { rows: 100, bytes: 4096 }, otherwise: { rows: 1000, bytes: 80 * 1024 } }

/** What a shard needs in memory to start from its store. */
export interface Snapshot {
  checkpoint: Checkpoint
  dueLanes: LaneRecord[]
  choreLanes: LaneRecord[]
  leases: LeaseRow[]
  counts: TypeCounts[]
}

/** A step between `begin` and `finish`. */
export interface OpenStep {
  step: Step
  tasks: Task[]
}

/**
 * A shard's rules, with no I/O, clock or randomness. One step goes:
 *
 * 1. `begin`, then read the head of each task's job into the step's ledger;
 * 2. `select`, then read the rows that it names into the ledger;
 * 3. `finish`, then carry out its effects;
 * 4. read the pages that the timetables want.
 *
 * Steps never overlap each other or a page's reading, so no row can change while it is being read.
 */
export class Core implements Memory {
  readonly due: Timetable<DueRow>
  readonly chores: Timetable<Chore>
  readonly leases: Leases
  readonly census: Census
  readonly checkpoint: Checkpoint
  readonly watermark: Watermark
  typeControls: ReadonlyMap<string, TypeControls> = new Map()

  /** How many steps in a row have left due rows behind. */
  private backlogSteps = 0

  constructor(
    readonly settings: Settings,
    /** The lanes whose topics can be written just now. The driver keeps it up to date. */
    private readonly destinations: ReadonlyMap<string, Destination>,
    readonly controls: Controls,
    snapshot: Snapshot,
    instant: Instant,
    /** The core that ran here until a moment ago, if the shard was never really away. */
    predecessor?: Core,
  ) {
    this.checkpoint = snapshot.checkpoint
    this.watermark = new Watermark(instant.now)
    this.due = new Timetable(snapshot.dueLanes, instant.now, this.nextSequence)
    this.chores = new Timetable(snapshot.choreLanes, instant.now, this.nextSequence)
    this.leases = new Leases(snapshot.leases, instant, predecessor?.leases)
    this.census = new Census(snapshot.counts, this.due)
    const { activeAt, resumedAt } = (predecessor ?? snapshot).checkpoint
    Object.assign(this.checkpoint, { activeAt, resumedAt })
  }

  readonly nextSequence = (): number => ++this.checkpoint.sequence

  readonly canDispatch = (lane: string): boolean => this.destinations.has(lane) && this.isUnpaused(lane)

  private readonly isUnpaused = (lane: string): boolean =>
    this.typeControls.size === 0 || !this.typeControls.get(splitLaneName(lane).type)?.isPaused

  /** A paused type's runs are not planned or judged either. */
  private readonly canDoChores = (lane: string): boolean =>
    !lane.startsWith(PLAN) || this.isUnpaused(lane.slice(PLAN.length))

  /** Whether the last step left due rows behind. */
  get isBusy(): boolean {
    return this.backlogSteps > 0
  }

  /** No step has anything to do before this, unless an input comes. */
  get nextDueAt(): number {
    return this.leases.hasLapsed
      ? 0
      : Math.min(this.due.nextDueAt(this.canDispatch), this.chores.nextDueAt(this.canDoChores))
  }

  begin(instant: Instant, inputs: readonly Input[]): OpenStep {
    this.advance(instant)
    const tasks: Task[] = []
    // Lapses come first, so that they are judged before a heartbeat that was sent too late.
    for (const lease of this.leases.lapsedRows(LAPSES_MAX)) tasks.push({ kind: 'lapse', jobId: lease.jobId, lease })
    for (const { position, row } of this.due.peek(MISSED_PER_LANE_MAX, ({ position }) => isOld(this, position))) {
      if (isMissed(this, position, row)) tasks.push({ kind: 'missed', jobId: row.jobId, position })
    }
    const isChoresTurn = this.backlogSteps % BACKLOG_STEPS_PER_CHORE === 0
    const chores = isChoresTurn
      ? takeChores(this.chores, CHORE_BUDGET[this.isBusy ? 'inBacklog' : 'otherwise'], this.canDoChores)
      : []
    return { step: new Step(this, instant), tasks: [...tasks, ...inputs, ...chores] }
  }

  /** Keeps the tasks whose rows fit in one step's memory. Inputs that do not must be offered again, in order. */
  select({ step, tasks }: OpenStep): { needs: Needs; deferred: Set<Task> } {
    const needs: Needs = { rows: new Map(), parked: new Set(), failedRuns: new Map() }
    let count = 0
    for (let bytes = 0; count < tasks.length && bytes < READ_BYTES_MAX; count++) {
      const task = tasks[count]!
      bytes += addNeeds(needs, step, step.ledger.job(task.jobId), task)
    }
    const deferred = new Set(tasks.splice(count))
    for (const task of deferred) {
      if ('through' in task) step.reminder(task.lane, step.now, task.through).push(task.subject)
      if (task.kind === 'plan') this.watermark.noteLatePlan(0, step.now)
    }
    return { needs, deferred }
  }

  finish({ step, tasks }: OpenStep): Effects {
    for (const task of tasks) this.apply(step, task)
    const { jobs, parked, failedRuns } = step.ledger.settle()
    this.raiseWatermark(step.now)

    const taken = this.due.take(DISPATCH_BUDGET, this.canDispatch, ({ position, row }) => isMissed(this, position, row))
    for (const [lane, entries] of taken) {
      dispatch(step, lane, entries, this.destinations.get(lane.name)!)
    }
    this.backlogSteps = this.due.nextDueAt(this.canDispatch) <= step.now ? this.backlogSteps + 1 : 0
    addChores(this.chores, step)

    const changes = {
      jobs,
      parked,
      failedRuns,
      due: this.due.drainChanges(),
      chores: this.chores.drainChanges(),
      leases: this.leases.drainChanges(),
      ...this.census.drainChanges(),
    }
    return { changes, ...step.output }
  }

  /** Moves the timetables to this instant, so that they know what is due and which pages they want. */
  advance(instant: Instant): void {
    const { checkpoint } = this
    const { now } = instant
    this.typeControls = new Map(this.controls.types)
    // A running shard is advanced every second, so a long gap is downtime or a leap of the clock.
    const gapMs = now - checkpoint.activeAt
    checkpoint.resumedAt = gapMs > MISFIRE_AFTER_MS ? now : Math.min(checkpoint.resumedAt, now)
    checkpoint.activeAt = now
    if (gapMs < -MISFIRE_AFTER_MS) this.chores.rush('rewind')
    this.due.advance(instant.now)
    this.chores.advance(instant.now)
    if (gapMs < 0) this.watermark.rewind(now)
    this.raiseWatermark(now)
  }

  private raiseWatermark(now: number): void {
    const planFrontAt = this.chores.frontAt((name) => name.startsWith(PLAN) && this.canDoChores(name))
    const reached = this.watermark.reached(now, this.due.frontAt(this.isUnpaused), planFrontAt)
    this.checkpoint.watermark = Math.min(Math.max(this.checkpoint.watermark, reached), now)
  }

  /** A topic that was made anew has lost its executions, so its queued runs are dispatched again at once. */
  auditRemadeTopics(): void {
    for (const lane of this.due.records()) {
      const id = this.destinations.get(lane.name)?.id
      if (id === undefined || lane.topicId === null || lane.topicId === id) continue
      lane.topicId = id
      this.due.save(lane)
      this.chores.rush(`audit ${lane.name}`)
    }
  }

  private apply(step: Step, task: Task): void {
    if ('origin' in task && task.origin && !this.isFirstArrival(task.origin)) return
    const job = step.ledger.job(task.jobId)
    if (job) {
      catchUp(step, job)
      moveOn(step, job)
    }
    this.perform(step, job, task)
    // An expired job is gone by now.
    if (job && !job.ending) moveOn(step, job)
  }

  private perform(step: Step, job: Job | null, task: Task): void {
    switch (task.kind) {
      case 'command':
        return applyCommand(step, job, task)
      case 'report':
        return applyReport(step, job, task.report)
      case 'lapse':
        return applyLapse(step, job, task.lease)
      case 'read':
        step.output.answers.set(
          task.requestId,
          job
            ? { kind: 'unchanged', version: job.version, job: viewOf(step, job) }
            : { kind: 'rejected', rejection: notFound(task.jobId) },
        )
        return
      case 'missed':
        return void (job && replaceMissed(step, job, task.position))
      case 'redrive':
        return void (job && redrive(step, job, task))
      case 'forget':
        return forgetFailure(step, task)
      default:
        return void (job && applyChore(step, job, task))
    }
  }

  /** Forwarding keeps order but can repeat, so anything not past the last offset seen has been applied. */
  private isFirstArrival({ source, offset }: Origin): boolean {
    const { forwarded } = this.checkpoint
    if (offset <= (forwarded[source] ?? -1)) return false
    forwarded[source] = offset
    return true
  }
}
