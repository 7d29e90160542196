import type { Priority } from '../../../../model/key-settings'

// Whose run goes next: first a priority is chosen, and then one of the keys in that priority's line.

/** What one start costs each priority, which gives the ratio 16:4:1. */
export const COSTS: Record<Priority, number> = { high: 1, normal: 4, low: 16 }

/** Start-time fair queueing. A priority that had no runs for a while has saved nothing up, and owes nothing. */
export class PriorityShares {
  private readonly paidUntil: Record<Priority, number> = { high: 0, normal: 0, low: 0 }
  private clock = 0;

  /** Merges the lines, which must be given highest first. Only the items that are consumed are charged. */
  *merge<Item>(lines: Map<Priority, Iterator<Item>>): Generator<Item> {
    const startOf = (priority: Priority): number => Math.max(this.paidUntil[priority], this.clock)
    while (lines.size > 0) {
      let next: Priority | undefined
      for (const priority of lines.keys()) if (!next || startOf(priority) < startOf(next)) next = priority
      const result = lines.get(next!)!.next()
      if (result.done) {
        lines.delete(next!)
        continue
      }
      this.clock = startOf(next!)
      this.paidUntil[next!] = this.clock + COSTS[next!]
      yield result.value
    }
  }
}

/**
 * Takes items from the candidates that have the least work out, and among those in the order of the line. `take` must
 * raise the candidate's work, or return null if it has nothing more to give.
 */
export function* leastWorkFirst<Candidate, Item>(
  candidates: readonly Candidate[],
  workOf: (candidate: Candidate) => number,
  take: (candidate: Candidate) => Item | null,
): Generator<Item> {
  for (let rest = candidates; rest.length > 0;) {
    const least = rest.reduce((work, candidate) => Math.min(work, workOf(candidate)), Infinity)
    const mayHaveMore: Candidate[] = []
    for (const candidate of rest) {
      for (let item; workOf(candidate) <= least && (item = take(candidate));) yield item
      if (workOf(candidate) > least) mayHaveMore.push(candidate)
    }
    rest = mayHaveMore
  }
}
