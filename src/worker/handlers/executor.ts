import { CodecError } from '../../client/codec'
import { LIMITS } from '../../model/limits'
import { HANDED_BACK_LATE } from '../../model/start-deadline'
import { callHook } from '../../support/call-hook'
import { stringifyExact } from '../../support/exact-json'
import { CountingLog, type Logger, messageOf, ThrottledLog } from '../../support/logger'
import { inSpan } from '../../support/telemetry/tracing'
import {
  type AbortCause,
  type AttemptDetails,
  type HandlerResult,
  type PackedExecutions,
  SUCCEEDED,
  unpack,
} from '../messages'
import type { StartGate } from '../start-gate'
import { Batcher, BatcherOptions } from './batcher'
import { errorText, isError, shortStack, stackText, throwIfError } from './error-text'
import { type Handler, isPermanent, isSnooze, type JobAttempt, JsonText, waitOf } from './handler'
import { Hooks } from './handler-options'
import { InvalidPayloadError, pipelineOf } from './pipeline'
import { HandlerSpec } from './read-handlers'
import { AttemptAbortCause, AttemptHost, RunningAttempt } from './running-attempt'
import { type StrayKind, withStrayHandler } from './stray-errors'
import { UpdateSender } from './update-sender'
import { withCodec } from './with-codec'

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

export interface ExecutorOptions extends Omit<AttemptHost, 'updates' | 'codec'>, Hooks {
  logger: Logger
  /** For handlers that have none of their own. */
  concurrency: number
  meter?: Meter
  logsErrors?: boolean
}

/** One call of a handler. It has no job if the payload is not JSON. */
interface Call {
  details: AttemptDetails
  job: RunningAttempt | undefined
  measure: ReturnType<Meter['begin']> | undefined
}

/** Runs handlers on the user's thread, and says how they ended. */
export class Executor {
  /** Set once the engine thread has connected. */
  startGate: StartGate | undefined
  readonly updates: UpdateSender
  private readonly running = new Map<number, RunningAttempt>()
  private readonly droppedResults: CountingLog
  private readonly failures: ThrottledLog
  private readonly host: AttemptHost
  private readonly pipelines = new Map<string, Handler>()
  private readonly batchers = new Map<string, Batcher>()

  constructor(
    specs: ReadonlyMap<string, HandlerSpec>,
    private readonly options: ExecutorOptions,
  ) {
    const { logger, middleware = [], post, now, codec } = options
    this.updates = new UpdateSender(post)
    this.host = { post, now, codec, updates: this.updates }
    const startChecks = {
      hasUnreadAborts: () => this.startGate?.hasUnreadAborts ?? false,
      mayStart: (job: JobAttempt) => this.mayStillStart(job as RunningAttempt),
    }
    for (const [type, { handle, schema, batch, concurrency: callsMax = options.concurrency }] of specs) {
      const batcher =
        batch && new Batcher({ ...batch, ...startChecks, callsMax, handle: handle as BatcherOptions['handle'] })
      if (batcher) this.batchers.set(type, batcher)
      const pipeline = pipelineOf(batcher?.add ?? (handle as Handler), schema, middleware)
      this.pipelines.set(type, codec ? withCodec(pipeline, codec, startChecks.mayStart) : pipeline)
    }
    this.failures = new ThrottledLog(logger)
    this.droppedResults = new CountingLog(
      logger,
      `a job succeeded, but its result was dropped: it must be JSON of up to ${LIMITS.resultBytes} bytes`,
    )
  }

