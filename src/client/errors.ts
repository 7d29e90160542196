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

  constructor(
    readonly jobId: string,
    readonly status: 'FAILED' | 'CANCELLED',
    cause: string | null | undefined,
  ) {
    super(`the job ${JSON.stringify(jobId)} ${status === 'FAILED' ? `failed: ${cause}` : 'was cancelled'}`)
  }
}
