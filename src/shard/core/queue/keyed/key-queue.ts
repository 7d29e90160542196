import { compareSortKeys, type RowPosition, type SortKey } from '../rows'
import { orderOf, type QueueEntry } from './state'

/** A queue is refilled once it has fewer rows than it wants in memory. */
const WANTED_COUNT = { min: 2, max: 2000 }
/** A scan costs about as much as this many rows. */
const SCANNED_COUNT_MIN = 18

/** One of a key's queues, and its first rows. Every row before `storedFrom` is in `front`, and no other is. */
export class KeyQueue {
  readonly front: QueueEntry[] = []
  private wantedCount = WANTED_COUNT.min
  private usedCount = 0

  constructor(
    readonly id: number,
    public count = 0,
    /** Null when the store has nothing more. */
    public storedFrom: SortKey | null = null,
    /** Of the row at `storedFrom`, or 0 if that is not known. */
    private storedNotBefore = 0,
  ) {}

  /** No row lies before this. It is the first row's place, if that row is in memory. */
  get from(): SortKey {
    return this.front[0] ? orderOf(this.front[0].position) : this.storedFrom!
  }

  /** The first row starts no sooner than this. It can be too early, which shows once that row has been read. */
  get notBefore(): number {
    return this.front[0]?.position.place!.notBefore ?? this.storedNotBefore
  }

  /** How many rows should be read from the store now. */
  get missingCount(): number {
    const isLow = this.storedFrom !== null && this.front.length < this.wantedCount
    return isLow ? this.frontCountMax - this.front.length : 0
  }

  private get frontCountMax(): number {
    return this.wantedCount + Math.max(this.wantedCount, SCANNED_COUNT_MIN)
  }

  add(entry: QueueEntry): void {
    const { front } = this
    const order = orderOf(entry.position)
    this.count++
    if (this.storedFrom && compareSortKeys(order, this.storedFrom) >= 0) return
    const before = front.findLastIndex(({ position }) => compareSortKeys(orderOf(position), order) < 0)
    front.splice(before + 1, 0, entry)
    if (front.length <= this.frontCountMax) return
    this.storedFrom = orderOf(front.pop()!.position)
    this.storedNotBefore = 0
  }

  remove({ sequence }: RowPosition): void {
    const index = this.front.findIndex(({ position }) => position.sequence === sequence)
    if (index === 0) this.front.shift()
    else if (index > 0) this.front.splice(index, 1)
    if (index >= 0) this.usedCount++
    else this.storedNotBefore = 0
    if (--this.count === this.front.length) this.storedFrom = null
  }

  /** Takes in the next rows from `storedFrom` on. */
  load(entries: readonly QueueEntry[]): void {
    this.front.push(...entries)
    this.storedNotBefore = 0
    const last = orderOf(this.front.at(-1)!.position)
    this.storedFrom = this.front.length === this.count ? null : { fireAt: last.fireAt, sequence: last.sequence + 1 }
  }

  /** Call it after a step. A busy queue gets a long front, so a thousand quiet ones can each have a short one. */
  adaptFront(): void {
    if (this.usedCount === 0) return
    const wanted = Math.max(2 * this.usedCount, Math.floor(this.wantedCount * 0.9))
    this.wantedCount = Math.min(Math.max(wanted, WANTED_COUNT.min), WANTED_COUNT.max)
    this.usedCount = 0
  }
}
