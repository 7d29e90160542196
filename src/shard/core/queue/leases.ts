import type { Report } from '../../../model/events'
import { type Timer, TimeWheel } from '../../../support/time-wheel'
import { type LeasePageChanges, LeasePages, type PagedLease } from './lease-pages'
import type { DispatchedRun } from './queued-runs'
import type { Instant, LeasePage } from './rows'

/** A worker times its attempts out itself, and says so. This leaves it the time to. */
const TIMEOUT_GRACE_MS = 3000
const LEASE_MIN_MS = 1000
/** A worker that names no lease will send no heartbeats, so only the timeout watches it. */
const ENDLESS_MS = 2 ** 48

/** Deadlines here are uptimes, so that a jump of the wall clock ends no lease. */
export interface Lease extends PagedLease {
  timeoutAtMs: number
  timer: Timer<number>
}

export interface LeaseChanges {
  pages: LeasePageChanges
  /** By the attempt's sequence number. Null deletes. */
  logs: Map<number, string | null>
}

/** The attempts that are running, by the sequence number of their rows. A job's head need not know of them. */
export class Leases {
  private readonly wheel: TimeWheel<number>
  private readonly leases = new Map<number, Lease>()
  private readonly lapsed = new Set<number>()
  private readonly pages: LeasePages
  /** Logs can be long, so they are stored apart and not kept in memory beyond the step. */
  private newLogs: LeaseChanges['logs'] = new Map()
  /** A worker's leases share one copy of its name. Each report's own copy would keep the whole report in memory. */
  private lastOwner: string | null = null

  /**
   * Stored leases start afresh, since their workers could not be heard while the shard had no owner. Those in
   * `unbroken` were watched until a moment ago, and keep their deadlines.
   */
  constructor(stored: readonly LeasePage[], nextSequence: () => number, { now, uptimeMs }: Instant, unbroken?: Leases) {
    this.wheel = new TimeWheel(unbroken?.wheel.now ?? uptimeMs)
    this.pages = new LeasePages(nextSequence)
    for (const { id, leases: rows } of stored) {
      const leases = rows.map((row): Lease => {
        const known = unbroken?.get(row.sequence)
        const timeoutAtMs = known?.timeoutAtMs ?? uptimeMs + Math.max(row.timeoutAt - now, 0) + TIMEOUT_GRACE_MS
        const timer = this.wheel.add(known?.timer.at ?? Math.min(uptimeMs + row.leaseMs, timeoutAtMs), row.sequence)
        return { ...row, page: null, run: null, timeoutAtMs, timer }
      })
      this.pages.restore(id, leases)
      for (const lease of leases) {
        const olderCopy = this.leases.get(lease.sequence)
        if (olderCopy) this.forget(olderCopy)
        this.leases.set(lease.sequence, lease)
      }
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

  /** The logs that an attempt has sent in this step. */
  newLogsOf(sequence: number): string | null {
    return this.newLogs.get(sequence) ?? null
  }

  /** Applies a start or a heartbeat. One that has nothing new to say changes no row. */
  hear(run: DispatchedRun, report: Report, instant: Instant): Lease {
    let lease = this.leases.get(run.sequence)
    if (lease) this.renew(lease, instant.uptimeMs)
    else lease = this.grant(run, report, instant)
    lease.run = run
    if (report.checkpoint !== undefined) this.restartTimeout(lease, run.timeoutMs, instant)
    const { progress = lease.progress, logs } = report
    if (logs !== undefined) this.newLogs.set(run.sequence, logs)
    const hasLogs = lease.hasLogs || logs !== undefined
    if (progress !== lease.progress || hasLogs !== lease.hasLogs) {
      Object.assign(lease, { progress, hasLogs })
      this.pages.store(lease)
    }
    return lease
  }

  /** After an outage, in which no heartbeat or result could get through. */
  renewAll(uptimeMs: number): void {
    for (const lease of this.leases.values()) {
      lease.timeoutAtMs = Math.max(lease.timeoutAtMs, uptimeMs + TIMEOUT_GRACE_MS)
      this.renew(lease, uptimeMs)
    }
  }

  end(sequence: number): void {
    const lease = this.leases.get(sequence)
    if (!lease) return
    this.forget(lease)
    if (lease.hasLogs) this.newLogs.set(sequence, null)
  }

  /** Every report made before `heardUpToMs` has been applied, so deadlines up to then have really been missed. */
  advance(heardUpToMs: number): void {
    this.wheel.advance(heardUpToMs, (sequence) => this.lapsed.add(sequence))
  }

  lapseAll(): void {
    for (const sequence of this.leases.keys()) this.lapsed.add(sequence)
  }

  /** They stay lapsed until they are ended or renewed. */
  *lapsedLeases(countMax: number): Generator<Lease> {
    let count = 0
    for (const sequence of this.lapsed) {
      if (++count > countMax) return
      yield this.leases.get(sequence)!
    }
  }

  /** A removed job's id must not stay in a page for as long as another job's attempt runs. */
  erase(jobIds: ReadonlySet<string>): void {
    if (jobIds.size > 0) for (const { sequence } of this.pages.erase(jobIds)) this.end(sequence)
  }

  drainChanges(): LeaseChanges {
    const logs = this.newLogs
    this.newLogs = new Map()
    return { pages: this.pages.drainChanges(), logs }
  }

  private grant(run: DispatchedRun, report: Report, { now, uptimeMs }: Instant): Lease {
    const { sequence, jobId, timeoutMs } = run
    const leaseMs = Math.max(report.lease_ms ?? ENDLESS_MS, LEASE_MIN_MS)
    const timeoutAtMs = uptimeMs + timeoutMs + TIMEOUT_GRACE_MS
    if (report.owner !== this.lastOwner) this.lastOwner = report.owner ?? null
    const lease: Lease = {
      sequence,
      jobId,
      leaseMs,
      timeoutAt: now + timeoutMs,
      startedAt: report.started_at ?? report.at ?? now,
      owner: this.lastOwner,
      progress: null,
      hasLogs: false,
      page: null,
      run,
      timeoutAtMs,
      timer: this.wheel.add(Math.min(uptimeMs + leaseMs, timeoutAtMs), sequence),
    }
    this.leases.set(sequence, lease)
    this.pages.store(lease)
    return lease
  }

  private restartTimeout(lease: Lease, timeoutMs: number, { now, uptimeMs }: Instant): void {
    lease.timeoutAt = now + timeoutMs
    lease.timeoutAtMs = uptimeMs + timeoutMs + TIMEOUT_GRACE_MS
    this.renew(lease, uptimeMs)
    this.pages.store(lease)
  }

  private renew(lease: Lease, uptimeMs: number): void {
    this.wheel.cancel(lease.timer)
    this.lapsed.delete(lease.sequence)
    lease.timer = this.wheel.add(Math.min(uptimeMs + lease.leaseMs, lease.timeoutAtMs), lease.sequence)
  }

  private forget(lease: Lease): void {
    this.wheel.cancel(lease.timer)
    this.leases.delete(lease.sequence)
    this.lapsed.delete(lease.sequence)
    this.pages.drop(lease)
  }
}
