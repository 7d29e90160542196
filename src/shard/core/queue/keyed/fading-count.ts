/** A count of events, each of which counts less the longer ago it was. */
export class FadingCount {
  private count = 0
  private setAtMs = 0

  /** At a steady rate, this is about how many events there are in `periodMs`. */
  at(uptimeMs: number, periodMs: number): number {
    // Shards share a count, and one's step can have begun before another's.
    return this.count * Math.exp(Math.min(this.setAtMs - uptimeMs, 0) / periodMs)
  }

  set(count: number, uptimeMs: number): void {
    this.count = count
    this.setAtMs = Math.max(this.setAtMs, uptimeMs)
  }
}
