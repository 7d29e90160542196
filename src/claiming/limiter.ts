import { sleep, systemClock } from '../support/clock'
import { type Logger, OutageLog } from '../support/logger'
import { WakeSignal } from '../support/wake-signal'
import { BOOK_AHEAD_MS, type PermitRequest, REQUEST_VALID_MS, type Limits, PermitAllocator } from './permit-allocator'
import { type PermitLog, type PermitRecord, SEND_TIMEOUT_MS } from './permit-log'

const RENEW_INTERVAL_MS = 1000
/** Starts are booked this much of the rate at a time, and take place together. */
const BOOKING_MS = 50
/** Lets every worker say what it has running, before any starts more under a new limit. */
const SETTLE_MS = 500
/** Allows for a clock that differs from the broker's. */
const LOOK_BACK_MS = 4 * REQUEST_VALID_MS

/** The worker's side of one type. */
export interface Demand {
  /** Stays the same when the limits change. */
  worker: string
  runningCount(): number
  /** How many it could start now. */
  readyCount(): number
  start(count: number): void
}

/** Starts one type's attempts as its limits allow, across all workers. While Kafka is unavailable it starts none. */
export class Limiter {
  private readonly allocator: PermitAllocator
  private readonly wakeSignal = new WakeSignal()
  /** The type's records that have not been given to the allocator. */
  private readonly arrived: PermitRecord[] = []
  private readonly running: Promise<void>
  private readonly closing = new AbortController()
  private lastSent = { slots: 0, isWaiting: false, atMs: -Infinity }
  /** It asks for nothing before this. */
  private restsUntilMs: number
  private booked: { count: number; atMs: number } | null = null

  constructor(
    private readonly log: PermitLog,
    private readonly logger: Logger,
    private readonly type: string,
    private readonly limits: Limits,
    private readonly demand: Demand,
  ) {
    this.allocator = new PermitAllocator(limits)
    this.restsUntilMs = systemClock.uptimeMs() + (limits.concurrency === Infinity ? 0 : SETTLE_MS)
    this.running = this.run()
  }

  readonly wake = (): void => this.wakeSignal.notify()

  /** Says a last time what is still running, so that no other worker waits for slots that are free. */
  async close(): Promise<void> {
    this.closing.abort()
    this.wake()
    await this.running
    await this.send({ slots: this.demand.runningCount(), starts: 0, isWaiting: false }).catch(() => undefined)
  }

  private async run(): Promise<void> {
    const { signal } = this.closing
    const outage = new OutageLog(this.logger, `keeping the limits of the type ${this.type}`)
    let stopFollowing: (() => void) | undefined
    while (!signal.aborted) {
      try {
        stopFollowing ??= await this.follow()
        await this.requestOrWait()
        outage.clear()
      } catch (error) {
        outage.report(error)
        await sleep(RENEW_INTERVAL_MS, signal)
      }
    }
    stopFollowing?.()
  }

  private follow(): Promise<() => void> {
    return this.log.follow(this.type, Date.now() - LOOK_BACK_MS - this.limits.intervalMs, (record) => {
      this.arrived.push(record)
      this.wake()
    })
  }

  private async requestOrWait(): Promise<void> {
    const { demand, allocator, limits, lastSent, restsUntilMs } = this
    const uptimeMs = systemClock.uptimeMs()
    this.read()
    if (this.booked && this.booked.atMs <= uptimeMs) {
      demand.start(this.booked.count)
      this.booked = null
    }
    const held = demand.runningCount() + (this.booked?.count ?? 0)
    const wanted =
      this.booked || uptimeMs < restsUntilMs
        ? 0
        : Math.min(demand.readyCount(), Math.ceil(BOOKING_MS / limits.intervalMs))
    const starts = Math.min(wanted, allocator.roomFor(demand.worker, held))
    const isWaiting = starts < wanted
    const isStale = (held > 0 || isWaiting) && uptimeMs - lastSent.atMs >= RENEW_INTERVAL_MS
    const hasNews =
      limits.concurrency < Infinity && (held !== lastSent.slots || isWaiting !== lastSent.isWaiting || isStale)
    if (starts === 0 && !hasNews) {
      const wakeAtMs = Math.min(this.booked?.atMs ?? Infinity, uptimeMs < restsUntilMs ? restsUntilMs : Infinity)
      return this.wakeSignal.wait(Math.min(wakeAtMs - uptimeMs, RENEW_INTERVAL_MS))
    }

    const id = await this.send({ slots: held + starts, starts, isWaiting })
    this.lastSent = { slots: held + starts, isWaiting, atMs: uptimeMs }
    let grant = this.read(id)
    while (!grant && !this.closing.signal.aborted && systemClock.uptimeMs() - uptimeMs < SEND_TIMEOUT_MS) {
      await this.wakeSignal.wait(RENEW_INTERVAL_MS)
      grant = this.read(id)
    }
    if (!grant || starts === 0) return
    const atMs = systemClock.uptimeMs() + grant.delayMs
    if (grant.count > 0) this.booked = { count: grant.count, atMs }
    else this.restsUntilMs = atMs - BOOK_AHEAD_MS / 2
  }

  /** Resolves to the record's value, by which it is known again. */
  private async send(wantedNow: Pick<PermitRequest, 'slots' | 'starts' | 'isWaiting'>): Promise<string> {
    const request: PermitRequest = {
      ...wantedNow,
      worker: this.demand.worker,
      version: this.limits.version,
      bookedUntil: this.allocator.bookedUntil,
    }
    const value = JSON.stringify({ ...request, nonce: performance.now() })
    await this.log.send(this.type, value)
    return value
  }

  /** Applies all records that have arrived, and returns what our own request was granted if that was among it. */
  private read(own?: string): ReturnType<PermitAllocator['add']> | undefined {
    let grant
    for (const { value, timestamp } of this.arrived.splice(0)) {
      const request = readRequest(value)
      const granted = request && this.allocator.add(request, timestamp)
      if (granted && value === own) grant = granted
    }
    return grant
  }
}

function readRequest(json: string): PermitRequest | null {
  try {
    const request = JSON.parse(json) as PermitRequest
    return [request.slots, request.starts, request.bookedUntil].every(Number.isFinite) ? request : null
  } catch {
    return null
  }
}
