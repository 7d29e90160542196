const SLOTS = 32
/** Ten levels of 32 slots span 2^50 ms, which is past the year 30000. */
const LEVELS = 10
const SLOT_WIDTHS = Array.from({ length: LEVELS + 1 }, (_, level) => SLOTS ** level)
/** After the levels' slots comes one more list, of timers whose time had come when they were placed. */
const OVERDUE = LEVELS * SLOTS

/** What `add` returns and `cancel` takes. */
export interface Timer<Value> {
  readonly at: number
  readonly value: Value
}

interface Node<Value> extends Timer<Value> {
  /** The list that it is in, or null once it has fired or been cancelled. */
  list: number | null
  previous: Node<Value> | null
  next: Node<Value> | null
}

/**
 * A hierarchical time wheel with a resolution of one millisecond. Adding and cancelling take constant time, and
 * advancing skips empty slots, so a quiet year costs no more than a quiet second.
 *
 * Read times as numbers in base 32. A timer sits at the level of the highest digit in which it differs from `now`, in
 * the slot of that digit. When `now` reaches the slot, its timers fall to lower levels, and in the end fire.
 */
export class TimeWheel<Value> {
  private readonly firsts = new Array<Node<Value> | null>(OVERDUE + 1).fill(null)
  private readonly lasts = new Array<Node<Value> | null>(OVERDUE + 1).fill(null)
  /** For each level, a bit for each slot that has timers. */
  private readonly occupied = new Int32Array(LEVELS + 1)

  constructor(private current: number) {}

  get now(): number {
    return this.current
  }

  /** No timer fires before this. It may be earlier than the first timer, when a slot must fall first. */
  get nextWakeAt(): number {
    if (this.firsts[OVERDUE]) return this.current
    const list = this.earliestList()
    return list === null ? Infinity : this.startOf(list)
  }

  /** `at` is a whole number of milliseconds. A time that is not after `now` fires at the next `advance`. */
  add(at: number, value: Value): Timer<Value> {
    if (!Number.isInteger(at) || at >= SLOT_WIDTHS[LEVELS]!) throw new RangeError(`a timer cannot be set for ${at}`)
    const node: Node<Value> = { at, value, list: null, previous: null, next: null }
    this.place(node)
    return node
  }

  /** Does nothing to a timer that has fired or been cancelled. */
  cancel(timer: Timer<Value>): void {
    const node = timer as Node<Value>
    const { list, previous, next } = node
    if (list === null) return
    if (previous) previous.next = next
    else this.firsts[list] = next
    if (next) next.previous = previous
    else this.lasts[list] = previous
    if (!this.firsts[list]) this.occupied[Math.floor(list / SLOTS)]! &= ~(1 << (list % SLOTS))
    node.list = node.previous = node.next = null
  }

  /** Fires every timer up to `to`: the overdue first, then by time, with ties in the order that they were added. */
  advance(to: number, fire: (value: Value) => void): void {
    for (;;) {
      for (let node; (node = this.firsts[OVERDUE]);) {
        this.cancel(node)
        fire(node.value)
      }
      const list = this.earliestList()
      if (list === null || this.startOf(list) > to) break
      this.current = this.startOf(list)
      for (let node; (node = this.firsts[list]);) {
        this.cancel(node)
        this.place(node)
      }
    }
    this.current = Math.max(this.current, to)
  }

  private place(node: Node<Value>): void {
    const list = node.at <= this.current ? OVERDUE : this.listFor(node.at)
    const last = this.lasts[list] ?? null
    if (last) last.next = node
    else this.firsts[list] = node
    this.lasts[list] = node
    this.occupied[Math.floor(list / SLOTS)]! |= 1 << (list % SLOTS)
    node.list = list
    node.previous = last
  }

  private listFor(at: number): number {
    let level = 0
    while (Math.floor(at / SLOT_WIDTHS[level + 1]!) !== Math.floor(this.current / SLOT_WIDTHS[level + 1]!)) level++
    return level * SLOTS + (Math.floor(at / SLOT_WIDTHS[level]!) % SLOTS)
  }

  private earliestList(): number | null {
    for (let level = 0; level < LEVELS; level++) {
      const slots = this.occupied[level]!
      if (slots !== 0) return level * SLOTS + 31 - Math.clz32(slots & -slots)
    }
    return null
  }

  private startOf(list: number): number {
    const width = SLOT_WIDTHS[Math.floor(list / SLOTS)]!
    return this.current - (this.current % (width * SLOTS)) + (list % SLOTS) * width
  }
}
