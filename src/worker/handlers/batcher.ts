import { clearTimeout, setImmediate, setTimeout } from 'node:timers'
import { types } from 'node:util'
import { counted } from '../../support/plural'
import { JobAttempt, isSnooze } from './handler'
import { RunningAttempt } from './running-attempt'

interface Waiting {
  job: JobAttempt
  addedAtMs: number
  resolve: (result: unknown) => void
  reject: (error: unknown) => void
}

export interface BatcherOptions {
  size: number
  waitMs: number
  callsMax: number
  handle: (jobs: JobAttempt[]) => unknown
}

/** Gathers attempts into calls of a batch handler. To the rest of the worker, each is an attempt like any other. */
export class Batcher {
  private waiting: Waiting[] = []
  private callCount = 0
  private timer: NodeJS.Timeout | undefined
  private isPollPlanned = false

  constructor(private readonly options: BatcherOptions) {}

  readonly add = (job: JobAttempt): Promise<unknown> =>
    new Promise((resolve, reject) => {
      this.waiting.push({ job, addedAtMs: performance.now(), resolve, reject })
      // Attempts arrive in groups, and the rest of this one's group may still be in a middleware or a schema.
      if (!this.isPollPlanned) setImmediate(this.poll)
      this.isPollPlanned = true
    })

  /** From now on, no attempt waits for more to come. */
  stopWaiting(): void {
    this.options.waitMs = 0
    this.poll()
  }

  /** An attempt that has been cancelled or has timed out is not passed to the handler. Call it after any abort. */
  dropAborted(): void {
    if (!this.isPollPlanned && this.waiting.length > 0) setImmediate(this.poll)
    this.isPollPlanned ||= this.waiting.length > 0
  }

  private readonly poll = (): void => {
    const { size, waitMs, callsMax } = this.options
    this.isPollPlanned = false
    clearTimeout(this.timer)
    for (const { job, resolve } of this.waiting) if (RunningAttempt.abortCauseOf(job)) resolve(undefined)
    this.waiting = this.waiting.filter(({ job }) => !RunningAttempt.abortCauseOf(job))

    while (this.waiting.length > 0 && this.callCount < callsMax) {
      const restMs = this.waiting[0]!.addedAtMs + waitMs - performance.now()
      if (this.waiting.length < size && restMs > 0) {
        this.timer = setTimeout(this.poll, restMs)
        return
      }
      void this.call(this.waiting.splice(0, size))
    }
  }

  private async call(batch: Waiting[]): Promise<void> {
    this.callCount++
    try {
      const outcomes = outcomesOf(
        await new Promise((resolve) => resolve(this.options.handle(batch.map(({ job }) => job)))),
        batch.length,
      )
      for (const [index, { resolve, reject }] of batch.entries()) {
        const outcome = outcomes[index]
        if (types.isNativeError(outcome) || outcome instanceof Error) reject(outcome)
        else resolve(outcome)
      }
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
    this.callCount--
    this.poll()
  }
}

function outcomesOf(returned: unknown, count: number): unknown[] {
  if (!Array.isArray(returned)) return Array<unknown>(count).fill(isSnooze(returned) ? returned : undefined)
  if (returned.length === count) return returned
  throw new Error(`the batch handler got ${counted(count, 'job')}, and returned ${counted(returned.length, 'outcome')}`)
}
