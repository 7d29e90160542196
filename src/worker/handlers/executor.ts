import { LIMITS } from '../../model/limits'
import { HANDED_BACK_LATE } from '../../model/start-deadline'
import { callHook } from '../../support/call-hook'
import { stringifyExact } from '../../support/exact-json'
import { CountingLog, type Logger, messageOf, ThrottledLog } from '../../support/logger'
import { inSpan } from '../../support/telemetry/tracing'
import { type AbortCause, type AttemptDetails, type HandlerResult, type PackedExecutions, unpack } from '../messages'
import type { StartGate } from '../start-gate'
import { Batcher, BatcherOptions } from './batcher'
import { errorText, isError, shortStack, stackText, throwIfError } from './error-text'
import { type Handler, isPermanent, isSnooze, type JobAttempt, JsonText, waitOf } from './handler'
import { Hooks } from './handler-options'
import { InvalidPayloadError, pipelineOf } from './pipeline'
import { HandlerSpec } from './read-handlers'
import { AttemptAbortCause, AttemptHost, RunningAttempt } from './running-attempt'
import { isCatchingStrayErrors, type StrayKind, withStrayHandler } from './stray-errors'

const STRAY_WORDS: Record<StrayKind, string> = {
  unhandled_rejection: 'a promise that the handler did not await was rejected',
  uncaught_exception: 'a callback that the handler started has thrown',
}

export const WORKER_OUTCOMES = ['succeeded', 'failed', 'snoozed', 'timed_out', 'cancelled', 'handed_back'] as const
type WorkerOutcome = (typeof WORKER_OUTCOMES)[number]

const OUTCOMES: Partial<Record<AttemptAbortCause | HandlerResult['event'], WorkerOutcome>> = {
  'attempt.succeeded': 'succeeded',
  'attempt.snoozed': 'snoozed',
  timeout: 'timed_out',
  cancel: 'cancelled',
  drain: 'handed_back',
  'too late': 'handed_back',
}

export interface Meter {
  /** Returns what to call when the handler has ended. */
  begin(attempt: JobAttempt): (outcome: WorkerOutcome) => void
  close(): void
}

export interface ExecutorOptions extends AttemptHost, Hooks {
  logger: Logger
  /** For handlers that have none of their own. */
  concurrency: number
  meter?: Meter
  logsErrors?: boolean
}

function idIfPlainSuccess(handlerResult: HandlerResult): HandlerResult | number {
  const { id, event, result, result_dropped, logs, follow_ups } = handlerResult
  return event === 'attempt.succeeded' && (result ?? result_dropped ?? logs ?? follow_ups) === undefined
    ? id
    : handlerResult
}

/** Runs handlers on the user's thread, and says how they ended. */
export class Executor {
  /** Set once the Kafka thread has connected. */
  startGate: StartGate | undefined
  private readonly running = new Map<number, RunningAttempt>()
  private readonly droppedResults: CountingLog
  private readonly failures: ThrottledLog
  private unsentResults: HandlerResult[] = []

  private readonly pipelines = new Map<string, Handler>()
  private readonly batchers = new Map<string, Batcher>()

  constructor(
    specs: ReadonlyMap<string, HandlerSpec>,
    private readonly options: ExecutorOptions,
  ) {
    const { logger, middleware = [] } = options
    const startChecks = {
      hasUnreadAborts: () => this.startGate?.hasUnreadAborts ?? false,
      mayStart: (job: JobAttempt) => this.mayJoinBatch(job as RunningAttempt),
    }
    for (const [type, { handle, schema, batch, concurrency: callsMax = options.concurrency }] of specs) {
      const batcher =
        batch && new Batcher({ ...batch, ...startChecks, callsMax, handle: handle as BatcherOptions['handle'] })
      if (batcher) this.batchers.set(type, batcher)
      this.pipelines.set(type, pipelineOf(batcher?.add ?? (handle as Handler), schema, middleware))
    }
    this.failures = new ThrottledLog(logger)
    this.droppedResults = new CountingLog(
      logger,
      `a job succeeded, but its result was dropped: it must be JSON of up to ${LIMITS.resultBytes} bytes`,
    )
  }

  /** `mayStart` is asked just before each handler, with the execution's index. If it says no, that one is dropped. */
  runAll(executions: PackedExecutions, mayStart: (index: number) => boolean): void {
    unpack(executions, (details, rawPayload, index) => {
      if (!mayStart(index)) return
      if (!this.handBackIfLate(details)) void this.run(details, rawPayload).then(this.announce)
    })
  }

  abort(id: number, cause: AbortCause): void {
    this.startGate?.noteAbortReceived()
    const attempt = this.running.get(id)
    if (!attempt) return
    RunningAttempt.abort(attempt, cause)
    this.batchers.get(attempt.type)?.planPoll()
    if (cause === 'timeout') this.reportError(attempt.signal.reason, attempt)
  }

