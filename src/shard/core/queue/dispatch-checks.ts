import { findCalendar } from '../../../model/calendars'
import { recordKeyOf } from '../../../model/job-id'
import { MISFIRE_AFTER_MS } from '../../../model/live-config'
import { isSkippedBy } from '../../../model/schedule'
import { splitLaneName } from '../../../model/target'
import { type Destination, messageBytes } from './executions'
import type { Verdict } from './keyed/release'
import { type QueueEntry, tenantKeyOf } from './keyed/state'
import type { Entry } from './lanes/lane'
import { isPacedLane, isPausedType, type QueueState, resumedAtOf } from './queue-state'
import type { BlockedRowTask, DueRow, RowPosition } from './rows'

const BLOCKED_ROWS_PER_LANE_MAX = 500

type AnyEntry = Entry<DueRow> | QueueEntry

/** Says whether a row that is due may be dispatched, must wait, or needs a look at its job first. */
export class DispatchChecks {
  constructor(
    private readonly state: QueueState,
    private readonly destinations: ReadonlyMap<string, Destination>,
    private readonly isUnwritable: (lane: string, isOrdered: boolean) => boolean,
  ) {}

  readonly canDispatch = (lane: string): boolean => this.destinations.has(lane) && this.isUnpaused(lane)

  readonly isUnpaused = (lane: string): boolean => !isPausedType(this.state, splitLaneName(lane).type)

  /** A misfire policy decides about all occurrences until the shard came back, so it needs the commands until then. */
  readonly awaitsInputs = (entry: AnyEntry): boolean => {
    const { inputWaits, due, isForeign } = this.state
    if (isForeign(entry.row.jobId)) return false
    if (!this.isMissed(entry)) return !inputWaits.mayDispatch(entry)
    return !inputWaits.hasApplied('commands', entry.row.jobId, resumedAtOf(this.state, due.typeAt(entry.position)))
  }

  /** Whether a lane's cursor must stop before this row. */
  readonly stopsLane = (entry: Entry<DueRow>): boolean =>
    this.state.isForeign(entry.row.jobId) ||
    this.isMissed(entry) ||
    !this.state.inputWaits.mayDispatch(entry) ||
    this.isOversized(entry) ||
    this.blockByTime(entry) !== null

  readonly judgePacedRun = (entry: QueueEntry, isOrdered: boolean): Verdict => {
    const { due, inputWaits, keyScheduler } = this.state
    const { position, row } = entry
    const { orderAt, notBefore } = position.place!
    if (this.state.isForeign(row.jobId)) return 'foreign'
    if (notBefore > due.now) {
      return keyScheduler.keys.limitsOf(due.typeAt(position), tenantKeyOf(row.jobId)).ordered ? 'wait' : 'misplaced'
    }
    const lane = due.nameAt(position)
    const destination = this.destinations.get(lane)
    inputWaits.noteDueRow(entry)
    if (!destination && row.messageBytes > 0 && this.isUnwritable(lane, isOrdered)) return 'unwritable'
    if (!destination || this.awaitsInputs(entry)) return 'wait'
    if (this.isMissed(entry)) return 'missed'
    const block = this.blockByTime(entry)
    if (block) return block
    if (row.messageBytes >= (destination.refusedBytes ?? Infinity)) return 'oversized'
    if (!isOrdered) return 'dispatch'

    // An earlier run of the key may be in a command that has not been read, or in a row from before the type was paced.
    const hasItsCommands = entry.skipsInputBarrier === true || inputWaits.hasAppliedAllCommands(orderAt)
    const isFirst = hasItsCommands && due.frontAt((name) => name === lane) > due.now
    return isFirst && !this.isBeingScanned(tenantKeyOf(row.jobId)) ? 'dispatch' : 'wait'
  }

  /** Due rows that hold their lanes up until their jobs have been looked at. */
  blockedRows(): BlockedRowTask[] {
    const tasks: BlockedRowTask[] = []
    for (const entry of this.state.due.peek(BLOCKED_ROWS_PER_LANE_MAX, this.mayBeBlocked)) {
      const kind = this.blockOf(entry)
      if (kind && !this.awaitsInputs(entry)) tasks.push({ kind, jobId: entry.row.jobId, position: entry.position })
    }
    return tasks
  }

  private readonly mayBeBlocked = (entry: Entry<DueRow>): boolean => {
    // Other shards' rows lie all among this one's.
    if (this.state.checkpoint.pruning) return true
    const lane = this.state.due.nameAt(entry.position)
    const hasRefusedMessage = this.destinations.get(lane)?.refusedBytes !== undefined
    return this.isFromBeforeOutage(entry.position) || hasRefusedMessage || this.blockOf(entry) !== null
  }

  private blockOf(entry: Entry<DueRow>): BlockedRowTask['kind'] | null {
    if (this.state.pause.isPaused) return null
    if (this.state.isForeign(entry.row.jobId)) return 'foreign'
    if (this.isMissed(entry)) return 'missed'
    if (this.isOversized(entry)) return 'oversized'
    const lane = this.state.due.nameAt(entry.position)
    if (!this.canDispatch(lane)) return null
    return isPacedLane(this.state, lane) ? 'misplaced' : this.blockByTime(entry)
  }

  /** A row that a lead makes ready early is judged at the time when it will start. */
  private blockByTime({ position, row }: AnyEntry): 'expired' | 'closed' | null {
    const { expiresAt, calendar, scheduledTime } = row
    const { now } = this.state.due
    if (expiresAt !== null && expiresAt < now) return 'expired'
    if (calendar === null) return null
    const startsAt = 'dueAt' in row ? Math.max(now, row.dueAt ?? position.fireAt) : now
    const found = findCalendar(this.state.calendars, calendar.ref)
    const isOpen = found?.hoursIn(calendar.timezone).isOpen(startsAt) === true
    return isOpen && !(calendar.maySkip && isSkippedBy(found, calendar.timezone, scheduledTime)) ? null : 'closed'
  }

  /** A bulk operation or a redrive takes a key's jobs in the order of their ids, so an earlier run may be still to come. */
  private isBeingScanned(key: string): boolean {
    const { bulks, redrives } = this.state.checkpoint
    const isInKey = ({ after }: { after: string }): boolean => after.includes(recordKeyOf(key))
    return bulks.some(isInKey) || redrives.some(isInKey)
  }

  private isMissed({ position, row }: AnyEntry): boolean {
    return row.recurs && this.isFromBeforeOutage(position)
  }

  private isFromBeforeOutage(position: RowPosition): boolean {
    return position.fireAt < resumedAtOf(this.state, this.state.due.typeAt(position)) - MISFIRE_AFTER_MS
  }

  private isOversized({ position, row }: Entry<DueRow>): boolean {
    const refusedBytes = row.target ? this.destinations.get(this.state.due.nameAt(position))?.refusedBytes : undefined
    return refusedBytes !== undefined && messageBytes(row) >= refusedBytes
  }
}
