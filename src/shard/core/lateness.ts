import { addHistograms, addToHistogram, type Histogram, LATENESS_WINDOW_MS } from '../../model/stats'
import type { Entry } from './lane'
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
    // Rows come in order, and in a burst thousands share their time.
    for (let start = 0, end = 0; start < entries.length; start = end) {
      const { fireAt } = entries[start]!.position
      while (entries[end]?.position.fireAt === fireAt) end++
      addToHistogram(histogram, now - fireAt, end - start)
    }
  }

  recent(uptimeMs: number): Histogram {
    return addHistograms(this.recentSlices(uptimeMs).map(({ histogram }) => histogram))
  }

  private recentSlices(uptimeMs: number): typeof this.slices {
    return this.slices.filter(({ fromMs }) => uptimeMs - fromMs < LATENESS_WINDOW_MS)
  }
}
