/** Rounds begin this many times their own cost apart, so commits keep a server and its brokers busy for that share. */
const INTERVAL_PER_COST = 4
/** While paced runs wait for the reports about earlier ones, each wait for a round lowers their throughput. */
const URGENT_INTERVAL_PER_COST = 1
const INTERVAL_MAX_MS = 70
/** Shards whose jobs are due at the same instant notice it a moment apart. */
const JOIN_MS = 4
/** The weight of the latest round in the average cost. */
const SMOOTHING = 0.25

/**
 * Spaces out the commits of all of a server's shards. A transaction costs about the same however little it holds, so
 * committing each job as it comes due would fill the machine at a thousand jobs a second.
 *
 * Shards commit together in rounds, so what they dispatch also reaches a worker together. The more a round has lately
 * cost, the longer the next one is put off. On a quiet server the last round is long past, and a lone job goes at once.
 * Times are uptimes.
 */
export class CommitRounds {
  /** Of the latest round, which may be still to come. */
  private roundAtMs = -Infinity
  private measured = { roundAtMs: -Infinity, costMs: 0 }
  private averageCostMs = 0

  /** When a shard that has work now may step. `lastRoundAtMs` is the round in which that shard last stepped. */
  nextRound(uptimeMs: number, lastRoundAtMs: number, isUrgent = false): number {
    if (this.roundAtMs > lastRoundAtMs && uptimeMs <= this.roundAtMs + JOIN_MS) return this.roundAtMs
    const intervalPerCost = isUrgent ? URGENT_INTERVAL_PER_COST : INTERVAL_PER_COST
    const intervalMs = Math.min(Math.ceil(this.averageCostMs * intervalPerCost), INTERVAL_MAX_MS)
    this.roundAtMs = Math.max(this.roundAtMs + intervalMs, uptimeMs)
    return this.roundAtMs
  }

  /** A round's cost is the time until its last commit is done. */
  noteCommit(roundAtMs: number, uptimeMs: number): void {
    if (roundAtMs > this.measured.roundAtMs) {
      this.averageCostMs += SMOOTHING * (Math.min(this.measured.costMs, INTERVAL_MAX_MS) - this.averageCostMs)
      this.measured = { roundAtMs, costMs: 0 }
    }
    this.measured.costMs = Math.max(this.measured.costMs, uptimeMs - roundAtMs)
  }
}
