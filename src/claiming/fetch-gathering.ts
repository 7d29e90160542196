import type { Clock } from '../support/clock'

const WINDOW_MS = 250
/** In one window, which makes 1,200 a second. */
const BUSY_COUNT = 300
const GATHER_MS = 30

/**
 * Says how long one type's executions may pile up in Kafka between two fetches. Each shard's commit would otherwise get
 * a fetch of its own, which wakes the broker and both of the worker's threads. Only a busy type waits, so that a lone job
 * or a chain of jobs is not delayed.
 */
export class FetchGathering {
  private windowEndMs = 0
  private count = 0
  private busyUntilMs = 0

  constructor(private readonly clock: Pick<Clock, 'uptimeMs'>) {}

  get gatherMs(): number {
    return this.clock.uptimeMs() < this.busyUntilMs ? GATHER_MS : 0
  }

  noteClaimed(count: number): void {
    const uptimeMs = this.clock.uptimeMs()
    if (uptimeMs >= this.windowEndMs) [this.windowEndMs, this.count] = [uptimeMs + WINDOW_MS, 0]
    this.count += count
    if (this.count >= BUSY_COUNT) this.busyUntilMs = this.windowEndMs + 2 * WINDOW_MS
  }
}
