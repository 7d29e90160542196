import { runKey } from '../model/events'
import { LIMITS } from '../model/limits'
import { type Logger, messageOf, CountingLog, ThrottledLog } from '../runtime/logger'
import { inSpan } from '../telemetry/tracing'
import { DelayedRetry, type Handler, isPermanent, type JobAttempt, JsonText, snoozeMsOf } from './handler'
import type { AbortCause, Ending, Packed, ToEngine } from './messages'

const ABORT_REASONS: Record<AbortCause, [message: string, name: string]> = {
  timeout: ['the attempt has timed out', 'TimeoutError'],
  cancel: ['the attempt is no longer wanted', 'AbortError'],
  drain: ['the worker is stopping', 'AbortError'],
}

export const WORKER_OUTCOMES = ['succeeded', 'failed', 'snoozed', 'timed_out', 'cancelled', 'handed_back'] as const
type WorkerOutcome = (typeof WORKER_OUTCOMES)[number]

const OUTCOMES: Partial<Record<AbortCause | Ending['event'], WorkerOutcome>> = {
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

type Row = Packed['rows'][number]

class RunningAttempt implements JobAttempt {
  readonly jobId: string
  readonly type: string
  readonly payload: unknown
  readonly scheduledTime: Date
  readonly attempt: number
  readonly maxAttempts: number
  readonly runKey: string
  readonly headers: Record<string, string>
  /** Made on first use: it costs more than all the rest, and most handlers never ask. */
  #controller: AbortController | undefined
  #abortCause: AbortCause | undefined

  constructor(
    [, jobId, type, scheduledTime, attempt, maxAttempts, headers]: Row,
    readonly rawPayload: string,
    readonly progress: (value: number) => void,
  ) {
    this.jobId = jobId
    this.type = type
    this.payload = JSON.parse(rawPayload)
    this.scheduledTime = new Date(scheduledTime)
    this.attempt = attempt
    this.maxAttempts = maxAttempts
    this.runKey = runKey(jobId, scheduledTime)
    this.headers = headers ?? {}
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal
  }

  static abortCauseOf(attempt: RunningAttempt | undefined): AbortCause | undefined {
    return attempt && attempt.#abortCause
  }

  static abort(attempt: RunningAttempt, cause: AbortCause): void {
    attempt.#abortCause = cause
    attempt.#controller ??= new AbortController()
    attempt.#controller.abort(new DOMException(...ABORT_REASONS[cause]))
  }
}

/** Runs handlers on the user's thread, and says how they ended. */
export class Executor {
  private readonly running = new Map<number, RunningAttempt>()
  private readonly droppedResults: CountingLog
  private readonly failures: ThrottledLog
  private endings: Ending[] = []

  constructor(
    private readonly handlers: ReadonlyMap<string, Handler>,
    private readonly post: (message: ToEngine) => void,
    logger: Logger,
    private readonly meter?: Meter,
  ) {
    this.failures = new ThrottledLog(logger)
    this.droppedResults = new CountingLog(
      logger,
      `a job succeeded, but its result was dropped: it must be JSON of up to ${LIMITS.resultBytes} bytes`,
    )
  }

  runAll({ rows, payloads }: Packed): void {
    const bytes = Buffer.from(payloads)
    let start = 0
    for (const row of rows) void this.run(row, bytes.toString('utf8', start, (start = row[7]))).then(this.announce)
  }

  abort(id: number, cause: AbortCause): void {
    const attempt = this.running.get(id)
    if (attempt) RunningAttempt.abort(attempt, cause)
  }

  async run(row: Row, rawPayload: string): Promise<Ending> {
    const [id, jobId, type, , number] = row
    let ending: Ending
    let measure: ReturnType<Meter['begin']> | undefined
    try {
      const attempt = new RunningAttempt(row, rawPayload, (value) => this.reportProgress(id, value))
      this.running.set(id, attempt)
      measure = this.meter?.begin(attempt)
      const result = await inSpan(attempt, this.handlers.get(type)!)
      const delayMs = snoozeMsOf(result)
      ending =
        delayMs === undefined
          ? { id, event: 'attempt.succeeded', result: this.encode(jobId, result) }
          : { id, event: 'attempt.snoozed', delay_ms: delayMs }
    } catch (error) {
      const verdict = isPermanent(error)
        ? { code: 'permanent_error', retry: false }
        : { code: 'handler_error', delay_ms: error instanceof DelayedRetry ? error.delayMs : undefined }
      ending = { id, event: 'attempt.failed', error: messageOf(error).slice(0, LIMITS.errorLength), ...verdict }
    }
    const outcome = OUTCOMES[RunningAttempt.abortCauseOf(this.running.get(id)) ?? ending.event] ?? 'failed'
    this.running.delete(id)
    measure?.(outcome)
    // A handler's error can quote its payload, so it goes only to the job's history.
    if (outcome === 'failed' || outcome === 'timed_out') {
      this.failures.info({ job_id: jobId, type, attempt: number, outcome }, 'an attempt has failed')
    }
    return ending
  }

  /** Handlers that end in the same turn share one message. */
  private readonly announce = (ending: Ending): void => {
    if (this.endings.push(ending) === 1) {
      process.nextTick(() => this.post({ kind: 'ended', endings: this.endings.splice(0) }))
    }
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
