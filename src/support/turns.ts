import type { Clock } from './clock'
import { Doorbell } from './doorbell'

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

  /** Resolves once the turn has begun, or the time is up. The caller must end the turn in both cases. */
  async wait(timeoutMs = Infinity): Promise<Turn> {
    const doorbell = new Doorbell(this.clock)
    const turn = this.ask(doorbell.ring)
    await doorbell.wait(timeoutMs)
    return turn
  }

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
