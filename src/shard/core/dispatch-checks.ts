import { splitLaneName } from '../../model/target'
import type { Entry } from './queue/lanes/lane'
import type { Verdict } from './queue/keyed/release'
import { isRetryQueue, type QueueEntry } from './queue/keyed/state'
import { isClosedFor } from './rules/calendar-waits'
import { type Destination, isOversized } from './rules/dispatch'
import { isFromBeforeOutage, isMissed, resumedAtOf } from './rules/misfires'
import { isPacedLane } from './rules/paced-runs'
import type { DueRow } from './state'
import type { CoreState } from './step'
import type { BlockedRowTask } from './tasks'

const BLOCKED_ROWS_PER_LANE_MAX = 500

/** Says whether a row that is due may be dispatched, must wait, or needs a look at its job first. */
export class DispatchChecks {
  /** Set while a step applies part of a redrive. */
  isRedriveStep = false

  constructor(
    private readonly core: CoreState,
    private readonly destinations: ReadonlyMap<string, Destination>,
    private readonly isUnwritable: (lane: string) => boolean,
  ) {}

  readonly canDispatch = (lane: string): boolean => this.destinations.has(lane) && this.isUnpaused(lane)

  readonly isUnpaused = (lane: string): boolean => {
    const { typeConfigs } = this.core
    return typeConfigs.size === 0 || !typeConfigs.get(splitLaneName(lane).type)?.isPaused
  }

  /** A misfire policy decides about all occurrences until the shard came back, so it needs the commands until then. */
  readonly awaitsInputs = (entry: Entry<DueRow> | QueueEntry): boolean => {
    const { core } = this
    const { position, row } = entry
    if (!isMissed(core, position, row)) return !core.gate.mayDispatch(entry)
    return !core.gate.hasApplied('commands', row.jobId, resumedAtOf(core, core.due.typeAt(position)))
  }

  /** Whether a lane's cursor must stop before this row. */
  readonly stopsLane = (entry: Entry<DueRow>): boolean =>
    isMissed(this.core, entry.position, entry.row) ||
    !this.core.gate.mayDispatch(entry) ||
    this.isOversized(entry) ||
    this.blockByTime(entry) !== null

  readonly judgePacedRun = (entry: QueueEntry, isOrdered: boolean): Verdict => {
    const { due, gate } = this.core
    const { position, row } = entry
    const lane = due.nameAt(position)
    const destination = this.destinations.get(lane)
    gate.noteDueRow(entry)
    if (!destination && row.messageBytes > 0 && this.isUnwritable(lane)) return 'unwritable'
    if (!destination || this.awaitsInputs(entry)) return 'wait'
    if (isMissed(this.core, position, row)) return 'missed'
    const block = this.blockByTime(entry)
    if (block) return block
    if (row.messageBytes >= (destination.refusedBytes ?? Infinity)) return 'oversized'
    if (!isOrdered) return 'dispatch'
    // A redrive reopens runs in the order of their ids, so an earlier one may be still to come.
    const isRedriving = this.isRedriveStep || this.core.checkpoint.redrives.some(({ after }) => after !== '')
    if (isRedriving && row.attempt > 1 && !isRetryQueue(position.place!.queue)) return 'wait'
    // An earlier run of the key may be in a command that has not been read, or in a row from before the type was paced.
    const hasItsCommands = entry.skipsInputBarrier === true || gate.hasAppliedAllCommands(position.place!.orderAt)
    return hasItsCommands && due.frontAt((name) => name === lane) > due.now ? 'dispatch' : 'wait'
  }

  /** Due rows that hold their lanes up until their jobs have been looked at. */
  blockedRows(): BlockedRowTask[] {
    const tasks: BlockedRowTask[] = []
    for (const entry of this.core.due.peek(BLOCKED_ROWS_PER_LANE_MAX, this.mayBeBlocked)) {
      const kind = this.blockOf(entry)
      if (kind && !this.awaitsInputs(entry)) tasks.push({ kind, jobId: entry.row.jobId, position: entry.position })
    }
    return tasks
  }

  private readonly mayBeBlocked = (entry: Entry<DueRow>): boolean => {
    const { position } = entry
    const lane = this.core.due.nameAt(position)
    const hasRefusedMessage = this.destinations.get(lane)?.refusedBytes !== undefined
    if (isFromBeforeOutage(this.core, position) || hasRefusedMessage || this.movesToKeys(lane)) return true
    return this.blockByTime(entry) !== null && this.canDispatch(lane)
  }

  private blockOf(entry: Entry<DueRow>): BlockedRowTask['kind'] | null {
    if (isMissed(this.core, entry.position, entry.row)) return 'missed'
    if (this.isOversized(entry)) return 'oversized'
    const lane = this.core.due.nameAt(entry.position)
    if (this.movesToKeys(lane)) return 'unpaced'
    return this.canDispatch(lane) ? this.blockByTime(entry) : null
  }

  /** A row that a lead makes ready early is judged at the time when it will start. */
  private blockByTime({ position, row }: Entry<DueRow> | QueueEntry): 'expired' | 'closed' | null {
    const { expiresAt, calendar, scheduledTime } = row
    if (expiresAt === null && calendar === null) return null
    const { now } = this.core.due
    if (expiresAt !== null && expiresAt < now) return 'expired'
    const startsAt = 'dueAt' in row ? Math.max(now, row.dueAt ?? position.fireAt) : now
    return calendar && isClosedFor(this.core, calendar, scheduledTime, startsAt) ? 'closed' : null
  }

  /** The lane's rows are from before its type became paced. */
  private movesToKeys(lane: string): boolean {
    return isPacedLane(this.core, lane) && this.canDispatch(lane)
  }

  private isOversized({ position, row }: Entry<DueRow>): boolean {
    return row.target !== null && isOversized(row, this.destinations.get(this.core.due.nameAt(position)))
  }
}
