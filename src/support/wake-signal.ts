import { type Clock, systemClock } from './clock'

/** Wakes one loop when there may be something to do. A notification that comes while the loop is busy is not lost. */
export class WakeSignal {
  private isNotified = false
  private wake: (() => void) | null = null

  constructor(private readonly clock: Clock = systemClock) {}

  readonly notify = (): void => {
    this.isNotified = true
    this.wake?.()
  }

  async wait(timeoutMs = Infinity): Promise<void> {
    if (!this.isNotified) {
      const cancel = timeoutMs === Infinity ? undefined : this.clock.after(timeoutMs, this.notify)
      await new Promise<void>((resolve) => (this.wake = resolve))
      cancel?.()
      this.wake = null
    }
    this.isNotified = false
  }
}
