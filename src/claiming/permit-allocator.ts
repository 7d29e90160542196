// A type's workers agree on its limits with no leader. Each writes its requests to one partition, and all read it in
// the same order. A request states absolute numbers, so a newcomer needs only the last few seconds of them.
import type { TypeConfig } from '../model/live-config'
import { readRate } from '../model/time/rate'

/** A request stands for this long, which is as long as a dead worker's attempts keep their leases. */
export const REQUEST_VALID_MS = 15_000
/** A worker that has not said for this long that it waits is not waited for. */
const WAITING_MS = 3000

/** No further, since a booking is lost with its worker. */
export const BOOK_AHEAD_MS = 1000

export interface PermitRequest {
  worker: string
  /** How many attempts it has running or wants to start. */
  slots: number
  /** How many of those are new. */
  starts: number
  /** It has more that it could start. */
  isWaiting: boolean
  /** Of the limits that it goes by. */
  version: number
  /** Until when the rate was spoken for, as far as it knew. */
  bookedUntil: number
}

export interface Limits {
  concurrency: number
  /** Between two starts. */
  intervalMs: number
  version: number
}

export function limitsOf({ rate, concurrency, limitsVersion: version }: TypeConfig): Limits {
  return {
    concurrency: concurrency ?? Infinity,
    intervalMs: rate === null ? 0 : readRate('rate', rate).intervalMs,
    version,
  }
}

interface LatestRequest extends PermitRequest {
  at: number
  /** Since it last got any starts. */
  waitingSince: number
}

/** What a type's requests add up to. Times are the broker's. */
export class PermitAllocator {
  bookedUntil = 0
  private readonly latestRequests = new Map<string, LatestRequest>()
  private now = 0

  constructor(private readonly limits: Limits) {}

  /** Applies a request. Returns how many of its starts fit, and how long after `at` they may take place. */
  add(request: PermitRequest, at: number): { count: number; delayMs: number } {
    const { concurrency, intervalMs, version } = this.limits
    this.now = Math.max(this.now, at)
    for (const [worker, standing] of this.latestRequests) {
      if (this.now - standing.at > REQUEST_VALID_MS) this.latestRequests.delete(worker)
    }
    const former = this.latestRequests.get(request.worker)
    const waitingSince = former?.isWaiting && request.starts === 0 ? former.waitingSince : this.now
    this.latestRequests.set(request.worker, { ...request, at, waitingSince })

    const excess = this.othersOf(request.worker).reduce((sum, { slots }) => sum + slots, request.slots - concurrency)
    if (request.version !== version) return { count: 0, delayMs: 0 }
    const startAt = Math.max(this.bookedUntil, request.bookedUntil, at)
    const count = startAt - at > BOOK_AHEAD_MS ? 0 : Math.max(request.starts - Math.max(excess, 0), 0)
    this.bookedUntil = startAt + count * intervalMs
    return { count, delayMs: startAt - at }
  }

  /** How many more slots a worker should ask for: none past an even share, nor any that longer waiters are owed. */
  roomFor(worker: string, held: number): number {
    const others = this.othersOf(worker)
    const waiters = others.filter(({ isWaiting, at }) => isWaiting && this.now - at <= WAITING_MS)
    const share = Math.ceil(this.limits.concurrency / (waiters.length + 1))
    const own = this.latestRequests.get(worker)
    const isAhead = ({ waitingSince }: LatestRequest): boolean => !own?.isWaiting || waitingSince < own.waitingSince
    const owed = waiters.filter(isAhead).reduce((sum, { slots }) => sum + Math.max(share - slots, 0), 0)
    const free = others.reduce((rest, { slots }) => rest - slots, this.limits.concurrency - held)
    return share === Infinity ? share : Math.max(Math.min(free - owed, share - held), 0)
  }

  private othersOf(worker: string): LatestRequest[] {
    return [...this.latestRequests.values()].filter((latest) => latest.worker !== worker)
  }
}
