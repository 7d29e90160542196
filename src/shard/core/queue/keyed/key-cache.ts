import type { PacedKey } from './paced-key'

/** A key takes about as much memory as this many rows of its queues. */
const ROWS_PER_KEY = 4

/** The keys that are in memory. The store has all of them too, so any can be dropped between two steps. */
export class KeyCache {
  /** By type and then by name, the least recently used first. */
  private readonly byType = new Map<string, Map<string, PacedKey>>()

  constructor(private readonly rowsMax: () => number) {}

  get(type: string, name: string): PacedKey | undefined {
    return this.byType.get(type)?.get(name)
  }

  /** Adds the key, or notes that it has been used. */
  put(key: PacedKey): void {
    const keys = this.byType.get(key.type) ?? new Map<string, PacedKey>()
    keys.delete(key.name)
    this.byType.set(key.type, keys.set(key.name, key))
  }

  delete({ type, name }: PacedKey): void {
    const keys = this.byType.get(type)
    if (keys?.delete(name) && keys.size === 0) this.byType.delete(type)
  }

  /** Drops the least recently used keys of each type in turn, until the rest fit. */
  trim(): void {
    let rows = 0
    for (const keys of this.byType.values()) for (const key of keys.values()) rows += rowsOf(key)
    const oldestFirst = Array.from(this.byType.values(), (keys) => keys.values())
    for (const rowsMax = this.rowsMax(); rows > rowsMax;) {
      for (const keys of oldestFirst) {
        const key = keys.next().value
        if (!key) continue
        rows -= rowsOf(key)
        this.delete(key)
      }
    }
  }
}

function rowsOf({ queues }: PacedKey): number {
  let rows = ROWS_PER_KEY
  for (const { front } of queues.values()) rows += front.length
  return rows
}
