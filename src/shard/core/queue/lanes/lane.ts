import { splitLaneName } from '../../../../model/target'
import { TIME_MAX } from '../../../../model/time/time'
import type { Timer, TimeWheel } from '../../../../support/time-wheel'
import { compareSortKeys, type LaneRecord, type RowPosition, type SortKey } from '../rows'
import type { Horizon } from './horizon'

/** Rows due within this time are brought into memory. */
export const LOOKAHEAD_MS = 30_000
export const PAGE_BYTES = 768 * 1024

export interface Entry<Row> {
  position: RowPosition
  row: Row
  bytes: number
  /** It was due when it was made, and its job's inputs until then had been applied. This is not stored. */
  skipsInputBarrier?: boolean
  /** For a row that is dispatched early: when it first could be. This is not stored either. */
  readyAt?: number
}

/** Each time, and how many rows have it. They come in order, and in a burst thousands share one. */
export function* byFireTime(entries: readonly Entry<unknown>[]): Generator<[fireAt: number, count: number]> {
  for (let start = 0, end = 0; start < entries.length; start = end) {
    const { fireAt } = entries[start]!.position
    while (entries[end]?.position.fireAt === fireAt) end++
    yield [fireAt, end - start]
  }
}

/**
 * The rows for one topic, in the order that they are due, and the first of them in memory.
 *
 *     dispatched … cursor │ ready │ waiting in the wheel │ storedFrom … only in the store
 *
 * The cursor is the last row that was dispatched. Dispatching a thousand rows stores only the new cursor, and touches
 * none of their jobs: a run counts as dispatched because its row is at or behind the cursor. Two invariants make that safe.
 *
 * - Every row ahead of the cursor must be dispatched. So a cancel or an edit deletes the row, and never just marks the job.
 * - No new row may lie behind the cursor, or it would count as dispatched and its job would be lost. So a job that is
 *   overdue gets a row at the present time. If the clock goes back, the cursor stays, and new rows start a new lane.
 *   With a lead, "the present time" is that of the lane's horizon, and the row's `dueAt` keeps the real one.
 *
 * Every row between the cursor and `storedFrom` is in memory, and no other is.
 */
export class Lane<Row> {
  /** Rows whose time has come, in order, by sequence number. */
  readonly ready = new Map<number, Entry<Row>>()
  /** Null when the store has nothing more. */
  storedFrom: SortKey | null = null
  loadedBytes = 0
  readonly type: string
  readonly isTarget: boolean
  private readonly waiting = new Map<number, Timer<Entry<Row>>>()
  private latestLoadedAt = 0

  constructor(
    readonly record: LaneRecord,
    public horizon: Horizon<Entry<Row>>,
    private readonly onReady: (entry: Entry<Row>) => void,
  ) {
    const { type, topic } = splitLaneName(record.name)
    this.type = type
    this.isTarget = topic !== undefined
  }

  private get wheel(): TimeWheel<Entry<Row>> {
    return this.horizon.wheel
  }

  /** Rows up to this time may be dispatched. */
  get dueUntil(): number {
    return this.record.isForcedDue ? TIME_MAX : this.wheel.now
  }

  hasTaken(mark: SortKey): boolean {
    return compareSortKeys(mark, this.record.cursor) <= 0
  }

  /** Takes in a new row, which is in the store by the time that the next page is read. */
  admit(entry: Entry<Row>, isMemoryShort: boolean): void {
    const { position } = entry
    if (this.storedFrom && compareSortKeys(position, this.storedFrom) >= 0) return
    // A row that is due with nothing before it is always held, so that a quiet lane never waits for a page.
    const isFull = this.loadedBytes > (isMemoryShort ? 0 : PAGE_BYTES)
    if (position.fireAt >= this.latestLoadedAt && (isFull || position.fireAt > this.wheel.now + LOOKAHEAD_MS)) {
      this.storedFrom = position
    } else if (this.loadedBytes > 2 * PAGE_BYTES) {
      // Rows keep arriving ahead of those that are held. Reading the front again makes it shorter.
      this.unload()
    } else {
      this.hold(entry)
    }
  }

  load(entries: readonly Entry<Row>[], storedFrom: SortKey | null): void {
    for (const entry of entries) this.hold(entry)
    this.storedFrom = storedFrom
  }

  /** Forgets the front, so that it is read from the store again, into the given horizon's wheel. */
  unload(horizon: Horizon<Entry<Row>> = this.horizon): void {
    for (const timer of this.waiting.values()) this.wheel.cancel(timer)
    this.waiting.clear()
    this.ready.clear()
    this.horizon = horizon
    this.loadedBytes = this.latestLoadedAt = 0
    const { fireAt, sequence } = this.record.cursor
    this.storedFrom = { fireAt, sequence: sequence + 1 }
  }

  /** The wheel has fired this row. */
  markDue(entry: Entry<Row>): void {
    this.waiting.delete(entry.position.sequence)
    this.ready.set(entry.position.sequence, entry)
    this.onReady(entry)
  }

  /** Moves the cursor over the first ready row. */
  take(entry: Entry<Row>): void {
    this.ready.delete(entry.position.sequence)
    this.loadedBytes -= entry.bytes
    this.record.cursor = entry.position
  }

  withdraw({ sequence }: SortKey): void {
    const timer = this.waiting.get(sequence)
    if (timer) this.wheel.cancel(timer)
    this.loadedBytes -= (timer?.value ?? this.ready.get(sequence))?.bytes ?? 0
    this.waiting.delete(sequence)
    this.ready.delete(sequence)
  }

  private hold(entry: Entry<Row>): void {
    const { fireAt, sequence } = entry.position
    if (fireAt <= this.dueUntil) this.markDue(entry)
    else this.waiting.set(sequence, this.wheel.add(fireAt, entry))
    this.loadedBytes += entry.bytes
    this.latestLoadedAt = Math.max(this.latestLoadedAt, fireAt)
  }
}
