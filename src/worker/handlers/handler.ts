import type { NewCommand } from '../../client/job-input'
import { JobTypes } from '../../client/job-types'
import type { EndedChildren } from '../../model/dependencies'
import type { Report } from '../../model/events'
import { parseDuration } from '../../model/time/duration'

/** JSON of which nothing is known is `any`, as JSON.parse has it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type UntypedJson = any

/** One attempt at a job, as its handler sees it. */
export interface JobAttempt<Payload = unknown> {
  readonly jobId: string
  readonly type: string
  /** An integer beyond `Number.MAX_SAFE_INTEGER` is a BigInt, so that it keeps all its digits. */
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
  /**
   * For a job with `after`: what each of those jobs returned, by id. It has only the jobs that succeeded. Reading the
   * result of one that is in `resultsOmitted` throws a PermanentError.
   */
  readonly results: Readonly<Record<string, unknown>>
  /** The jobs whose results were dropped, or did not fit in the 256 KiB of `results`. `client.result` has the latter. */
  readonly resultsOmitted: readonly string[]
  /** Under `ifFailed: 'run'`: the jobs in `after` that failed or were cancelled. */
  readonly failedDependencies: readonly string[]
  /** For a job with `children`: how they ended. */
  readonly children: Readonly<EndedChildren> | null
  /** Aborts on a timeout, a cancel, or the end of a drain. Whatever the handler does after that is ignored. */
  readonly signal: AbortSignal
  /** Publishes a number of the handler's choosing, at most once a second. */
  readonly progress: (value: number) => void
  /** Adds a line to the attempt's log, formatted as by `console.log`. The history keeps the last 4,000 characters. */
  readonly log: (...parts: unknown[]) => void
  /** The present time. Under a TestScheduler, it is the time on that scheduler's clock. */
  readonly now: () => Date
  /**
   * Adds a command that is applied exactly once if this attempt's success ends the run, and otherwise never. Returns the
   * id of its job. Throws a Rejection if the command is invalid. The servers need `--allow-follow-ups` for this job's type.
   */
  readonly followUp: (command: NewCommand) => string
  /** What an earlier attempt of this run last gave to `checkpoint`. Undefined if none has. */
  readonly lastCheckpoint: UntypedJson
  /**
   * Saves a value for the run's later attempts, and starts the attempt's timeout again. Resolves once Kafka has it.
   * Rejects with a PermanentError if the value and the steps' results are over 16 KiB of JSON.
   */
  readonly checkpoint: (value: unknown) => Promise<void>
  /**
   * Calls `work` unless an earlier attempt of this run has finished the step, and resolves to its result either way, as
   * that is read back from JSON. A step runs again if its worker dies inside it.
   */
  readonly step: <Result>(name: string, work: () => Result) => Promise<Awaited<Result>>
  /** The value of the callback that has ended the run's last `waitForCallback`. Undefined if there has been none. */
  readonly callback: UntypedJson
}

/** Returning succeeds, and what is returned is the result. Throwing, or returning an Error, fails the attempt. */
export type Handler<Payload = unknown> = (job: JobAttempt<Payload>) => unknown

/** A plain function for each job type. `WorkerHandlers` also allows handlers with options. */
export type Handlers<Jobs = JobTypes> = { [Type in keyof Jobs]?: Handler<Jobs[Type]> }

// Symbols rather than classes mark these, since handlers may load another copy of duewheel than the worker's.
const PERMANENT = Symbol.for('duewheel.permanent')
const SNOOZE_MS = Symbol.for('duewheel.snoozeMs')
const RETRY_MS = Symbol.for('duewheel.retryMs')
const HOLDS_KEY = Symbol.for('duewheel.holdsKey')
const AWAITS_CALLBACK = Symbol.for('duewheel.awaitsCallback')

/** Throw it from a handler to fail the run at once, with no more attempts. */
export class PermanentError extends Error {
  override readonly name: string = 'PermanentError'

  get [PERMANENT](): true {
    return true
  }
}

/**
 * Throw it from a handler to fail the attempt, and to try again after a duration such as `'30s'` in place of the backoff.
 * Null keeps the backoff. On a paced type the job's whole key waits that long, unless `holdKey` is false.
 */
export class RetryAfterError extends Error {
  override readonly name: string = 'RetryAfterError'
  readonly [RETRY_MS]: number | undefined
  readonly [HOLDS_KEY]: boolean

  constructor(
    message: string,
    duration: string | null,
    { holdKey = true, ...options }: { holdKey?: boolean; cause?: unknown } = {},
  ) {
    super(message, options)
    this[RETRY_MS] = duration === null ? undefined : parseDuration(duration)
    this[HOLDS_KEY] = holdKey
  }
}

/** A result that is JSON already, and must not be rewritten. Null stands for one that was too long to keep. */
export class JsonText {
  constructor(readonly text: string | null) {}
}

/** What `snooze` and `waitForCallback` return. */
export interface Snooze {
  readonly [SNOOZE_MS]: number
  readonly [HOLDS_KEY]?: boolean
  readonly [AWAITS_CALLBACK]?: true
}

/**
 * Return it from a handler to run again after a duration such as `'5m'`. It spends no attempt. On a paced type, `holdKey`
 * makes the job's whole key wait that long.
 */
export function snooze(duration: string, { holdKey = false }: { holdKey?: boolean } = {}): Snooze {
  return { [SNOOZE_MS]: parseDuration(duration), [HOLDS_KEY]: holdKey }
}

/**
 * Return it from a handler to be called again once a callback has come, with its value as `job.callback`. It frees the
 * slot and spends no attempt. If none comes within a duration such as `'24h'`, the attempt fails as `callback_timeout`.
 */
export function waitForCallback(timeout: string): Snooze {
  return { [SNOOZE_MS]: parseDuration(timeout), [AWAITS_CALLBACK]: true }
}

/** The wait that a handler's snooze or error asks for, as a report spells it. */
export function waitOf(outcome: unknown): Pick<Report, 'delay_ms' | 'hold_key' | 'callback'> {
  const marked = outcome as Partial<Snooze & RetryAfterError> | null | undefined
  return {
    delay_ms: marked?.[SNOOZE_MS] ?? marked?.[RETRY_MS],
    hold_key: marked?.[HOLDS_KEY] === true ? true : undefined,
    callback: marked?.[AWAITS_CALLBACK],
  }
}

export function isPermanent(error: unknown): boolean {
  return typeof error === 'object' && error !== null && PERMANENT in error
}

export function isSnooze(result: unknown): boolean {
  return (result as Partial<Snooze> | null | undefined)?.[SNOOZE_MS] !== undefined
}
