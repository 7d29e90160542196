/** The time between rounds, as a multiple of what a round takes. At 4, commits take about a quarter of the time. */
const INTERVAL_PER_COST = 4
/** While paced runs wait for the reports about earlier ones, each wait for a round lowers their throughput. */
const URGENT_INTERVAL_PER_COST = 1
const INTERVAL_MAX_MS = 70
/** A shard may join a round this late, since shards whose jobs are due together notice that a moment apart. */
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
  /** When the latest round begins, which may be in the future. */
  private roundAtMs = -Infinity
  private measuredRound = { roundAtMs: -Infinity, costMs: 0 }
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
    if (roundAtMs > this.measuredRound.roundAtMs) {
      this.averageCostMs += SMOOTHING * (Math.min(this.measuredRound.costMs, INTERVAL_MAX_MS) - this.averageCostMs)
      this.measuredRound = { roundAtMs, costMs: 0 }
    }
    this.measuredRound.costMs = Math.max(this.measuredRound.costMs, uptimeMs - roundAtMs)
  }
}
