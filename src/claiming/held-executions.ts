import type { ClaimedExecution } from './claimed-execution'
import { compareHeld, type HeldPosition } from './offset-note'
import type { Question } from './questions'

export interface HeldExecution extends HeldPosition {
  claimed: ClaimedExecution
  bytes: number
  /** Its record's timestamp. */
  publishedAt: number
  /** Set once its shard has been asked about it. */
  question?: Question
}

/** One partition's executions that cannot start yet, in the order in which they are due. */
export class HeldExecutions {
  bytes = 0
  private items: HeldExecution[] = []
  /** Those before this index have been taken. */
  private start = 0

  get first(): HeldExecution | undefined {
    return this.items[this.start]
  }

  all(): HeldExecution[] {
    return this.items.slice(this.start)
  }

  /** Infinity if there are none. */
  lowestOffset(): number {
    return this.all().reduce((lowest, { offset }) => Math.min(lowest, offset), Infinity)
  }

  countDue(now: number): number {
    return this.indexAfter({ notBefore: now, offset: Infinity }) - this.start
  }

  add(held: HeldExecution): void {
    this.items.splice(this.indexAfter(held), 0, held)
    this.bytes += held.bytes
  }

  takeFirst(): HeldExecution {
    const held = this.items[this.start++]!
    this.bytes -= held.bytes
    if (2 * this.start >= this.items.length) {
      this.items = this.items.slice(this.start)
      this.start = 0
    }
    return held
  }

  private indexAfter(position: HeldPosition): number {
    let [low, high] = [this.start, this.items.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if (compareHeld(this.items[middle]!, position) <= 0) low = middle + 1
      else high = middle
    }
    return low
  }
}
