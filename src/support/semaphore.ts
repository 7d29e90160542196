import type { Clock } from './clock'
import { WakeSignal } from './wake-signal'

export interface Acquisition {
  readonly isAcquired: boolean
  /** Also gives up a turn that has not begun. */
  release(): void
}

/** Lets a few callers go at once, in the order that they asked. A turn that takes too long ceases to count. */
export class Semaphore {
  private readonly waiting = new Set<() => void>()

  constructor(
    private freeCount: number,
    private readonly holdMaxMs: number,
    private readonly clock: Clock,
  ) {}

  /** Resolves once the turn has begun, or the time is up. The caller must end the turn in both cases. */
  async acquire(timeoutMs = Infinity): Promise<Acquisition> {
    const wakeSignal = new WakeSignal(this.clock)
    const turn = this.request(wakeSignal.notify)
    await wakeSignal.wait(timeoutMs)
    return turn
  }

  request(onAcquired: () => void): Acquisition {
    let cancelTimer: (() => void) | null = null
    const grant = (): void => {
      turn.isAcquired = true
      cancelTimer = this.clock.after(this.holdMaxMs, turn.release)
      onAcquired()
    }
    const turn = {
      isAcquired: false,
      release: (): void => {
        this.waiting.delete(grant)
        if (!cancelTimer) return
        cancelTimer()
        cancelTimer = null
        this.freeCount++
        this.grantToWaiting()
      },
    }
    this.waiting.add(grant)
    this.grantToWaiting()
    return turn
  }

  private grantToWaiting(): void {
    for (const grant of this.waiting) {
      if (this.freeCount === 0) return
      this.freeCount--
      this.waiting.delete(grant)
      grant()
    }
  }
}
