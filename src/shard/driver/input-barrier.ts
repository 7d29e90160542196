import type { TopicPartition } from '../../kafka/log-records'
import type { InputProgress } from '../core/queue/input-waits'
import type { Instant } from '../core/queue/rows'
import type { Environment } from './environment'
import type { Intake } from './intake'
import { Lookahead } from './lookahead'
import type { InputTopic } from './sources'

const RETRY_MS = 250
/** A transaction is not kept open for longer while an assumption is checked. */
const CHECK_MAX_MS = 2000
const PROBES_KEPT_MAX = 100
/** The wall clock and the uptime are rounded apart, so they can seem to differ by this much. */
export const ROUNDING_MS = 2
const NEVER: Instant = { now: 0, uptimeMs: -Infinity }

/** Where the partition ended when it was asked. All that was committed before then lies before `end`. */
interface Probe {
  askedAt: Instant
  end: number
}

/**
 * Finds out up to what time a shard has applied its own partition of the jobs or the status topic.
 *
 * A parked fetch proves nothing: its answer may be stuck in the network, held back by a quota, or unread in the socket
 * of a process that was frozen. So when a timer is due, the barrier asks where the partition ends. That is one small
 * request, which all of a server's shards share. If the shard has not applied that much, the barrier reads ahead.
 *
 * A shard that is keeping up does not wait for the answer. Its step assumes that no unread command is about the jobs
 * whose timers it fires. The barrier checks that while the transaction is being opened, before any record is written.
 */
export class InputBarrier implements InputProgress {
  appliedUpTo = 0
  knownUpTo = 0
  hasUnapplied = true
  /** Whether the barrier is asking Kafka where the partition ends, or reading ahead. */
  isProbing = false
  private readonly source: TopicPartition
  private readonly lookahead: Lookahead
  /** Oldest first: those whose end has not been applied. */
  private probes: Probe[] = []
  private appliedAt = NEVER
  private knownAt = NEVER
  private retryAtMs = 0
  private hasWaitedForForwarding = false
  private assumption: { upTo: number; jobIds: string[] } | null = null

  constructor(
    private readonly environment: Environment,
    private readonly kind: InputTopic,
    private readonly intake: Intake,
    /** Nothing is asked before this resolves. */
    private readonly forwarded: Promise<void>,
    private readonly signal: AbortSignal,
    private readonly onProgress: () => void,
  ) {
    this.source = { topic: environment.names[kind], partition: environment.shard }
    this.lookahead = new Lookahead(environment, this.source, environment.ownedShardCount)
    void forwarded.then(() => (this.hasWaitedForForwarding = true))
  }

  /** Whether the next step will apply all that the partition is known to have. */
  get isKeepingUp(): boolean {
    return this.hasWaitedForForwarding && !this.isProbing && this.intake.isOneStepFromEnd(this.kind)
  }

  appliedFor(jobId: string): number {
    if (this.assumption) {
      this.assumption.jobIds.push(jobId)
      return this.assumption.upTo
    }
    return this.knownUpTo > this.appliedUpTo && !this.lookahead.mentions(jobId) ? this.knownUpTo : this.appliedUpTo
  }

  /** Call it when the clock or the intake has moved. */
  update(instant: Instant): void {
    const position = this.intake.appliedOffset(this.kind)
    const reached = this.probes.findLastIndex(({ end }) => end <= position)
    if (reached >= 0) this.appliedAt = this.probes.splice(0, reached + 1)[reached]!.askedAt
    // An older probe shows a later time if the clock was ahead then. Keeping it would stop the barrier from asking again.
    if (this.knownAt.uptimeMs <= this.appliedAt.uptimeMs) this.knownAt = this.appliedAt
    this.lookahead.advance(position)
    this.hasUnapplied = this.intake.isBehind(this.kind)
    this.appliedUpTo = wallTimeOf(this.appliedAt, instant)
    this.knownUpTo = Math.max(this.appliedUpTo, wallTimeOf(this.knownAt, instant), this.assumption?.upTo ?? 0)
  }

  /** Lets one step fire timers as if no command were unread. The step must end with `checkAssumption`. */
  assumeCaughtUp(instant: Instant): void {
    this.assumption = { upTo: instant.now, jobIds: [] }
    this.update(instant)
  }

  /** Resolves to whether the step's assumption held. Undefined if the step has not relied on it. */
  checkAssumption(wantedUpTo: number, instant: Instant): Promise<boolean> | undefined {
    if (!this.assumption) return undefined
    const { jobIds } = this.assumption
    this.assumption = null
    this.update(instant)
    if (jobIds.length === 0) {
      this.probeIfNeeded(wantedUpTo, instant)
      return undefined
    }
    return new Promise((resolve) => {
      const cancel = this.environment.clock.after(CHECK_MAX_MS, () => resolve(false))
      void this.runProbe(async () => this.readAheadTo(await this.probe())).then((hasReadAhead) => {
        cancel()
        resolve(hasReadAhead && !jobIds.some((jobId) => this.lookahead.mentions(jobId)))
      })
    })
  }

  /** How long until `probeIfNeeded` has something to do for that time. */
  idleMs(wantedUpTo: number, uptimeMs: number): number {
    return this.isProbing || wantedUpTo <= this.knownUpTo ? Infinity : Math.max(this.retryAtMs - uptimeMs, 0)
  }

  /** Starts a probe if timers up to that time need one, and returns whether it did. `onProgress` is called at its end. */
  probeIfNeeded(wantedUpTo: number, instant: Instant): boolean {
    if (this.idleMs(wantedUpTo, instant.uptimeMs) > 0) return false
    void this.runProbe(async () => {
      await this.forwarded
      const latest = this.probes.at(-1)
      if (latest && wallTimeOf(latest.askedAt, instant) >= wantedUpTo) return this.readAheadTo(latest)
      const probe = await this.probe()
      return this.intake.isOneStepFrom(this.kind, probe.end) || this.readAheadTo(probe)
    })
    return true
  }

  private async runProbe(action: () => Promise<boolean>): Promise<boolean> {
    this.isProbing = true
    // If Kafka is unavailable, the shard's readers and commits say so.
    const hasSucceeded = await action().catch(() => false)
    this.isProbing = false
    if (!hasSucceeded) this.retryAtMs = this.environment.clock.uptimeMs() + RETRY_MS
    this.onProgress()
    return hasSucceeded
  }

  private async probe(): Promise<Probe> {
    const { log, clock } = this.environment
    const askedAt = { now: clock.now(), uptimeMs: clock.uptimeMs() }
    const probe = { askedAt, end: await log.end(this.source) }
    if (this.probes.length >= PROBES_KEPT_MAX) this.probes.pop()
    this.probes.push(probe)
    return probe
  }

  private async readAheadTo(probe: Probe): Promise<boolean> {
    const hasReadAhead = await this.lookahead.readUpTo(probe.end, this.signal)
    if (hasReadAhead) this.knownAt = probe.askedAt
    return hasReadAhead
  }
}

/** The time of a past instant by the clock as it is now. If the clock has been put back since, that is earlier than it showed then. */
function wallTimeOf(then: Instant, { now, uptimeMs }: Instant): number {
  return Math.max(Math.min(then.now, now - (uptimeMs - then.uptimeMs) + ROUNDING_MS), 0)
}
