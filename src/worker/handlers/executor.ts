import type { NewCommand } from '../../client/job-input'
import type { EndedChildren } from '../../model/dependencies'
import { runKey } from '../../model/events'
import { LIMITS } from '../../model/limits'
import { CountingLog, type Logger, ThrottledLog } from '../../support/logger'
import { inSpan } from '../../support/telemetry/tracing'
import {
  type AbortCause,
  type AttemptDetails,
  type HandlerResult,
  type PackedExecutions,
  type ToEngine,
  unpack,
} from '../messages'
import { errorText, stackText } from './error-text'
import { FollowUpList } from './follow-ups'
import { type Handler, isPermanent, isSnooze, type JobAttempt, JsonText, waitOf } from './handler'
import { isCatchingStrayErrors, type StrayKind, withStrayHandler } from './stray-errors'

const STRAY_WORDS: Record<StrayKind, string> = {
  unhandled_rejection: 'a promise that the handler did not await was rejected',
  uncaught_exception: 'a callback that the handler started has thrown',
}

const ABORT_REASONS: Record<AbortCause | 'stray error', [message: string, name: string]> = {
  timeout: ['the attempt has timed out', 'TimeoutError'],
  cancel: ['the attempt is no longer wanted', 'AbortError'],
  drain: ['the worker is stopping', 'AbortError'],
  'stray error': ['the attempt has failed with an error that nothing caught', 'AbortError'],
}

export const WORKER_OUTCOMES = ['succeeded', 'failed', 'snoozed', 'timed_out', 'cancelled', 'handed_back'] as const
type WorkerOutcome = (typeof WORKER_OUTCOMES)[number]

const OUTCOMES: Partial<Record<keyof typeof ABORT_REASONS | HandlerResult['event'], WorkerOutcome>> = {
  'attempt.succeeded': 'succeeded',
  'attempt.snoozed': 'snoozed',
  timeout: 'timed_out',
  cancel: 'cancelled',
  drain: 'handed_back',
}

export interface Meter {
  /** Returns what to call when the handler has ended. */
  begin(attempt: JobAttempt): (outcome: WorkerOutcome) => void
  close(): void
}

const NO_RESULTS = Object.freeze({})
const NO_JOB_IDS = Object.freeze([])

function parseResults(results: Record<string, string>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(results).map(([jobId, json]) => [jobId, JSON.parse(json)]))
}

class RunningAttempt implements JobAttempt {
  readonly jobId: string
  readonly type: string
  readonly payload: unknown
  readonly scheduledTime: Date
  readonly attempt: number
  readonly maxAttempts: number
  readonly runKey: string
  readonly headers: Record<string, string>
  readonly results: Record<string, unknown>
  readonly resultsOmitted: readonly string[]
  readonly failedDependencies: readonly string[]
  readonly children: EndedChildren | null
  declare readonly signal: AbortSignal
  /** Made on first use: it costs more than all the rest, and most handlers never ask. */
  #controller: AbortController | undefined
  #abortCause: keyof typeof ABORT_REASONS | undefined

  /** A property of each attempt and not of the class, so that `{ ...job }` has it too. */
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: RunningAttempt) {
      return (this.#controller ??= new AbortController()).signal
    },
  }

  constructor(
    { jobId, type, scheduledTime, attempt, maxAttempts, headers, waitFields }: AttemptDetails,
    readonly rawPayload: string,
    readonly progress: (value: number) => void,
    readonly followUp: (command: NewCommand) => string,
  ) {
    this.jobId = jobId
    this.type = type
    this.payload = JSON.parse(rawPayload)
    this.scheduledTime = new Date(scheduledTime)
    this.attempt = attempt
    this.maxAttempts = maxAttempts
    this.runKey = runKey(jobId, scheduledTime)
    this.headers = headers ?? {}
    this.results = waitFields?.results ? parseResults(waitFields.results) : NO_RESULTS
    this.resultsOmitted = waitFields?.results_omitted ?? NO_JOB_IDS
    this.failedDependencies = waitFields?.failed_dependencies ?? NO_JOB_IDS
    this.children = waitFields?.children ?? null
    Object.defineProperty(this, 'signal', RunningAttempt.#signal)
  }

  static abortCauseOf(attempt: RunningAttempt | undefined): keyof typeof ABORT_REASONS | undefined {
    return attempt && attempt.#abortCause
  }

  static abort(attempt: RunningAttempt, cause: keyof typeof ABORT_REASONS): void {
    attempt.#abortCause = cause
    attempt.#controller ??= new AbortController()
    attempt.#controller.abort(new DOMException(...ABORT_REASONS[cause]))
  }
}

function shortened(handlerResult: HandlerResult): HandlerResult | number {
  return handlerResult.event === 'attempt.succeeded' && (handlerResult.result ?? handlerResult.follow_ups) === undefined
    ? handlerResult.id
    : handlerResult
}

/** Runs handlers on the user's thread, and says how they ended. */
export class Executor {
  private readonly running = new Map<number, RunningAttempt>()
  private readonly droppedResults: CountingLog
  private readonly failures: ThrottledLog
  private unsentResults: HandlerResult[] = []

