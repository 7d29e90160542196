/** An execution and its abort get their timestamps from different brokers, whose clocks may differ by this much. */
const CLOCK_SKEW_MAX_MS = 5000

interface Generation {
  tokens: Set<string>
  /** By shard: the timestamp of its latest abort among these. */
  latestAt: Map<number, number>
}

/** The latest aborts, up to twice `countMax`. It also knows from what time on it has all of a shard's aborts. */
export class AbortMemory {
  private recent = newGeneration()
  private older = newGeneration()
  /** By shard: aborts up to this time may have been missed or forgotten. */
  private readonly missedUpTo = new Map<number, number>()

  constructor(private readonly countMax: number) {}

  has(token: string): boolean {
    return this.recent.tokens.has(token) || this.older.tokens.has(token)
  }

  /** Whether an execution that the shard published at that time may have an abort that `has` does not know. */
  mayLack(shard: number, publishedAt: number): boolean {
    return publishedAt <= (this.missedUpTo.get(shard) ?? -Infinity) + CLOCK_SKEW_MAX_MS
  }

  add(shard: number, token: string, writtenAt: number): void {
    if (this.recent.tokens.size >= this.countMax) {
      for (const [otherShard, at] of this.older.latestAt) this.noteMissed(otherShard, at)
      this.older = this.recent
      this.recent = newGeneration()
    }
    const { tokens, latestAt } = this.recent
    tokens.add(token)
    latestAt.set(shard, Math.max(writtenAt, latestAt.get(shard) ?? 0))
  }

  noteMissed(shard: number, upTo: number): void {
    this.missedUpTo.set(shard, Math.max(upTo, this.missedUpTo.get(shard) ?? 0))
  }
}

function newGeneration(): Generation {
  return { tokens: new Set(), latestAt: new Map() }
}
