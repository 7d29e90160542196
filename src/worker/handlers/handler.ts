import { readType } from '../../model/field-readers'
import { invalidField } from '../../model/rejection'
import { parseDuration } from '../../model/time/duration'

/** Maps each job type to the type of its payload. */
export type JobTypes = Record<string, unknown>

/** One attempt at a job, as its handler sees it. */
export interface JobAttempt<Payload = unknown> {
  readonly jobId: string
  readonly type: string
  /** Parsed by `JSON.parse`, which rounds very large integers. */
  readonly payload: Payload
  /** The payload's JSON text, exactly as it was sent. */
  readonly rawPayload: string
  readonly scheduledTime: Date
  /** Counted from 1. */
  readonly attempt: number
  readonly maxAttempts: number
  /** The same on every attempt of a run. A handler can run twice, so use it as an idempotency key. */
  readonly runKey: string
  readonly headers: Readonly<Record<string, string>>
  /** Aborts on a timeout, a cancel, or the end of a drain. Whatever the handler does after that is ignored. */
  readonly signal: AbortSignal
  /** Publishes a number of the handler's choosing, at most once a second. */
  readonly progress: (value: number) => void
}

/** Returning succeeds, and what is returned is the result. Throwing fails the attempt. */
export type Handler<Payload = unknown> = (job: JobAttempt<Payload>) => unknown

/** A handler for each job type. */
export type Handlers<Jobs = JobTypes> = { [Type in keyof Jobs]?: Handler<Jobs[Type]> }

// Symbols rather than classes mark these, since handlers may load another copy of duewheel than the worker's.
const PERMANENT = Symbol.for('duewheel.permanent')
const SNOOZE_MS = Symbol.for('duewheel.snoozeMs')

/** Throw it from a handler to fail the run at once, with no more attempts. */
export class PermanentError extends Error {
  override readonly name: string = 'PermanentError'

  get [PERMANENT](): true {
    return true
  }
}

/** Fails the attempt, and takes the place of the backoff. */
export class DelayedRetry extends Error {
  constructor(
    message: string,
    readonly delayMs: number,
  ) {
    super(message)
  }
}

/** A result that is JSON already, and must not be rewritten. */
export class JsonText {
  constructor(readonly text: string) {}
}

/** What `snooze` returns. */
export interface Snooze {
  readonly [SNOOZE_MS]: number
}

/** Return it from a handler to run again after a duration such as `'5m'`. It spends no attempt. */
export function snooze(duration: string): Snooze {
  return { [SNOOZE_MS]: parseDuration(duration) }
}

export function isPermanent(error: unknown): boolean {
  return typeof error === 'object' && error !== null && PERMANENT in error
}

export function snoozeMsOf(result: unknown): number | undefined {
  return (result as Partial<Snooze> | null | undefined)?.[SNOOZE_MS]
}

export function readHandlers(handlers: unknown): Map<string, Handler> {
  const entries = typeof handlers === 'object' && handlers !== null ? Object.entries(handlers) : []
  if (entries.length === 0) {
    throw invalidField('handlers', 'must map at least one job type to a function, like { email: async (job) => {} }')
  }
  return new Map(
    entries.map(([type, handler]) => {
      if (typeof handler !== 'function') {
        throw invalidField('handlers', `the handler of ${JSON.stringify(type)} is not a function`)
      }
      return [readType(type), (handler as Handler).bind(handlers)]
    }),
  )
}
