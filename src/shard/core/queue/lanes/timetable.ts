import { TIME_MAX } from '../../../../model/time/time'
import { invariant } from '../../../../support/invariant'
import type { LaneRecord, RowPosition, SortKey } from '../rows'
import { Horizon } from './horizon'
import { type Entry, Lane, LOOKAHEAD_MS, PAGE_BYTES } from './lane'

/** Past this, a lane gets a page only if it has nothing else to dispatch, and then a small one. */
const LOADED_BYTES_MAX = 4 * PAGE_BYTES
const SMALL_PAGE_BYTES = 64 * 1024
/** A new row waits for a cursor that is at most this far ahead of the clock. */
const CURSOR_AHEAD_MAX_MS = 1000
const NO_LEADS: ReadonlyMap<string, number> = new Map()

export interface PageRequest {
  lane: number
  from: SortKey
  untilTime: number
  bytesMax: number
}

export interface Page<Row> {
  entries: Entry<Row>[]
  /** No row lies between the entries and this. Null if the lane has no more. */
  storedFrom: SortKey | null
}

export interface Budget {
  rows: number
  bytes: number
}

export interface TimetableChanges<Row> {
  added: Entry<Row>[]
  removed: RowPosition[]
  /** Null for a lane that is gone. */
  lanes: Map<number, LaneRecord | null>
  newLanes: number[]
}

/** Rows that come due, in lanes that take turns. Only the near future is in memory, in a time wheel. */
export class Timetable<Row> {
  /** By lead. */
  private readonly horizons = new Map<number, Horizon<Entry<Row>>>()
  private leads = NO_LEADS
  /** In the order of their next turn. */
  private readonly lanes = new Map<number, Lane<Row>>()
  /** The lane that takes each name's new rows. Older ones are left from before the clock went back. */
  private readonly newest = new Map<string, Lane<Row>>()
  private changes = noChanges<Row>()
  private loadedBytes = 0

  constructor(
    records: readonly LaneRecord[],
    public now: number,
    private readonly nextSequence: () => number,
    /** Told of each row in memory once its time has come. */
    private readonly onReady: (entry: Entry<Row>) => void,
  ) {
    for (const record of records.toSorted((a, b) => a.id - b.id)) this.open(record).unload()
  }

  get names(): ReadonlyMap<string, unknown> {
    return this.newest
  }

  /** No row that is in memory, and not yet due, comes due before this. */
  get nextWakeAt(): number {
    let wakeAt = Infinity
    for (const { nextWakeAt } of this.horizons.values()) wakeAt = Math.min(wakeAt, nextWakeAt)
    return wakeAt
  }

  get usesLead(): boolean {
    return [...this.leads].some(([name, leadMs]) => leadMs > 0 && this.newest.has(name))
  }

  nameAt(position: RowPosition): string {
    return this.laneOf(position.lane).record.name
  }

  typeAt(position: RowPosition): string {
    return this.laneOf(position.lane).type
  }

  isAllDueAt(position: RowPosition): boolean {
    return this.laneOf(position.lane).record.isForcedDue
  }

  /** No row that is due, and not yet taken, is due before this. */
  frontAt(counts: (name: string) => boolean): number {
    let frontAt = Infinity
    for (const { ready, storedFrom, record, horizon } of this.lanes.values()) {
      if (!counts(record.name)) continue
      const first = ready.values().next().value?.position ?? storedFrom
      // A row can lie up to a lead later than it is due.
      if (first) frontAt = Math.min(frontAt, first.fireAt - horizon.leadMs)
    }
    return frontAt
  }

  hasTaken(position: RowPosition): boolean {
    return position.place ? !position.isInKeyQueue : this.laneOf(position.lane).hasTaken(position)
  }

  /** For a row that has not been removed, unless it was taken first. Its lane may be gone in that case. */
  isWaiting(position: RowPosition): boolean {
    return this.lanes.get(position.lane)?.hasTaken(position) === false
  }

  recordAt(position: RowPosition): LaneRecord {
    return this.laneOf(position.lane).record
  }

  *readyLanes(): Generator<Pick<Lane<Row>, 'record' | 'ready' | 'storedFrom'>> {
    for (const lane of this.lanes.values()) if (lane.ready.size > 0) yield lane
  }

