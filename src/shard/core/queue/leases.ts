import { type Timer, TimeWheel } from '../../../support/time-wheel'
import type { Instant, LeaseRow } from './rows'

/** A worker times its attempts out itself, and says so. This leaves it the time to. */
const TIMEOUT_GRACE_MS = 3000

/** Deadlines here are uptimes, so that a jump of the wall clock ends no lease. */
export interface Lease {
  row: LeaseRow
  timeoutAtMs: number
  timer: Timer<number>
}

/** The attempts that are running, by the sequence number of their rows. */
export class Leases {
  private readonly wheel: TimeWheel<number>
  private readonly leases = new Map<number, Lease>()
  private readonly lapsed = new Set<number>()
  private changes = new Map<number, LeaseRow | null>()

  /**
   * Stored leases start afresh, since their workers could not be heard while the shard had no owner. Those in
   * `unbroken` were watched until a moment ago, and keep their deadlines.
   */
  constructor(rows: readonly LeaseRow[], { now, uptimeMs }: Instant, unbroken?: Leases) {
    this.wheel = new TimeWheel(unbroken?.wheel.now ?? uptimeMs)
    for (const row of rows) {
      const known = unbroken?.get(row.sequence)
      if (known) this.leases.set(row.sequence, { ...known, timer: this.wheel.add(known.timer.at, row.sequence) })
      else this.watch(row, Math.max(row.timeoutAt - now, 0), uptimeMs)
    }
  }

  get count(): number {
    return this.leases.size
  }

  get hasLapsed(): boolean {
    return this.lapsed.size > 0
  }

  mayLapseBy(uptimeMs: number): boolean {
    return this.wheel.nextWakeAt <= uptimeMs
  }

  get(sequence: number): Lease | undefined {
    return this.leases.get(sequence)
  }

  grant(row: LeaseRow, timeoutMs: number, uptimeMs: number): void {
    this.watch(row, timeoutMs, uptimeMs)
    this.changes.set(row.sequence, row)
  }

  renew(sequence: number, uptimeMs: number): void {
    const lease = this.leases.get(sequence)
    if (!lease) return
    this.wheel.cancel(lease.timer)
    this.lapsed.delete(sequence)
    lease.timer = this.wheel.add(Math.min(uptimeMs + lease.row.leaseMs, lease.timeoutAtMs), sequence)
  }

  /** After an outage, in which no heartbeat or result could get through. */
  renewAll(uptimeMs: number): void {
    for (const [sequence, lease] of this.leases) {
      lease.timeoutAtMs = Math.max(lease.timeoutAtMs, uptimeMs + TIMEOUT_GRACE_MS)
      this.renew(sequence, uptimeMs)
    }
  }

  end(sequence: number): void {
    const lease = this.leases.get(sequence)
    if (!lease) return
    this.wheel.cancel(lease.timer)
    this.leases.delete(sequence)
    this.lapsed.delete(sequence)
    // A lease that begins and ends in one step is never written.
    if (!this.changes.delete(sequence)) this.changes.set(sequence, null)
  }

  /** Every report made before `heardUpToMs` has been applied, so deadlines up to then have really been missed. */
  advance(heardUpToMs: number): void {
    this.wheel.advance(heardUpToMs, (sequence) => this.lapsed.add(sequence))
  }

  /** They stay lapsed until they are ended or renewed. */
  *lapsedRows(countMax: number): Generator<LeaseRow> {
    let count = 0
    for (const sequence of this.lapsed) {
      if (++count > countMax) return
      yield this.leases.get(sequence)!.row
    }
  }

  drainChanges(): Map<number, LeaseRow | null> {
    const { changes } = this
    this.changes = new Map()
    return changes
  }

  private watch(row: LeaseRow, timeoutMs: number, uptimeMs: number): void {
    const timeoutAtMs = uptimeMs + timeoutMs + TIMEOUT_GRACE_MS
    const timer = this.wheel.add(Math.min(uptimeMs + row.leaseMs, timeoutAtMs), row.sequence)
    this.leases.set(row.sequence, { row, timeoutAtMs, timer })
  }
}
