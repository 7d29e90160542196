import type { Clock } from './clock'
import { WakeSignal } from './wake-signal'

export interface Acquisition {
  readonly isAcquired: boolean
  /** Releases the slot, or leaves the queue if the slot has not been acquired yet. */
  release(): void
}

/**
 * Limits how many callers run at once, first come first served. A slot held for `holdMaxMs` is released automatically.
 */
export class Semaphore {
  private readonly waiting = new Set<() => void>()

  constructor(
    private freeCount: number,
    private readonly holdMaxMs: number,
    private readonly clock: Clock,
  ) {}

  /** Resolves once a slot is acquired, or on a timeout. The caller must call `release` in both cases. */
  async acquire(timeoutMs = Infinity): Promise<Acquisition> {
    const wakeSignal = new WakeSignal(this.clock)
    const acquisition = this.request(wakeSignal.notify)
    await wakeSignal.wait(timeoutMs)
    return acquisition
  }

  request(onAcquired: () => void): Acquisition {
    let cancelTimer: (() => void) | null = null
    const grant = (): void => {
      acquisition.isAcquired = true
      cancelTimer = this.clock.after(this.holdMaxMs, acquisition.release)
      onAcquired()
    }
    const acquisition = {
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
    return acquisition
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
