// What a worker can be given for a job type: a function, or a function with options.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Awaitable, Codec } from '../../client/codec'
import { JobType, JobTypes } from '../../client/job-types'
import { JobAttempt, Snooze, UntypedJson } from './handler'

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
   * result, an Error or a snooze, as it is, in a promise, or as `Promise.allSettled` gives it.
   */
  handle: (jobs: JobAttempt<Payload>[]) => Awaitable<void | Snooze | readonly BatchItem<Result | Error | Snooze>[]>
}

type BatchItem<Outcome> = Awaitable<Outcome> | PromiseSettledResult<Outcome>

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

type UntypedHandler = AnyHandler<UntypedJson, unknown>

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
  /** Decodes what a handler is given, and encodes its result, checkpoints and follow-ups. The clients need the same one. */
  codec?: Codec
}
