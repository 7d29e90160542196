import type { Clock } from './clock'

export interface Turn {
  readonly hasBegun: boolean
  /** Also gives up a turn that has not begun. */
  end(): void
}

/** Lets a few callers go at once, in the order that they asked. A turn that takes too long ceases to count. */
export class Turns {
  private readonly waiting = new Set<() => void>()

  constructor(
    private freeCount: number,
    private readonly turnMaxMs: number,
    private readonly clock: Clock,
  ) {}

  ask(onBegin: () => void): Turn {
    let cancelTimer: (() => void) | null = null
    const begin = (): void => {
      turn.hasBegun = true
      cancelTimer = this.clock.after(this.turnMaxMs, turn.end)
      onBegin()
    }
    const turn = {
      hasBegun: false,
      end: (): void => {
        this.waiting.delete(begin)
        if (!cancelTimer) return
        cancelTimer()
        cancelTimer = null
        this.freeCount++
        this.admit()
      },
    }
    this.waiting.add(begin)
    this.admit()
    return turn
  }

  private admit(): void {
    for (const begin of this.waiting) {
      if (this.freeCount === 0) return
      this.freeCount--
      this.waiting.delete(begin)
      begin()
    }
  }
}
