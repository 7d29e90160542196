import type { ClaimedExecution } from '../../claiming/claimed-execution'
import { systemClock } from '../../support/clock'
import { type FromEngine, pack } from '../messages'

const CHECK_INTERVAL_MS = 250
/** A thread that has not answered for this long is given no more jobs. */
const BLOCKED_MS = 1000
/** If it has started no handler for this long either, the jobs that it has not started go back to their shards. */
const TAKE_BACK_MS = 10_000

export interface HandlerThreadHooks {
  post(message: FromEngine): void
  isIdle(): boolean
  /** `isBlocked` has changed. */
  onChange(): void
  /** The thread will never start the executions that this holds for. */
  onTakenBack(wasTakenBack: (sequence: number) => boolean): void
}

/**
 * The user's thread, as the engine thread sees it. A handler can keep that thread for ever, and then no message gets
 * an answer. So the two share a counter: the sequence number of the next execution to start. The user's thread moves it
 * by one before each handler, and this one moves it past all executions to take them back. Both moves are atomic.
 */
export class HandlerThread {
  isBlocked = false
  private nextSequence = 0
  private pingedAtMs: number | null = null
  private progress = { sequence: 0, atMs: 0 }
  private timer: NodeJS.Timeout | null = null

  constructor(
    private readonly startCounter: Int32Array,
    private readonly hooks: HandlerThreadHooks,
  ) {}

  /** Returns the first execution's sequence number. The others follow it. */
  run(executions: readonly ClaimedExecution[]): number {
    const firstSequence = this.nextSequence
    this.nextSequence = (firstSequence + executions.length) | 0
    this.hooks.post({ kind: 'run', executions: pack(executions), firstSequence })
    this.timer ??= setInterval(() => this.check(), CHECK_INTERVAL_MS)
    return firstSequence
  }

  hasStarted(sequence: number): boolean {
    return isBefore(sequence, Atomics.load(this.startCounter, 0))
  }

  /** Takes back every execution that has not been started. */
  takeBack(): void {
    const firstUnstarted = Atomics.exchange(this.startCounter, 0, this.nextSequence)
    this.hooks.onTakenBack((sequence) => !isBefore(sequence, firstUnstarted))
  }

  onPong(): void {
    this.pingedAtMs = null
    this.setBlocked(false)
  }

  private check(): void {
    const uptimeMs = systemClock.uptimeMs()
    const sequence = Atomics.load(this.startCounter, 0)
    if (this.pingedAtMs === null || sequence !== this.progress.sequence) this.progress = { sequence, atMs: uptimeMs }
    if (this.pingedAtMs !== null) {
      this.setBlocked(uptimeMs - this.pingedAtMs >= BLOCKED_MS)
      if (sequence !== this.nextSequence && uptimeMs - this.progress.atMs >= TAKE_BACK_MS) this.takeBack()
    } else if (this.hooks.isIdle()) {
      clearInterval(this.timer!)
      this.timer = null
    } else {
      this.pingedAtMs = uptimeMs
      this.hooks.post({ kind: 'ping' })
    }
  }

  private setBlocked(isBlocked: boolean): void {
    if (isBlocked === this.isBlocked) return
    this.isBlocked = isBlocked
    this.hooks.onChange()
  }
}

/** Sequence numbers wrap around at 32 bits. */
function isBefore(left: number, right: number): boolean {
  return ((left - right) | 0) < 0
}
