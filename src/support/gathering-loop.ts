import { WakeSignal } from './wake-signal'

/**
 * Does some work whenever it is asked to, such as sending what has piled up, and rests in between. The rest doubles for
 * as long as more is asked for during each one. So a lone request is served at once, and a stream of them in few batches.
 */
export class GatheringLoop {
  private readonly wakeSignal = new WakeSignal()
  private isRequested = false
  private isUrgent = false
  private isRunning = false

  constructor(
    public restMaxMs: number,
    private readonly work: () => Promise<void> | void,
  ) {}

  request(): void {
    this.isRequested = true
    if (!this.isRunning) void this.run()
  }

  /** As `request`, with no rest first. */
  hurry(): void {
    this.isUrgent = true
    this.wakeSignal.notify()
    this.request()
  }

  private async run(): Promise<void> {
    this.isRunning = true
    // The caller may have more to ask for in this turn.
    await Promise.resolve()
    for (let restMs = 1; this.isRequested; restMs = Math.min(2 * restMs, this.restMaxMs)) {
      this.isRequested = this.isUrgent = false
      await this.work()
      const restUntilMs = performance.now() + restMs
      while (!this.isUrgent && performance.now() < restUntilMs) {
        await this.wakeSignal.wait(restUntilMs - performance.now())
      }
    }
    this.isRunning = false
  }
}
