import { HOUR_MS } from '../../../../model/time/duration'

/** The topic holds about what workers take in this time. */
const QUEUE_MS = 250
/** Executions count this many times if workers have promptly taken all that there were, since they could take more. */
const HUNGRY_WEIGHT = 4
/** After this much silence one more execution is sent. A worker that reports no starts is silent while it works. */
const FIRST_PROBE_MS = { withStarts: 5000, otherwise: 1000 }
/** Past its timeout, an attempt's result has this long to arrive. */
const RESULT_GRACE_MS = 5000
const SILENCE_COUNTED_MAX_MS = HOUR_MS

interface Sent {
  atMs: number
  /** The window's size was 1, so the time until this execution's first report includes little waiting on the topic. */
  wasAlone: boolean
}

/**
 * How many of a paced type's executions one shard may have waiting on the topic. Nothing can overtake there, so there
 * should be just enough to keep workers busy. Times are uptimes.
 *
 * Workers read a partition in order, so a report about one execution shows that all earlier ones have been taken. The
 * window is one more than workers have lately taken in a quarter of a second. While they keep up, it grows fourfold
 * with each round trip. When they are full, it shrinks to the rate at which their slots come free.
 *
 * A worker that sends only results is heard of when its handler has ended. For such a worker the quarter of a second
 * is extended by the time that an attempt takes, or its running attempts would use the window up.
 */
export class Window {
  /** By sequence number, in the order of dispatch: the executions that no report shows to have been taken. */
  private readonly untaken = new Map<number, Sent>()
  /** The executions taken lately, each counting less the longer ago it was. */
  private taken = { count: 0, atMs: 0 }
  private takenSinceSent = 0
  /** How long attempts run before they are first reported on. */
  private reportDelayMs = 0
  private hasHeardStart = false
  private probeCount = 0
  private silentSinceMs: number | null = null
  /** When one more execution may be sent although the window is full, in case those before it were lost. */
  probeAtMs = 0
  /** Whether workers have promptly taken all that there was, or have not been sent anything yet. */
  isHungry = true

  size(uptimeMs: number): number {
    return 1 + Math.floor(this.takenCount(uptimeMs))
  }

  room(uptimeMs: number): number {
    return Math.max(this.size(uptimeMs) - this.untaken.size, uptimeMs >= this.probeAtMs ? 1 : 0)
  }

  /**
   * How long an execution may go without any report before it is sent again. With no worker running, every copy would
   * stay on the topic. So the wait is at least as long as the silence so far, which doubles it each time.
   */
  patienceMs(timeoutMs: number, uptimeMs: number): number {
    const silentMs = uptimeMs - (this.silentSinceMs ?? uptimeMs)
    return Math.max(timeoutMs + RESULT_GRACE_MS, Math.min(silentMs, SILENCE_COUNTED_MAX_MS))
  }

  noteSent(sequence: number, uptimeMs: number): void {
    const size = this.size(uptimeMs)
    if (this.untaken.size >= size) this.probeCount++
    this.untaken.set(sequence, { atMs: uptimeMs, wasAlone: size === 1 })
    this.takenSinceSent = 0
    this.silentSinceMs ??= uptimeMs
    this.putOffProbe(uptimeMs)
  }

  /** For an execution that an earlier owner of the shard sent. */
  restore(sequence: number, uptimeMs: number): void {
    this.untaken.set(sequence, { atMs: uptimeMs, wasAlone: false })
    this.putOffProbe(uptimeMs)
  }

  /** The first report about an execution. Its attempt had run for at most `ranMsMax` by then. */
  noteHeard(sequence: number, isStart: boolean, ranMsMax: number, uptimeMs: number): void {
    this.hasHeardStart ||= isStart
    this.probeCount = 0
    this.silentSinceMs = null
    this.putOffProbe(uptimeMs)
    const sent = this.untaken.get(sequence)
    if (!sent) return

    this.taken = { count: this.takenCount(uptimeMs), atMs: uptimeMs }
    for (const earlier of this.untaken.keys()) {
      this.untaken.delete(earlier)
      this.taken.count++
      this.takenSinceSent++
      if (earlier === sequence) break
    }
    const wasPrompt = uptimeMs - sent.atMs < QUEUE_MS + this.reportDelayMs
    this.isHungry = wasPrompt && this.untaken.size === 0
    if (this.isHungry) this.taken.count += (HUNGRY_WEIGHT - 1) * this.takenSinceSent
    // Time spent on the topic must not count, or a long queue would make the window grow, and so the queue longer.
    const delayMs = Math.min(uptimeMs - sent.atMs, ranMsMax)
    this.reportDelayMs = sent.wasAlone ? delayMs : Math.min(this.reportDelayMs, delayMs)
  }

  forget(sequence: number): void {
    this.untaken.delete(sequence)
  }

  private takenCount(uptimeMs: number): number {
    return this.taken.count * Math.exp((this.taken.atMs - uptimeMs) / (QUEUE_MS + this.reportDelayMs))
  }

  private putOffProbe(uptimeMs: number): void {
    this.probeAtMs = uptimeMs + FIRST_PROBE_MS[this.hasHeardStart ? 'withStarts' : 'otherwise'] * 2 ** this.probeCount
  }
}
