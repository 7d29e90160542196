import type { Checkpoint } from '../core/persist/checkpoint'
import type { Leases } from '../core/queue/leases'
import type { Environment } from './environment'
import { sourcesForwardedFrom } from './forwarded-records'
import { waitForForwardedReports } from './other-shards'

const PROBE_INTERVAL_MS = 1000
/** Kafka, or this server, was unavailable for long enough that workers' heartbeats may have been held up. */
const OUTAGE_MS = 3500

/**
 * Lets a lease lapse only when no heartbeat for it can still be unread. It asks where the status partition ends. Once the
 * shard has applied that much, it has every report from before the question. So a server that lags never times out a healthy worker.
 */
export class LeaseWatch {
  /** Once reports are applied up to `end`, leases may lapse up to `askedAtMs`. `end` is Infinity while other shards forward. */
  private barrier: { askedAtMs: number; end: number } | null = null
  private isProbing = false
  private probedAtMs: number
  private answeredAtMs: number
  private hasHadOutage = false

  constructor(
    private readonly environment: Environment,
    private readonly leases: Leases,
    private readonly checkpoint: Checkpoint,
    private readonly signal: AbortSignal,
    private readonly onAnswer: () => void,
  ) {
    this.probedAtMs = this.answeredAtMs = environment.clock.uptimeMs()
  }

  /** Call it between steps, at least once a second, with how far the status partition has been applied. */
  poll(position: number): void {
    const uptimeMs = this.environment.clock.uptimeMs()
    if (this.leases.count === 0) this.answeredAtMs = this.probedAtMs = uptimeMs
    if (this.hasHadOutage) this.leases.renewAll(uptimeMs)
    this.hasHadOutage = false
    if (this.barrier && position >= this.barrier.end) {
      this.leases.advance(this.barrier.askedAtMs)
      this.barrier = null
    }
    if (!this.isProbing && uptimeMs - this.probedAtMs >= PROBE_INTERVAL_MS) void this.probe(uptimeMs)
  }

  private async probe(askedAtMs: number): Promise<void> {
    const { clock } = this.environment
    this.isProbing = true
    this.probedAtMs = askedAtMs
    const end = await this.statusEnd()
    this.isProbing = false
    if (end === null) return
    this.hasHadOutage ||= clock.uptimeMs() - this.answeredAtMs > OUTAGE_MS
    this.answeredAtMs = clock.uptimeMs()
    if (!this.barrier) void this.setBarrier(askedAtMs, end)
    this.onAnswer()
  }

  /** If a lease may lapse, this first waits for other shards to forward any heartbeats that landed on their partitions. */
  private async setBarrier(askedAtMs: number, end: number): Promise<void> {
    const sources = this.leases.mayLapseBy(askedAtMs) ? sourcesForwardedFrom(this.checkpoint) : []
    this.barrier = { askedAtMs, end: sources.length === 0 ? end : Infinity }
    if (sources.length === 0) return
    await waitForForwardedReports(this.environment, sources, this.signal)
    const laterEnd = await this.statusEnd()
    this.barrier = laterEnd === null ? null : { askedAtMs, end: laterEnd }
    this.onAnswer()
  }

  private statusEnd(): Promise<number | null> {
    const { log, names, shard } = this.environment
    return log.end({ topic: names.status, partition: shard }).catch(() => null)
  }
}
