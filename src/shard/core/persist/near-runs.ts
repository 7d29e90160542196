import { MINUTE_MS } from '../../../model/time/duration'

/**
 * The forecast counts by the minute, so the present minute's count mixes runs that are to come with runs that are due
 * and held back. This tells them apart by the second, in memory, for the runs that were planned under a minute ahead.
 */
export class NearRuns {
  /** By minute, then type, then second of that minute. Only the present minute and the next are here. */
  private readonly byMinute = new Map<number, Map<string, Int32Array>>()

  advance(now: number): void {
    const minute = Math.floor(now / MINUTE_MS)
    for (const known of this.byMinute.keys()) if (known !== minute && known !== minute + 1) this.byMinute.delete(known)
    for (const near of [minute, minute + 1]) if (!this.byMinute.has(near)) this.byMinute.set(near, new Map())
  }

  count(type: string, fireAt: number, count: number): void {
    const byType = this.byMinute.get(Math.floor(fireAt / MINUTE_MS))
    if (!byType) return
    let bySecond = byType.get(type)
    if (!bySecond) byType.set(type, (bySecond = new Int32Array(60)))
    bySecond[secondOf(fireAt)]! += count
  }

  /** At least this many of the present minute's runs are due. Dispatching a run that was planned earlier counts as -1. */
  dueCount(type: string, now: number): number {
    const bySecond = this.byMinute.get(Math.floor(now / MINUTE_MS))?.get(type)
    return bySecond?.subarray(0, secondOf(now) + 1).reduce((sum, count) => sum + Math.max(count, 0), 0) ?? 0
  }
}

function secondOf(time: number): number {
  return Math.floor((time % MINUTE_MS) / 1000)
}
