import { stableFraction } from '../../support/stable-hash'

/** Bounds a tally's memory, and the time that mining it takes. */
const ENTRIES_MAX = 2000
/** An entry with this rank is never dropped. */
export const TOP_RANK = 32

export interface TallyEntry {
  type: string
  /** A shape or a pattern. */
  text: string
  /** How many runs have each rank. */
  counts: Record<number, number>
  firstFailedAt: number
  lastFailedAt: number
}

export interface TallyParts {
  floor: number
  entries: TallyEntry[]
}

/** 0 for half of all keys, 1 for a quarter, and so on. */
export function rankOf(key: string): number {
  return Math.min(Math.clz32(stableFraction(key) * 2 ** 32), TOP_RANK - 1)
}

/**
 * Counts runs by type and text. When there are too many texts, it raises its floor, and keeps only the runs whose ranks
 * reach that. So what it holds in the end depends neither on the order of the runs nor on how tallies were merged.
 */
export class Tally {
  /** While it is 0, every run has been counted. */
  floor = 0
  private readonly entries = new Map<string, TallyEntry>()

  count(type: string, text: string, rank: number, failedAt: number): void {
    this.add({ type, text, counts: { [rank]: 1 }, firstFailedAt: failedAt, lastFailedAt: failedAt })
  }

  merge({ floor, entries }: TallyParts): void {
    this.raiseFloor(floor)
    for (const entry of entries) this.add(entry)
  }

  parts(): TallyParts {
    return { floor: this.floor, entries: [...this.entries.values()] }
  }

  countOf({ counts }: TallyEntry): number {
    return Object.entries(counts).reduce((sum, [rank, count]) => (Number(rank) >= this.floor ? sum + count : sum), 0)
  }

  private add(more: TallyEntry): void {
    if (this.countOf(more) === 0) return
    const key = `${more.type} ${more.text}`
    const entry = this.entries.get(key) ?? { ...more, counts: {} }
    for (const [rank, count] of Object.entries(more.counts)) entry.counts[+rank] = (entry.counts[+rank] ?? 0) + count
    entry.firstFailedAt = Math.min(entry.firstFailedAt, more.firstFailedAt)
    entry.lastFailedAt = Math.max(entry.lastFailedAt, more.lastFailedAt)
    this.entries.set(key, entry)
    while (this.entries.size > ENTRIES_MAX && this.floor < TOP_RANK) this.raiseFloor(this.floor + 1)
  }

  private raiseFloor(floor: number): void {
    if (floor <= this.floor) return
    this.floor = floor
    for (const [key, entry] of this.entries) if (this.countOf(entry) === 0) this.entries.delete(key)
  }
}
