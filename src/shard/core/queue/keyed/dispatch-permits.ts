import type { Priority } from '../../../../model/key-settings'
import { COSTS } from './fair-order'

/** Permits that piled up could be spent all at once, faster than the rate allows. */
const VALID_MS = 500
/** The attempts of a shard that has left still count for this long, by when its new owner has announced them. */
const IN_FLIGHT_VALID_MS = 5000

/** A shard that has executions to send, and room for them in a window. */
export interface Applicant {
  shard: number
  room: number
  priorities: readonly Priority[]
}

/**
 * One type's permits on one server, while the servers keep the type's limits for workers that do not. The server gets
 * permits as a worker would, and a shard spends one on each execution. It is only data, as the windows are.
 */
export class DispatchPermits {
  /** Called when the server may want more permits, or holds fewer. */
  onChange = (): void => undefined
  private readonly unspent = new Map<number, { count: number; untilMs: number }>()
  private readonly inFlight = new Map<number, { count: number; untilMs: number }>()
  /** By shard: grows with each permit that goes to another shard, the faster the more urgent its runs are. */
  private readonly credits = new Map<number, number>()

  countOf(shard: number, uptimeMs: number): number {
    const permits = this.unspent.get(shard)
    return permits && uptimeMs < permits.untilMs ? permits.count : 0
  }

  /** What counts against the type's concurrency. */
  heldCount(uptimeMs: number): number {
    const parts = [...this.unspent.values(), ...this.inFlight.values()]
    return parts.reduce((sum, { count, untilMs }) => sum + (uptimeMs < untilMs ? count : 0), 0)
  }

  wantedCount(applicants: readonly Applicant[], uptimeMs: number): number {
    return applicants.reduce((sum, { shard, room }) => sum + Math.max(room - this.countOf(shard, uptimeMs), 0), 0)
  }

  grant(count: number, applicants: readonly Applicant[], uptimeMs: number): void {
    const { credits } = this
    for (let left = count; left > 0; left--) {
      const wanting = applicants.filter(({ shard, room }) => room > this.countOf(shard, uptimeMs))
      if (wanting.length === 0) return
      for (const { shard, priorities } of wanting) {
        credits.set(shard, (credits.get(shard) ?? 0) + 1 / Math.min(...priorities.map((priority) => COSTS[priority])))
      }
      const { shard } = wanting.reduce((best, other) =>
        credits.get(other.shard)! > credits.get(best.shard)! ? other : best,
      )
      credits.delete(shard)
      this.unspent.set(shard, { count: this.countOf(shard, uptimeMs) + 1, untilMs: uptimeMs + VALID_MS })
    }
  }

  spend(shard: number, uptimeMs: number): void {
    if (this.countOf(shard, uptimeMs) === 0) return
    this.unspent.get(shard)!.count--
    this.inFlight.set(shard, {
      count: (this.inFlight.get(shard)?.count ?? 0) + 1,
      untilMs: uptimeMs + IN_FLIGHT_VALID_MS,
    })
  }

  /** A shard that has nothing to send gives its permits back. */
  announce(shard: number, inFlightCount: number, hasRuns: boolean, uptimeMs: number): void {
    const hasChanged = inFlightCount !== this.inFlight.get(shard)?.count
    this.inFlight.set(shard, { count: inFlightCount, untilMs: uptimeMs + IN_FLIGHT_VALID_MS })
    if ((!hasRuns && this.unspent.delete(shard)) || hasChanged) this.onChange()
  }
}
