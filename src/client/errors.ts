import { LIMITS } from '../model/limits'

/** Kafka or the servers did not answer in time. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError'

  constructor(
    message: string,
    /** If true, the command may still take effect. Sending it again under the same job id is safe. */
    readonly isOutcomeUnknown: boolean,
    options?: ErrorOptions,
  ) {
    super(isOutcomeUnknown ? `${message}; the command may or may not take effect` : message, options)
  }
}

/** Thrown by `result()` for a job that failed or was cancelled. */
export class JobFailedError extends Error {
  override readonly name = 'JobFailedError'
  /** That of the run's last event, such as `timeout`, `invalid_payload`, `expired` or `dependency_failed`. Else `failed` or `cancelled`. */
  readonly code: string
  /** The last attempt's error, with the stack that it had on its worker. */
  declare readonly cause?: Error

  constructor(
    readonly jobId: string,
    readonly status: 'FAILED' | 'CANCELLED',
    reason: string | null | undefined,
    { code, stack }: { code?: string | null; stack?: string | null } = {},
  ) {
    const how = status === 'FAILED' ? `failed: ${reason}` : `was cancelled${code ? ` (${code})` : ''}`
    const cause = reason == null ? undefined : Object.assign(new Error(reason), { stack: stack ?? `Error: ${reason}` })
    super(`the job ${JSON.stringify(jobId)} ${how}`, cause && { cause })
    this.code = code ?? status.toLowerCase()
  }
}

/** Thrown by `result()` for a job that has succeeded, but whose result was too large to keep, or was not JSON. */
export class ResultDroppedError extends Error {
  override readonly name = 'ResultDroppedError'
  readonly code = 'result_dropped'

  constructor(readonly jobId: string) {
    super(
      `the job ${JSON.stringify(jobId)} succeeded, but its result was dropped: it must be JSON of up to ${LIMITS.resultBytes} bytes`,
    )
  }
}