  /** No more attempts will come, so a batch that is not full need not wait. */
  drain(): void {
    for (const batcher of this.batchers.values()) batcher.stopWaiting()
  }

  async run(details: AttemptDetails, rawPayload: string): Promise<HandlerResult> {
    const { id, jobId, type, attempt: number } = details
    let handlerResult: HandlerResult
    let thrown: { error: unknown } | undefined
    let measure: ReturnType<Meter['begin']> | undefined
    let attempt: RunningAttempt | undefined
    try {
      const job = (attempt = new RunningAttempt(details, rawPayload, this.options))
      this.running.set(id, job)
      measure = this.options.meter?.begin(job)
      const result = await withStrayHandler(
        (error, kind) => this.failForStrayError(details, job, error, kind),
        () => inSpan(job, this.pipelines.get(type)!),
      )
      throwIfError(result)
      const { logs, follow_ups } = RunningAttempt.end(job)
      handlerResult = isSnooze(result)
        ? { id, event: 'attempt.snoozed', logs, ...waitOf(result) }
        : { id, event: 'attempt.succeeded', logs, follow_ups, ...this.encode(jobId, result) }
    } catch (error) {
      handlerResult = { id, logs: attempt && RunningAttempt.end(attempt).logs, ...failureOf(error) }
      thrown = { error }
    }
    const abortCause = RunningAttempt.abortCauseOf(attempt)
    const outcome = OUTCOMES[abortCause ?? handlerResult.event] ?? 'failed'
    this.running.delete(id)
    measure?.(outcome)
    if (thrown && attempt && !abortCause) this.reportError(thrown.error, attempt)
    if (outcome === 'failed' || outcome === 'timed_out') {
      const logged = { job_id: jobId, type, attempt: number, outcome }
      // A handler's error can quote its payload, so unless the user asks, it goes only to the job's history.
      if (thrown && this.options.logsErrors) {
        this.options.logger.warn(
          { ...logged, stack: stackText(thrown.error) },
          `an attempt has failed: ${handlerResult.error}`,
        )
      } else this.failures.info(logged, 'an attempt has failed')
    }
    return handlerResult
  }

  private handBackIfLate(details: AttemptDetails): boolean {
    const isLate = this.startGate?.allows(details) === false
    if (isLate) this.announce({ id: details.id, ...HANDED_BACK_LATE })
    return isLate
  }

  private mayJoinBatch(attempt: RunningAttempt): boolean {
    const isLate = this.handBackIfLate(RunningAttempt.detailsOf(attempt))
    if (isLate) RunningAttempt.abort(attempt, 'too late')
    return !isLate
  }

  /** Handlers that end in the same turn share one message. */
  private readonly announce = (handlerResult: HandlerResult): void => {
    if (this.unsentResults.push(handlerResult) > 1) return
    const send = (): void =>
      this.options.post({ kind: 'ended', results: this.unsentResults.splice(0).map(idIfPlainSuccess) })
    // Node reports a rejection that nothing handles only after all ticks, and it must still be able to fail its attempt.
    if (isCatchingStrayErrors()) setImmediate(send)
    else process.nextTick(send)
  }

  /** Returns false if the attempt has ended already. */
  private failForStrayError(
    { id, jobId, type, attempt: number }: AttemptDetails,
    job: RunningAttempt,
    error: unknown,
    kind: StrayKind,
  ): boolean {
    const text = `${STRAY_WORDS[kind]}: ${errorText(error)}`.slice(0, LIMITS.errorLength)
    const failure: HandlerResult = { id, event: 'attempt.failed', code: kind, error: text, stack: shortStack(error) }
    this.reportError(error, job)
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
    this.options.logger.error({ job_id: jobId, type, attempt: number, stack }, `${STRAY_WORDS[kind]}${when}`)
    return isInTime
  }

  private encode(jobId: string, result: unknown): Pick<HandlerResult, 'result' | 'result_dropped'> | null {
    if (result === undefined) return null
    try {
      const json = result instanceof JsonText ? result.text : stringifyExact(result)
      if (json != null && Buffer.byteLength(json) <= LIMITS.resultBytes) return { result: json }
    } catch {
      // The work is done, so this must not fail the attempt.
    }
    this.droppedResults.add({ job_id: jobId })
    return { result_dropped: true }
  }

  private reportError(error: unknown, attempt: JobAttempt): void {
    const { onError, logger } = this.options
    if (onError) {
      callHook('onError', logger, () =>
        onError(isError(error) ? error : new Error(messageOf(error), { cause: error }), attempt),
      )
    }
  }
}

function failureOf(error: unknown): Omit<HandlerResult, 'id'> {
  const failure = { event: 'attempt.failed', error: errorText(error) } as const
  if (error instanceof InvalidPayloadError) return { ...failure, code: 'invalid_payload', retry: false }
  const handling = isPermanent(error)
    ? { code: 'permanent_error', retry: false }
    : { code: 'handler_error', ...waitOf(error) }
  return { ...failure, stack: shortStack(error), ...handling }
}
