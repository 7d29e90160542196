import { addHistograms, addToHistogram, type Histogram, LATENESS_WINDOW_MS } from '../../model/stats'
import { byFireTime, type Entry } from './lane'
import type { Instant } from './state'

const SLICE_MS = 5000

/** How late this owner's recent dispatches were. It is not stored. */
export class Lateness {
  private slices: { fromMs: number; histogram: Histogram }[] = []

  record(entries: readonly Entry<unknown>[], { now, uptimeMs }: Instant): void {
    if (uptimeMs - (this.slices.at(-1)?.fromMs ?? -Infinity) >= SLICE_MS) {
      this.slices = [...this.recentSlices(uptimeMs), { fromMs: uptimeMs, histogram: {} }]
    }
    const { histogram } = this.slices.at(-1)!
    for (const [fireAt, count] of byFireTime(entries)) addToHistogram(histogram, now - fireAt, count)
  }

  recent(uptimeMs: number): Histogram {
    return addHistograms(this.recentSlices(uptimeMs).map(({ histogram }) => histogram))
  }

  private recentSlices(uptimeMs: number): typeof this.slices {
    return this.slices.filter(({ fromMs }) => uptimeMs - fromMs < LATENESS_WINDOW_MS)
  }
}
