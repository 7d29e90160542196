import { clearTimeout, setImmediate, setTimeout } from '../../support/real-timers'
import { ABANDON_AFTER_MS } from '../messages'
import { outcomesOf } from './batch-outcomes'
import type { JobAttempt } from './handler'
import { RunningAttempt } from './running-attempt'
import { currentStrayHandler, type StrayHandler, withStrayHandler } from './stray-errors'

interface Waiting {
  job: JobAttempt
  /** When a call should start even if it is not full, on the clock of `performance.now()`. */
  callByMs: number
  onStrayError: StrayHandler | undefined
  resolve: (result: unknown) => void
  reject: (error: unknown) => void
}

interface Call {
  batch: Waiting[]
  abandonTimer?: NodeJS.Timeout
}

export interface BatcherOptions {
  size: number
  waitMs: number
  callsMax: number
  handle: (jobs: JobAttempt[]) => unknown
  /** While this holds, a job that waits here may have been aborted already. */
  hasUnreadAborts?: () => boolean
  /** Asked just before a call. If it says no, it has aborted the job. */
  mayStart?: (job: JobAttempt) => boolean
}

/** Gathers attempts into calls of a batch handler. To the rest of the worker, each is an attempt like any other. */
export class Batcher {
  private waiting: Waiting[] = []
  private readonly calls = new Set<Call>()
  private timer: NodeJS.Timeout | undefined
  private isPollPlanned = false
  private isDraining = false

  constructor(private readonly options: BatcherOptions) {}

  readonly add = (job: JobAttempt): Promise<unknown> =>
    new Promise((resolve, reject) => {
      // The wait counts towards the job's timeout and its deadline, so it may take only half of either.
      const { timeoutMs, startBy } = RunningAttempt.detailsOf(job)
      const waitMs = Math.min(this.options.waitMs, timeoutMs / 2, (startBy - job.now().getTime()) / 2)
      const callByMs = waitMs > 0 ? performance.now() + waitMs : 0
      this.waiting.push({ job, callByMs, onStrayError: currentStrayHandler(), resolve, reject })
      this.planPoll()
    })

  /** From now on, no attempt waits for more to come. */
  stopWaiting(): void {
    this.isDraining = true
    this.poll()
  }

  /** Attempts arrive and are aborted in groups, so this lets the rest of a group come first. Call it after any abort. */
  planPoll(): void {
    if (!this.isPollPlanned) setImmediate(this.poll)
    this.isPollPlanned = true
  }

  private readonly poll = (): void => {
    const { size, callsMax, hasUnreadAborts, mayStart } = this.options
    this.isPollPlanned = false
    clearTimeout(this.timer)
    for (const { resolve } of this.waiting.filter(isAborted)) resolve(undefined)
    this.waiting = this.waiting.filter((waiting) => !isAborted(waiting))
    // A call that hangs must not keep its place for ever.
    for (const call of this.calls) {
      if (call.batch.every(isAborted)) call.abandonTimer ??= setTimeout(() => this.end(call), ABANDON_AFTER_MS).unref()
    }
    while (this.waiting.length > 0 && this.calls.size < callsMax) {
      if (this.waiting.length < size && !this.isDraining) {
        const restMs = Math.min(...this.waiting.map(({ callByMs }) => callByMs)) - performance.now()
        if (restMs > 0) {
          this.timer = setTimeout(this.poll, restMs)
          return
        }
      }
      if (hasUnreadAborts?.()) return this.planPoll()
      const batch: Waiting[] = []
      for (const waiting of this.waiting.splice(0, size)) {
        if (mayStart?.(waiting.job) ?? true) batch.push(waiting)
        else waiting.resolve(undefined)
      }
      if (batch.length > 0) void this.run({ batch })
    }
  }

  private async run(call: Call): Promise<void> {
    const { batch } = call
    this.calls.add(call)
    const failAll: StrayHandler = (error, kind) =>
      batch.map(({ onStrayError }) => onStrayError?.(error, kind)).includes(true)
    const handle = (): unknown => this.options.handle(batch.map(({ job }) => job))
    try {
      const outcomes = outcomesOf(
        await new Promise((resolve) => resolve(withStrayHandler(failAll, handle))),
        batch.length,
      )
      await Promise.all(batch.map(({ resolve, reject }, index) => outcomes[index]!.then(resolve, reject)))
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
    this.end(call)
  }

  private end(call: Call): void {
    clearTimeout(call.abandonTimer)
    this.calls.delete(call)
    this.poll()
  }
}

function isAborted({ job }: Waiting): boolean {
  return RunningAttempt.abortCauseOf(job) !== undefined
}
