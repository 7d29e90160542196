import type { CalendarsByName } from '../../model/calendars'
import type { Content } from '../../model/definition'
import type { Definition } from '../../model/job-fields'
import type { PerKey } from '../../model/key-settings'
import { LIMITS } from '../../model/limits'
import type { TypeConfig } from '../../model/live-config'
import { MINUTE_MS } from '../../model/time/duration'
import type { Context } from './job/context'
import type { ChoreLane } from './job/inputs'
import type { ContentRef } from './job/job'
import { Outbox } from './job/links/messages'
import type { CoreState } from './persist/core-state'
import type { Success } from './persist/stored'
import { WorkingSet } from './persist/working-set'
import { sequenceOnly } from './queue/chores'
import { isPausedType, resumedAtOf } from './queue/queue-state'
import type { Instant } from './queue/rows'
import type { Effects } from './tasks'

/** A job that names no time waits this long at most to stay behind earlier ones. Beyond that, a clock was wrong. */
const PLACE_AHEAD_MAX_MS = MINUTE_MS

/** The world as the rules see it during one step, and a record of all that they decide. */
export class Step implements Context {
  readonly now: number
  readonly uptimeMs: number
  readonly isInPrelude: boolean
  readonly workingSet: WorkingSet
  readonly output: Omit<Effects, 'changes'>
  readonly successes = new Map<number, Success>()
  /** Those that this step's jobs will open when they get their rows. */
  private readonly newLanes = new Set<string>()
  // These are about the task in hand.
  jobId = ''
  commandsUpTo = 0
  reportsUpTo = 0
  reopenedAt = 0
  commandAt = 0
  front: Context['front'] = null
  allowedTypes: Context['allowedTypes'] = null

  readonly settings: Context['settings']
  readonly failedRuns: Context['failedRuns']
  readonly receipts: Context['receipts']
  readonly linksWithoutJob: Context['linksWithoutJob']
  readonly waiterPages: Context['waiterPages']
  readonly childRecords: Context['childRecords']

  constructor(
    readonly core: CoreState,
    { now, uptimeMs }: Instant,
  ) {
    this.now = now
    this.uptimeMs = uptimeMs
    this.isInPrelude = core.checkpoint.prelude !== null
    this.settings = core.settings
    const workingSet = (this.workingSet = new WorkingSet(core))
    this.failedRuns = workingSet.failedRuns
    this.receipts = workingSet.receipts
    this.linksWithoutJob = workingSet.linksWithoutJob
    this.waiterPages = workingSet.waiterPages
    this.childRecords = workingSet.childRecords
    this.output = {
      executions: new Map(),
      messages: new Map(),
      events: [],
      deadLetters: workingSet.failedRuns.deadLetters,
      refusals: [],
      control: [],
      outbox: new Outbox(),
      lateness: [],
      answers: new Map(),
    }
  }

  get calendars(): CalendarsByName {
    return this.core.calendars
  }

  hasInputsUpTo(kind: 'commands' | 'reports', time: number): boolean {
    if (time <= (kind === 'commands' ? this.commandsUpTo : this.reportsUpTo)) return true
    this.core.inputWaits.want(kind, time)
    return false
  }

  hasUnappliedCommand(before: number): boolean {
    const { inputWaits } = this.core
    return inputWaits.progress.commands.hasUnapplied && !inputWaits.hasApplied('commands', this.jobId, before)
  }

  resumedAtOf(type: string): number {
    return resumedAtOf(this.core, type)
  }

  isPaused(type: string): boolean {
    return isPausedType(this.core, type)
  }

  typeConfigOf(type: string): TypeConfig | undefined {
    return this.core.typeConfigs.get(type)
  }

  allowsFollowUps(type: string): boolean {
    return this.core.allowsFollowUps(type)
  }

  hasRoomForLane(lane: string): boolean {
    const { names } = this.core.due
    if (!names.has(lane) && names.size + this.newLanes.size < LIMITS.types) this.newLanes.add(lane)
    return names.has(lane) || this.newLanes.has(lane)
  }

  noteDefinition(definition: Definition): void {
    this.core.autoPacing.noteJob(this.jobId, definition)
  }

  orderOn(type: string): PerKey['ordered'] {
    return this.core.queue.orderOf(type, this.jobId)
  }

  holdKey(type: string, until: number | null): void {
    this.core.queue.holdKey(type, this.jobId, until)
  }

  get latestPlaceTime(): number {
    return Math.max(this.now, this.commandAt, this.core.checkpoint.lastPlaceAt)
  }

  nextPlaceTime(): number {
    const { checkpoint } = this.core
    const lead = checkpoint.lastPlaceAt - this.commandAt
    if (lead < 0 || lead > PLACE_AHEAD_MAX_MS) checkpoint.lastPlaceAt = this.commandAt
    return checkpoint.lastPlaceAt
  }

  read(content: ContentRef): Content {
    return this.workingSet.contents.read(content)
  }

  addChore(kind: ChoreLane, at: number, subject: string, sequence?: number): void {
    this.workingSet.newChores.add(kind, at, subject, sequence === undefined ? null : sequenceOnly(sequence))
  }

  nextSequence(): number {
    return this.core.nextSequence()
  }
}
