// The types of a program's jobs. One map from each job type to its payload, or to a `JobType`, serves client and worker.
import type { StandardSchemaV1 } from '@standard-schema/spec'

declare const DEFINITION: unique symbol
declare const TYPE_NAME: unique symbol

/** Maps each job type to the type of its payload, or to a `JobType`. */
export type JobTypes = Record<string, unknown>

/**
 * A job type's payload and result, as in `{ email: JobType<typeof EmailSchema, { messageId: string }> }`. The payload is a
 * type, or a Standard Schema: then clients send the schema's input, and the handler gets its output.
 */
export interface JobType<Payload, Result = unknown> {
  readonly [DEFINITION]: { payload: Payload; result: Result }
}

/** A job's id. One that `schedule` has returned also has its job's type, so that `result` knows what it resolves to. */
export type JobId<Type extends string = string> = string & { readonly [TYPE_NAME]?: Type }

/** The id that `schedule` returns. It is a plain string unless the job's type has a result to remember. */
export type IdOf<Jobs, Type extends string> = string &
  (Type extends keyof Jobs ? (Jobs[Type] extends JobType<unknown> ? JobId<Type> : unknown) : unknown)

/** The payload that a client sends. */
export type InputOf<Entry> =
  Entry extends JobType<infer Payload>
    ? Payload extends StandardSchemaV1<infer Input, unknown>
      ? Input
      : Payload
    : Entry

/** What `result` resolves to. A handler that returns nothing has the result null. */
export type ResultOf<Jobs, Type> = string extends Type
  ? ResultOfEntry<Jobs[keyof Jobs]>
  : Type extends keyof Jobs
    ? ResultOfEntry<Jobs[Type]>
    : unknown

type ResultOfEntry<Entry> =
  Entry extends JobType<unknown, infer Result> ? (unknown extends Result ? unknown : NullIfVoid<Result>) : unknown

type NullIfVoid<Result> = Result extends void ? null : Result