  /** `mayStart` is asked just before each handler, with the execution's index. If it says no, that one is dropped. */
  runAll(executions: PackedExecutions, mayStart: (index: number) => boolean): void {
    // These handlers may block the event loop, and the results of earlier ones must not wait for that.
    this.updates.send()
    unpack(executions, (details, rawPayload, index) => {
      if (!mayStart(index)) return
      if (!this.handBackIfLate(details)) this.run(details, rawPayload)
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

  noteCheckpointSaved(id: number): void {
    const attempt = this.running.get(id)
    if (attempt) RunningAttempt.noteCheckpointSaved(attempt)
  }

  /** No more attempts will come, so a batch that is not full need not wait. */
  drain(): void {
    for (const batcher of this.batchers.values()) batcher.stopWaiting()
  }

  /** Not an async function, whose frame and promises every running attempt would keep for the garbage collector to copy. */
  run(details: AttemptDetails, rawPayload: string): void {
    const call: Call = { details, job: undefined, measure: undefined }
    try {
      const job = (call.job = new RunningAttempt(details, rawPayload, this.host))
      this.running.set(details.id, job)
      call.measure = this.options.meter?.begin(job)
      const returned = withStrayHandler(
        (error, kind) => this.failForStrayError(details, job, error, kind),
        () => inSpan(job, this.pipelines.get(details.type)!),
      )
      if (returned === undefined) return this.endWithReturn(call, returned)
      Promise.resolve(returned).then(
        (result) => this.endWithReturn(call, result),
        (error) => this.endWithThrow(call, error),
      )
    } catch (error) {
      this.endWithThrow(call, error)
    }
  }

  private endWithReturn(call: Call, returned: unknown): void {
    let handlerResult: HandlerResult | number
    try {
      handlerResult = this.resultOf(call.details, throwIfError(returned), RunningAttempt.end(call.job!))
    } catch (error) {
      return this.endWithThrow(call, error)
    }
    this.end(call, handlerResult)
  }

  private resultOf(
    { id, jobId }: AttemptDetails,
    returned: unknown,
    follow_ups: string | undefined,
  ): HandlerResult | number {
    if (returned === undefined && follow_ups === undefined) return id
    if (isSnooze(returned)) return { id, event: 'attempt.snoozed', ...waitOf(returned) }
    return { id, event: 'attempt.succeeded', follow_ups, ...this.encode(jobId, returned) }
  }

  private endWithThrow(call: Call, error: unknown): void {
    if (isSnooze(error)) return this.endWithReturn(call, error)
    if (call.job) RunningAttempt.end(call.job)
    this.end(call, { id: call.details.id, ...failureOf(error) }, { error })
  }

  private end(
    { details, job, measure }: Call,
    handlerResult: HandlerResult | number,
    thrown?: { error: unknown },
  ): void {
    const { event, error }: Omit<HandlerResult, 'id'> = typeof handlerResult === 'number' ? SUCCEEDED : handlerResult
    const abortCause = RunningAttempt.abortCauseOf(job)
    const outcome = OUTCOMES[abortCause ?? event] ?? 'failed'
    this.running.delete(details.id)
    measure?.(outcome)
    if (thrown && job && !abortCause) this.reportError(thrown.error, job)
    if (outcome === 'failed' || outcome === 'timed_out') {
      const logged = { job_id: details.jobId, type: details.type, attempt: details.attempt, outcome }
      // A handler's error can quote its payload, so unless the user asks, it goes only to the job's history.
      if (thrown && this.options.logsErrors) {
        this.options.logger.warn({ ...logged, stack: stackText(thrown.error) }, `an attempt has failed: ${error}`)
      } else this.failures.info(logged, 'an attempt has failed')
    }
    this.updates.addResult(handlerResult)
  }

  private handBackIfLate(details: AttemptDetails): boolean {
    const isLate = this.startGate?.allows(details) === false
    if (isLate) this.updates.addResult({ id: details.id, ...HANDED_BACK_LATE })
    return isLate
  }

  private mayStillStart(attempt: RunningAttempt): boolean {
    const isLate = this.handBackIfLate(RunningAttempt.detailsOf(attempt))
    if (isLate) RunningAttempt.abort(attempt, 'too late')
    return !isLate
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
    const isRunning = attempt !== undefined && RunningAttempt.abortCauseOf(attempt) === undefined
    if (isRunning) {
      this.updates.addResult(failure)
      RunningAttempt.abort(attempt, 'stray error')
    }
    const isInTime = isRunning || this.updates.failUnsentResult(failure)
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
  if (error instanceof CodecError) return { ...failure, code: error.code, stack: shortStack(error.cause) }
  const handling = isPermanent(error)
    ? { code: 'permanent_error', retry: false }
    : { code: 'handler_error', ...waitOf(error) }
  return { ...failure, stack: shortStack(error), ...handling }
}