  constructor(
    private readonly handlers: ReadonlyMap<string, Handler>,
    private readonly post: (message: ToEngine) => void,
    private readonly logger: Logger,
    private readonly options: { meter?: Meter; logsErrors?: boolean } = {},
  ) {
    this.failures = new ThrottledLog(logger)
    this.droppedResults = new CountingLog(
      logger,
      `a job succeeded, but its result was dropped: it must be JSON of up to ${LIMITS.resultBytes} bytes`,
    )
  }

  /** `mayStart` is asked just before each handler, with the execution's index. If it says no, that one is dropped. */
  runAll(executions: PackedExecutions, mayStart: (index: number) => boolean): void {
    unpack(executions, (details, rawPayload, index) => {
      if (mayStart(index)) void this.run(details, rawPayload).then(this.announce)
    })
  }

  abort(id: number, cause: AbortCause): void {
    const attempt = this.running.get(id)
    if (attempt) RunningAttempt.abort(attempt, cause)
  }

  async run(details: AttemptDetails, rawPayload: string): Promise<HandlerResult> {
    const { id, jobId, type, attempt: number } = details
    let handlerResult: HandlerResult
    let thrown: { error: unknown } | undefined
    let measure: ReturnType<Meter['begin']> | undefined
    let followUps: FollowUpList | undefined
    const followUp = (command: NewCommand): string => {
      if (!this.running.has(id)) throw new Error('followUp() was called after its handler had returned')
      return (followUps ??= new FollowUpList()).add(command)
    }
    try {
      const attempt = new RunningAttempt(details, rawPayload, (value) => this.reportProgress(id, value), followUp)
      this.running.set(id, attempt)
      measure = this.options.meter?.begin(attempt)
      const result = await withStrayHandler(
        (error, kind) => this.failForStrayError(details, error, kind),
        () => inSpan(attempt, this.handlers.get(type)!),
      )
      handlerResult = isSnooze(result)
        ? { id, event: 'attempt.snoozed', ...waitOf(result) }
        : { id, event: 'attempt.succeeded', result: this.encode(jobId, result), follow_ups: followUps?.toString() }
    } catch (error) {
      const handling = isPermanent(error)
        ? { code: 'permanent_error', retry: false }
        : { code: 'handler_error', ...waitOf(error) }
      handlerResult = { id, event: 'attempt.failed', error: errorText(error), ...handling }
      thrown = { error }
    }
    const outcome = OUTCOMES[RunningAttempt.abortCauseOf(this.running.get(id)) ?? handlerResult.event] ?? 'failed'
    this.running.delete(id)
    measure?.(outcome)
    if (outcome === 'failed' || outcome === 'timed_out') {
      const logged = { job_id: jobId, type, attempt: number, outcome }
      // A handler's error can quote its payload, so unless the user asks, it goes only to the job's history.
      if (thrown && this.options.logsErrors) {
        this.logger.warn({ ...logged, stack: stackText(thrown.error) }, `an attempt has failed: ${handlerResult.error}`)
      } else this.failures.info(logged, 'an attempt has failed')
    }
    return handlerResult
  }

  /** Handlers that end in the same turn share one message. */
  private readonly announce = (handlerResult: HandlerResult): void => {
    if (this.unsentResults.push(handlerResult) > 1) return
    const send = (): void => this.post({ kind: 'ended', results: this.unsentResults.splice(0).map(shortened) })
    // Node reports a rejection that nothing handles only after all ticks, and it must still be able to fail its attempt.
    if (isCatchingStrayErrors()) setImmediate(send)
    else process.nextTick(send)
  }

  /** Returns false if the attempt has ended already. */
  private failForStrayError(
    { id, jobId, type, attempt: number }: AttemptDetails,
    error: unknown,
    kind: StrayKind,
  ): boolean {
    const text = `${STRAY_WORDS[kind]}: ${errorText(error)}`.slice(0, LIMITS.errorLength)
    const failure: HandlerResult = { id, event: 'attempt.failed', code: kind, error: text }
    const attempt = this.running.get(id)
    const unsent = this.unsentResults.findIndex((handlerResult) => handlerResult.id === id)
    const isRunning = attempt !== undefined && RunningAttempt.abortCauseOf(attempt) === undefined
    if (isRunning) {
      this.announce(failure)
      RunningAttempt.abort(attempt, 'stray error')
    } else if (unsent >= 0 && this.unsentResults[unsent]!.event !== 'attempt.failed') {
      this.unsentResults[unsent] = failure
    }
    const isInTime = isRunning || unsent >= 0
    // One that is too late for the job's history has no other record than the log.
    const stack = this.options.logsErrors || !isInTime ? stackText(error) : undefined
    const when = isInTime ? '' : ', after its attempt had ended'
    this.logger.error({ job_id: jobId, type, attempt: number, stack }, `${STRAY_WORDS[kind]}${when}`)
    return isInTime
  }

  private reportProgress(id: number, value: number): void {
    if (!Number.isFinite(value)) throw new TypeError('progress() takes a finite number')
    this.post({ kind: 'progress', id, value })
  }

  private encode(jobId: string, result: unknown): string | undefined {
    if (result === undefined) return undefined
    try {
      const json = result instanceof JsonText ? result.text : JSON.stringify(result)
      if (Buffer.byteLength(json) <= LIMITS.resultBytes) return json
    } catch {
      // The work is done, so this must not fail the attempt.
    }
    this.droppedResults.add({ job_id: jobId })
    return undefined
  }
}
