import type { PerKey, Priority } from '../../../model/key-settings'
import { LIMITS } from '../../../model/limits'
import { splitLaneName } from '../../../model/target'
import { TIME_MAX } from '../../../model/time/time'
import type { Place } from '../job/job'
import { messageBytes } from './executions'
import type { KeyLimits } from './keyed/key-limits'
import { type HoldingRun, type KeyRecord, NO_KEY, queueIdOf, tenantKeyOf } from './keyed/state'
import type { Entry } from './lanes/lane'
import { isPacedLane, type QueueState } from './queue-state'
import type { DueRow, QueuePlace, RowPosition } from './rows'

/** All that decides where a run's row goes. */
export interface Slot {
  lane: string
  scheduledTime: number
  /** `TIME_MAX` if the run is held, and the row only keeps its content. */
  startsAt: number
  isPostponed: boolean
  /** Such a held run stays in its key's queue if the key is ordered. */
  keepsPlace: boolean
  /** The run has been dispatched before. */
  isRetry: boolean
  attempt: number
  priority: Priority
  place: Place | null
}

/** Where runs wait for dispatch. A row lies in its type's lane, or in its key's queue if the type is paced. */
export class RunQueue {
  constructor(private readonly state: QueueState) {}

  /** Rows must be added in the order in which they were given their positions. */
  reserve(jobId: string, slot: Slot, mayJoinKey: boolean): RowPosition {
    const { state } = this
    const waitsInLine = slot.startsAt < TIME_MAX || (slot.keepsPlace && this.orderOf(slot.lane, jobId))
    const joinsKey = mayJoinKey && waitsInLine && isPacedLane(state, slot.lane)
    const place = joinsKey ? this.placeInKey(jobId, slot) : null
    const position = state.due.reserve(slot.lane, place ? Math.max(place.orderAt, place.notBefore) : slot.startsAt)
    if (place) Object.assign(position, { place, isInKeyQueue: true })
    if (slot.isPostponed) position.isPostponed = true
    return position
  }

  add(entry: Entry<DueRow>): void {
    this.state.due.add(entry)
    if (!entry.position.place) return
    const { jobId, scheduledTime, attempt, recurs, expiresAt, calendar, target } = entry.row
    const bytes = target ? Math.max(messageBytes(entry.row), 1) : 0
    const row = { jobId, scheduledTime, attempt, recurs, expiresAt, calendar, messageBytes: bytes }
    const { keys } = this.state.keyScheduler
    keys.update(this.state.due.typeAt(entry.position), tenantKeyOf(jobId), (key) => keys.addRun(key, { ...entry, row }))
  }

  remove(jobId: string, position: RowPosition): void {
    const {
      due,
      keyScheduler: { keys },
    } = this.state
    due.remove(position)
    if (position.isInKeyQueue) {
      keys.update(due.typeAt(position), tenantKeyOf(jobId), (key) => keys.removeRun(key, position))
    }
  }

  orderOf(type: string, jobId: string): PerKey['ordered'] {
    return this.state.keyScheduler.keys.limitsOf(type, tenantKeyOf(jobId)).ordered
  }

  /** Makes a job's whole key wait. A hold never shortens an earlier one, and null ends it. */
  holdKey(type: string, jobId: string, until: number | null): void {
    const { now } = this.state.due
    this.changeKey(type, jobId, (record, limits) => {
      const changes = until === null ? record.hold !== null : limits.apply && until > (record.hold?.until ?? now)
      if (changes) record.hold = until === null ? null : { from: now, until }
      return changes
    })
  }

  /** A run has failed for good. On a strictly ordered type, that blocks its key. */
  blockKey(type: string, run: HoldingRun): void {
    if (this.orderOf(type, run.jobId) !== 'strict') return
    // Several can fail together only just after the type has become ordered.
    this.changeKey(
      type,
      run.jobId,
      ({ failedRuns }) => failedRuns.length < LIMITS.remembered && failedRuns.push(run) > 0,
    )
  }

  /** A failed run has been retried, dismissed or forgotten. */
  unblockKey(type: string, jobId: string, scheduledTime: number): void {
    this.changeKey(type, jobId, ({ failedRuns }) => {
      const index = failedRuns.findIndex((run) => run.jobId === jobId && run.scheduledTime === scheduledTime)
      return index >= 0 && failedRuns.splice(index, 1).length > 0
    })
  }

  /** `change` returns whether it has changed the record. */
  private changeKey(type: string, jobId: string, change: (record: KeyRecord, limits: KeyLimits) => boolean): void {
    if (tenantKeyOf(jobId) === NO_KEY) return
    this.state.keyScheduler.keys.update(type, tenantKeyOf(jobId), (key, limits) => {
      if (change(key.record, limits)) key.isChanged = true
    })
  }

  private placeInKey(jobId: string, { lane, scheduledTime, startsAt, place, priority, ...slot }: Slot): QueuePlace {
    const isPutOff = slot.isRetry || slot.isPostponed || slot.keepsPlace
    if (place && this.orderOf(splitLaneName(lane).type, jobId)) {
      // A spread would shuffle an ordered key's runs, so it is ignored.
      const notBefore = isPutOff ? startsAt : scheduledTime
      return {
        queue: queueIdOf(priority, false),
        orderAt: place.at,
        arrival: place.arrival,
        notBefore: notBefore > place.at ? notBefore : 0,
      }
    }
    // A first attempt that is due goes by its place here too, in case the key becomes ordered.
    const goesByPlace = place && !isPutOff && slot.attempt === 1 && startsAt <= this.state.due.now + 1
    const orderAt = goesByPlace ? Math.max(Math.min(place.at, this.state.due.now), scheduledTime) : startsAt
    return {
      queue: queueIdOf(priority, slot.isRetry),
      orderAt,
      arrival: place?.arrival ?? this.state.nextSequence(),
      notBefore: 0,
    }
  }
}
