// What a worker can be given for a job type: a function, or a function with options.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { JobType, JobTypes } from '../../client/job-types'
import { isObject, readDuration, readInteger, readType, refuseUnknown } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import { invalidField } from '../../model/rejection'
import { formatDuration } from '../../model/time/duration'
import { quote } from '../../support/invalid-value'
import { Handler, JobAttempt, Snooze } from './handler'

type Awaitable<Value> = Value | Promise<Value>

/** A handler, with settings of its own. */
export interface HandlerOptions<Payload = unknown, Result = unknown> {
  /**
   * Any Standard Schema, such as zod's, valibot's or ArkType's. The handler gets its output as the payload. A payload that
   * does not fit fails the run at once, with the code `invalid_payload`.
   */
  schema?: StandardSchemaV1<unknown, Payload>
  /** How many calls may run at once on this worker. Defaults to the worker's `concurrency`. */
  concurrency?: number
  batch?: undefined
  handle: (job: JobAttempt<Payload>) => Awaitable<Result | Snooze>
}

/** A handler that gets many jobs in one call. Each job keeps its own lease, timeout, retries and result. */
export interface BatchHandlerOptions<Payload = unknown, Result = unknown> extends Pick<
  HandlerOptions<Payload>,
  'schema' | 'concurrency'
> {
  /** A call starts once it has `size` jobs, or its first has waited for `wait`, which defaults to `50ms`. */
  batch: { size: number; wait?: string }
  /**
   * Returning nothing succeeds every job, and throwing fails every job. An array has each job's own outcome, in order: a
   * result, an Error or a snooze.
   */
  handle: (jobs: JobAttempt<Payload>[]) => Awaitable<void | Snooze | readonly (Result | Error | Snooze)[]>
}

/**
 * TypeScript cannot tell the two kinds of options apart by an inline `batch`, and would leave the parameter of `handle`
 * untyped. So both kinds get one parameter type, which can be used as a job or as an array of jobs.
 */
type Inline<Options extends { handle: (jobs: never) => unknown }, Payload> = Omit<Options, 'handle'> & {
  handle: (jobOrJobs: JobAttempt<Payload> & JobAttempt<Payload>[]) => ReturnType<Options['handle']>
}

type AnyOptions<Payload, Result> =
  Inline<HandlerOptions<Payload, Result>, Payload> | Inline<BatchHandlerOptions<Payload, Result>, Payload>

type AnyHandler<Payload, Result> = HandlerOptions<Payload, Result>['handle'] | AnyOptions<Payload, Result>

/** A job type that is defined by a schema must be given that schema, since the handler counts on its output. */
type DefinedHandler<Payload, Result> = [Payload] extends [StandardSchemaV1<unknown, infer Output>]
  ? AnyOptions<Output, Result> & { schema: Payload }
  : AnyHandler<Payload, Result>

/** A payload of which nothing is known is `any`, as JSON.parse has it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type UntypedHandler = AnyHandler<any, unknown>

type HandlerOf<Entry> = unknown extends Entry
  ? UntypedHandler
  : [Entry] extends [JobType<infer Payload, infer Result>]
    ? DefinedHandler<Payload, Result>
    : AnyHandler<Entry, unknown>

/** A handler for each job type. */
export type WorkerHandlers<Jobs = JobTypes> = { [Type in keyof Jobs]?: HandlerOf<Jobs[Type]> }

/** Runs around every attempt. Unless it returns a value or throws, the attempt ends as `next()` does. */
export type Middleware = (job: JobAttempt, next: () => Promise<unknown>) => unknown

/** What a Worker and a TestScheduler both take. */
export interface Hooks {
  /** The first is the outermost. */
  middleware?: readonly Middleware[]
  /** Gets the error of each attempt that fails, as it was thrown. It is not awaited, and if it throws that is only logged. */
  onError?: (error: Error, job: JobAttempt) => unknown
}

/** One type's handler, checked. */
export interface HandlerSpec {
  handle: (jobOrJobs: never) => unknown
  schema: StandardSchemaV1 | undefined
  concurrency: number | undefined
  batch: { size: number; waitMs: number } | undefined
}

const DEFAULT_BATCH_WAIT = '50ms'

export function readHandlers(handlers: unknown): Map<string, HandlerSpec> {
  const entries = typeof handlers === 'object' && handlers !== null ? Object.entries(handlers) : []
  if (entries.length === 0) {
    throw invalidField('handlers', 'must map at least one job type to a function, like { email: async (job) => {} }')
  }
  return new Map(
    entries.map(([type, handler]: [string, unknown]) => {
      if (typeof handler !== 'function' && !isObject(handler)) {
        throw invalidField('handlers', `the handler of ${JSON.stringify(type)} is not a function`)
      }
      const options = isObject(handler) ? handler : { handle: (handler as Handler).bind(handlers) }
      return [readType(type), readOptions(`handlers.${type}.`, options)]
    }),
  )
}

function readOptions(prefix: string, options: Record<string, unknown>): HandlerSpec {
  // An instance of a class has fields of its own.
  if (options.constructor?.name === 'Object') {
    refuseUnknown(options, ['handle', 'schema', 'concurrency', 'batch'], prefix)
  }
  const { handle, schema, concurrency, batch } = options
  if (typeof handle !== 'function') throw invalidField(`${prefix}handle`, 'is not a function')
  if (schema !== undefined && !isStandardSchema(schema)) {
    throw invalidField(`${prefix}schema`, 'is not a Standard Schema, such as one of zod 3.24 or later')
  }
  return {
    handle: (handle as Handler).bind(options),
    schema,
    concurrency:
      concurrency === undefined
        ? undefined
        : readInteger(`${prefix}concurrency`, concurrency, 1, LIMITS.workerConcurrency),
    batch: batch === undefined ? undefined : readBatch(`${prefix}batch`, batch),
  }
}

function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return typeof (value as Partial<StandardSchemaV1> | null)?.['~standard']?.validate === 'function'
}

function readBatch(field: string, batch: unknown): HandlerSpec['batch'] {
  if (!isObject(batch)) {
    throw invalidField(field, `expected an object like { size: 100, wait: '1s' }, got ${quote(batch)}`)
  }
  refuseUnknown(batch, ['size', 'wait'], `${field}.`)
  const waitMs = readDuration(`${field}.wait`, batch.wait ?? DEFAULT_BATCH_WAIT)
  if (waitMs > LIMITS.batchWaitMs) throw invalidField(`${field}.wait`, `is over ${formatDuration(LIMITS.batchWaitMs)}`)
  return { size: readInteger(`${field}.size`, batch.size, 1, LIMITS.batchJobs), waitMs }
}

export function checkHooks({ middleware = [], onError }: Hooks): void {
  if (!Array.isArray(middleware) || middleware.some((one) => typeof one !== 'function')) {
    throw invalidField('middleware', 'must be a list of functions, like [(job, next) => next()]')
  }
  if (onError !== undefined && typeof onError !== 'function') throw invalidField('onError', 'is not a function')
}

/** How many attempts of a type may be under way. A batch handler's `concurrency` counts its calls. */
export function slotsOf({ concurrency, batch }: HandlerSpec, defaultConcurrency: number): number {
  return Math.min((concurrency ?? defaultConcurrency) * (batch?.size ?? 1), LIMITS.workerConcurrency)
}
