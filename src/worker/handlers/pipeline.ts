// An attempt goes through the middleware, then its schema, and then to its handler, alone or in a batch.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { isError, throwIfError } from './error-text'
import { Handler, isSnooze, PermanentError } from './handler'
import { Middleware } from './handler-options'

const ISSUES_NAMED_MAX = 10

/** A payload does not fit its handler's schema. `onError` gets this. */
export class InvalidPayloadError extends PermanentError {
  override readonly name: string = 'InvalidPayloadError'

  constructor(readonly issues: readonly StandardSchemaV1.Issue[]) {
    super(issues.slice(0, ISSUES_NAMED_MAX).map(issueText).join('; '))
  }
}

function issueText({ path = [], message }: StandardSchemaV1.Issue): string {
  const names = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment))
  return `${['payload', ...names].join('.')}: ${message}`
}

export function pipelineOf(
  handle: Handler,
  schema: StandardSchemaV1 | undefined,
  middleware: readonly Middleware[],
): Handler {
  return middleware.reduceRight(withMiddleware, schema ? withSchema(handle, schema) : handle)
}

function withSchema(handle: Handler, schema: StandardSchemaV1): Handler {
  // A middleware may call `next` again, and the schema's output need not be a valid input.
  const checkedJobs = new WeakSet<object>()
  return async (job) => {
    if (checkedJobs.has(job)) return handle(job)
    const checked = await schema['~standard'].validate(job.payload)
    if (checked.issues) throw new InvalidPayloadError(checked.issues)
    checkedJobs.add(job)
    return handle(Object.assign(job, { payload: checked.value }))
  }
}

/**
 * A middleware that forgets to return what `next` gives must not lose a result, a snooze or a failure. Nor may one that
 * wraps every result turn a snooze into a success.
 */
function withMiddleware(inner: Handler, middleware: Middleware): Handler {
  return async (job) => {
    let outcome: Promise<unknown> | undefined
    let result: unknown
    const next = (): Promise<unknown> => {
      outcome = new Promise((resolve) => resolve(inner(job))).then(throwIfError)
      outcome.then(
        (value) => (result = value),
        () => (result = undefined),
      )
      return outcome
    }
    const returned = await middleware(job, next)
    const losesSnooze = isSnooze(result) && !isSnooze(returned) && !isError(returned)
    return returned === undefined || losesSnooze ? outcome : returned
  }
}