  /** `leads` has each lane that has a lead set, by name. Its value is 0 while that lead cannot be used. */
  advance(now: number, leads = NO_LEADS): void {
    // If the clock went back, what was ready is early again.
    if (now < this.now) this.horizons.clear()
    this.now = now
    this.leads = leads
    for (const lane of this.lanes.values()) {
      const horizon = this.horizonOf(lane.record.name)
      if (horizon !== lane.horizon) lane.unload(horizon)
    }
    for (const horizon of this.horizons.values()) {
      horizon.advance(now, (entry) => this.laneOf(entry.position.lane).markDue(entry))
    }
    this.countLoadedBytes()
  }

  /** Finds the place for a new row, which is always ahead of its lane's cursor. Rows are added in this order. */
  reserve(name: string, wantedAt: number): RowPosition {
    const { now } = this.horizonOf(name).wheel
    // When a lead stops being used, a job that is due now must not wait for the clock to reach the cursor.
    const aheadMaxMs = this.leads.has(name) ? 0 : CURSOR_AHEAD_MAX_MS
    let lane = this.newest.get(name)
    if (!lane || lane.record.isForcedDue || lane.record.cursor.fireAt > now + aheadMaxMs) {
      lane = this.open({
        id: this.nextSequence(),
        name,
        cursor: { fireAt: 0, sequence: 0 },
        rowCount: 0,
        isForcedDue: false,
        topicId: null,
      })
      this.changes.newLanes.push(lane.record.id)
    }
    const { id, cursor } = this.touch(lane)
    return {
      lane: id,
      fireAt: Math.max(Math.min(wantedAt, TIME_MAX), now, cursor.fireAt),
      sequence: this.nextSequence(),
    }
  }

  add(entry: Entry<Row>): void {
    const lane = this.laneOf(entry.position.lane)
    const loadedBefore = lane.loadedBytes
    if (!entry.position.place) lane.admit(entry, this.loadedBytes > LOADED_BYTES_MAX)
    this.loadedBytes += lane.loadedBytes - loadedBefore
    this.touch(lane).rowCount++
    this.changes.added.push(entry)
  }

  remove(position: RowPosition): void {
    const lane = this.laneOf(position.lane)
    lane.withdraw(position)
    this.touch(lane).rowCount--
    this.changes.removed.push(position)
  }

  *records(): Generator<LaneRecord> {
    for (const { record } of this.lanes.values()) yield record
  }

  /** Has a record stored again, after it was changed. */
  save(record: LaneRecord): void {
    this.changes.lanes.set(record.id, record)
  }

  /** Makes all rows of a name due now. Call it between steps. */
  makeAllDue(name: string): void {
    for (const lane of this.lanes.values()) {
      if (lane.record.name !== name || lane.record.isForcedDue) continue
      this.touch(lane).isForcedDue = true
      lane.unload()
    }
  }

  /** The first rows that are ready in each lane whose very first row is wanted, without taking them. */
  *peek(countMax: number, isWanted: (entry: Entry<Row>) => boolean): Generator<Entry<Row>> {
    for (const { ready } of this.lanes.values()) {
      let count = 0
      for (const entry of ready.values()) {
        if ((count === 0 && !isWanted(entry)) || ++count > countMax) break
        yield entry
      }
    }
  }

  /** Takes ready rows. Open lanes share the budget evenly, and each stops at the first row that must wait. */
  take(
    budget: Budget,
    isOpen: (name: string) => boolean,
    mustWait: (entry: Entry<Row>) => boolean,
  ): Map<LaneRecord, Entry<Row>[]> {
    const taken = new Map<LaneRecord, Entry<Row>[]>()
    const lanes = [...this.lanes.values()].filter(({ ready, record }) => ready.size > 0 && isOpen(record.name))
    let { rows, bytes } = budget
    for (const [index, lane] of lanes.entries()) {
      if (rows <= 0 || bytes <= 0) break
      const othersLeft = lanes.length - index - 1
      const keep = { rows: (rows * othersLeft) / (othersLeft + 1), bytes: (bytes * othersLeft) / (othersLeft + 1) }
      const entries: Entry<Row>[] = []
      for (const entry of lane.ready.values()) {
        if (rows <= keep.rows || bytes <= keep.bytes || mustWait(entry)) break
        lane.take(entry)
        entries.push(entry)
        rows--
        bytes -= entry.bytes
      }
      if (entries.length > 0) taken.set(this.touch(lane), entries)
      this.lanes.delete(lane.record.id)
      this.lanes.set(lane.record.id, lane)
    }
    return taken
  }

  /**
   * The next page that should be read, if any. A lane that is watched but not open gets just enough to find its first
   * row. Until then `frontAt` must assume that a row lies right after the lane's cursor.
   */
  wantedPage(isOpen: (name: string) => boolean, isWatched = isOpen): PageRequest | null {
    const isMemoryShort = this.countLoadedBytes() > LOADED_BYTES_MAX
    for (const { storedFrom, loadedBytes, record, dueUntil: now } of this.lanes.values()) {
      if (!storedFrom || !isWatched(record.name)) continue
      const isSparing = isMemoryShort || !isOpen(record.name)
      const isWanted = isSparing
        ? loadedBytes === 0 && storedFrom.fireAt <= now
        : loadedBytes < PAGE_BYTES / 2 && storedFrom.fireAt <= now + LOOKAHEAD_MS / 2
      if (!isWanted) continue
      const reach = isSparing
        ? { untilTime: now, bytesMax: SMALL_PAGE_BYTES }
        : { untilTime: now + LOOKAHEAD_MS, bytesMax: PAGE_BYTES }
      return { lane: record.id, from: storedFrom, ...reach }
    }
    return null
  }

  load({ lane }: PageRequest, { entries, storedFrom }: Page<Row>): void {
    this.laneOf(lane).load(entries, storedFrom)
  }

  /** Nothing can be taken before this. */
  nextDueAt(isOpen: (name: string) => boolean, mustWait: (entry: Entry<Row>) => boolean): number {
    let dueAt = this.nextWakeAt
    for (const { ready, storedFrom, record, horizon } of this.lanes.values()) {
      if (!isOpen(record.name)) continue
      const first = ready.values().next().value
      if (first && mustWait(first)) continue
      dueAt = Math.min(dueAt, first || record.isForcedDue ? 0 : horizon.clockTimeFor(storedFrom?.fireAt ?? Infinity))
    }
    return dueAt
  }

  /** What must be stored since the last call. */
  drainChanges(): TimetableChanges<Row> {
    const { changes } = this
    this.changes = noChanges()
    for (const [id, record] of changes.lanes) {
      if (record?.rowCount !== 0) continue
      if (this.newest.get(record.name)?.record === record) this.newest.delete(record.name)
      this.lanes.delete(id)
      changes.lanes.set(id, null)
      // An older lane of that name must stay known by it.
      for (const lane of this.lanes.values()) if (lane.record.name === record.name) this.adopt(lane)
    }
    return changes
  }

  private horizonOf(name: string): Horizon<Entry<Row>> {
    const leadMs = this.leads.get(name) ?? 0
    if (!this.horizons.has(leadMs)) this.horizons.set(leadMs, new Horizon(leadMs, this.now))
    return this.horizons.get(leadMs)!
  }

  private open(record: LaneRecord): Lane<Row> {
    const lane = new Lane(record, this.horizonOf(record.name), this.onReady)
    this.lanes.set(record.id, lane)
    this.adopt(lane)
    return lane
  }

  private adopt(lane: Lane<Row>): void {
    const { name, id } = lane.record
    if (id > (this.newest.get(name)?.record.id ?? -1)) this.newest.set(name, lane)
  }

  private touch({ record }: Lane<Row>): LaneRecord {
    this.save(record)
    return record
  }

  private laneOf(id: number): Lane<Row> {
    const lane = this.lanes.get(id)
    invariant(lane, 'a lane exists while it has rows')
    return lane
  }

  private countLoadedBytes(): number {
    this.loadedBytes = 0
    for (const lane of this.lanes.values()) this.loadedBytes += lane.loadedBytes
    return this.loadedBytes
  }
}

function noChanges<Row>(): TimetableChanges<Row> {
  return { added: [], removed: [], lanes: new Map(), newLanes: [] }
}
