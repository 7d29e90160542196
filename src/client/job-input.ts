import { types } from 'node:util'
import { v7 as uuidv7 } from 'uuid'
import { COMMAND_FIELD_NAMES, COMMAND_FIELDS, mayOmitJobId, requirementOf } from '../model/command'
import { type CommandDocument, readRawPayload, refuseDeepValue } from '../model/command-document'
import { cycleRejection, findCycles, type LinkedJob, linksOfCommand } from '../model/cycles'
import { TIME_KIND } from '../model/field-kinds'
import { isObject, readJobId, refuseUnknown } from '../model/field-readers'
import type { FormatRequirement } from '../model/format'
import { newJobId } from '../model/job-id'
import { invalidField, Rejection } from '../model/rejection'
import { encodeCommand } from '../protocol/commands'
import { quote } from '../support/invalid-value'
import { messageOf } from '../support/logger'
import { depthOf } from '../support/raw-json'
import { traceHeaders } from '../support/telemetry/trace-context'
import { activeTrace } from '../support/telemetry/tracing'
import { type CalendarOptions, calendarToWire } from './calendars'
import { InputOf, JobTypes } from './job-types'
import { inLibrarySpelling } from './rejections'
import { camelCase } from './views'

/** A Date, ISO 8601, or epoch milliseconds. */
export type Time = Date | string | number

/** When a job runs and how it is retried. Give at most one of `runAt`, `delay`, `cron` and `every`; with none it runs now. */
export interface JobOptions extends Conditions {
  /**
   * Scheduling the same id again replaces the job, or changes nothing if the job is identical. Defaults to a UUIDv7.
   */
  jobId?: string
  /** Groups jobs, such as one tenant's, on one shard. `jobId` must begin with `{key}`, and by default it does. */
  key?: string
  /** For a paced type. Under a backlog, high, normal and low jobs start in the ratio 16:4:1. */
  priority?: 'high' | 'normal' | 'low'
  runAt?: Time
  /** A duration such as `'90s'` or `'1h30m'`. */
  delay?: string
  /** Five fields, or six with seconds first. */
  cron?: string
  /**
   * A duration, or months such as `'1 month'` or `'1 year'`, counted from `startAt` or else from the job's creation.
   * Months keep that day and time in `timezone`, and a shorter month has its last day.
   */
  every?: string
  /** A recurring job has no run before this. */
  startAt?: Time
  /** A recurring job has no run after this. */
  endAt?: Time
  /** How many times a recurring job runs. */
  maxRuns?: number
  /** Which of the runs that were missed in an outage still take place. Defaults to `once`: the latest. */
  misfire?: 'once' | 'all' | 'skip'
  /** What a run does if the previous run has not finished. Defaults to `allow`. */
  overlap?: 'allow' | 'skip' | 'queue' | 'replace'
  /** A duration: each run is dispatched up to this much later, by a hash of its key. */
  spread?: string
  /** What a cron or monthly time does when the clocks skip or repeat it. Defaults to `{ gap: 'shift', repeat: 'first' }`. */
  dst?: { gap?: 'shift' | 'skip'; repeat?: 'first' | 'last' | 'both' }
  /** An IANA name, for `cron`, months, a calendar, and a time that has no offset. */
  timezone?: string
  /** When runs may start: the name of a calendar that has been saved, or a calendar. */
  calendar?: string | CalendarOptions
  /** A duration. No attempt starts later than that after its scheduled time: the run is skipped instead. */
  expireAfter?: string
  /** Up to 100 job ids. This job runs once they have all ended, and its handler gets their `results`. */
  after?: readonly string[]
  /** The id of a job that counts this one among its `children`. Either may be scheduled first. */
  parent?: string
  /** How many children it waits for, or `'open'` until an update gives the number. */
  children?: number | 'open'
  /** What it does if a job that it waits for fails or is cancelled. Defaults to `cancel`. */
  ifFailed?: 'cancel' | 'run'
  /** How many attempts each run gets. Defaults to 10. */
  maxAttempts?: number
  /** Defaults to `{ initial: '5s', factor: 3, max: '1h', jitter: 0.25 }`. `delays` lists the waits instead, and the last one repeats. */
  backoff?: { initial?: string; factor?: number; max?: string; jitter?: number; delays?: readonly string[] }
  /** How long each attempt may take, from its start. Defaults to `'15m'`. */
  timeout?: string
  /** Given to the handler, and copied to the execution's Kafka headers. */
  headers?: Record<string, string>
  /** JSON text to send as it is, in place of `payload`. */
  rawPayload?: string
}

/** What any command can carry. */
export interface Conditions {
  /** Makes a repeat of this command harmless, and is echoed in the event that answers it. */
  commandId?: string
  /** Apply the command only to this version of the job; 0 for a job that must not exist. */
  ifVersion?: number
}

/** A record to publish when it is due, with no worker. The topic must match the servers' `--allow-target`. */
export interface DelayedMessage extends JobOptions {
  target: {
    topic: string
    key?: string | Buffer
    /** `text` publishes a string payload without its quotes. Defaults to `json`. */
    encoding?: 'json' | 'text' | 'base64'
  }
  /** Defaults to `message`. */
  type?: string
  /** A Buffer is published unchanged. A null or missing payload is published as a tombstone. */
  payload?: unknown
}

/** A job to schedule, whose payload fits its type, or a delayed message. */
export type NewJob<Jobs = JobTypes> =
  | DelayedMessage
  | {
      [Type in keyof Jobs & string]: JobOptions & { type: Type } & (undefined extends InputOf<Jobs[Type]>
          ? { payload?: InputOf<Jobs[Type]> }
          : { payload: InputOf<Jobs[Type]> } | { rawPayload: string })
    }[keyof Jobs & string]

/** What `schedule` takes. With `op: 'create'`, a different job under the same id is a conflict, and is not replaced. */
export type JobToSchedule<Jobs = JobTypes, Type extends string = string> = NewJob<Jobs> & {
  type?: Type
  op?: 'upsert' | 'create'
}

/** A job that runs once its commands have stopped coming. */
export type DebouncedJob<Jobs = JobTypes> = NewJob<Jobs> & {
  jobId: string
  /** How long after the last command it runs. */
  delay: string
  /** It runs no later than this after the first command, however many follow. */
  maxWait?: string
}

/** The fields to change in a job. Null sets one back to its default. A new schedule replaces the old. */
export type JobChanges = Conditions & {
  [Name in keyof Omit<JobOptions, 'jobId' | 'key' | keyof Conditions>]?: JobOptions[Name] | null
} & { type?: string; payload?: unknown; target?: DelayedMessage['target'] | null }

/** What `update` takes. Changes that name a type must name one of the job types, and give its payload or none. */
export type TypedChanges<Jobs, Type extends string> = JobChanges & { type?: Type } & NoInfer<
    string extends Type
      ? unknown
      : Type extends keyof Jobs
        ? { payload?: InputOf<Jobs[Type]> }
        : { type: keyof Jobs } | Pick<DelayedMessage, 'target'>
  >

/** TypeScript has its own from version 5.4 on. */
type NoInfer<Type> = [Type][Type extends unknown ? 0 : never]

/** Any command: a job to upsert or create, an update, or an action such as `cancel`. */
export type NewCommand<Jobs = JobTypes> =
  | (NewJob<Jobs> & { op?: 'upsert' | 'create' })
  | (DebouncedJob<Jobs> & { op: 'debounce' })
  | (JobChanges & { op: 'update'; jobId: string })
  | (Conditions & { op: 'cancel' | 'delete' | 'pause' | 'resume' | 'trigger'; jobId: string })
  | (Conditions & { op: 'retry' | 'dismiss'; jobId: string; scheduledTime?: Time })
  | (Conditions & { op: 'backfill'; jobId: string; from: Time; to: Time })

/** A command as Kafka carries it: the job's id, and JSON. */
export interface CommandRecord {
  key: string
  value: string
  /** The trace context, if the command was made inside an OpenTelemetry span. */
  headers?: Record<string, string>
}

export interface CheckedCommand {
  record: CommandRecord
  requirement: FormatRequirement | undefined
  links: LinkedJob | null
}

/** Maps the library's camelCase field names to the protocol's names. */
const WIRE_NAMES = new Map(COMMAND_FIELD_NAMES.map((name) => [camelCase(name), name]))
const FIELDS = [...WIRE_NAMES.keys(), 'rawPayload']

/** Converts a command from the library's form (camelCase, Dates, Buffers) to the protocol's form. */
export function documentOf(given: unknown): { jobId: string; document: CommandDocument } {
  if (!isObject(given)) throw new Rejection('invalid_field', 'a job must be an object like { type, payload, delay }')
  refuseUnknown(given, FIELDS)
  const input = isObject(given.target) ? withBuffersAsBase64(given, given.target) : given
  const values: CommandDocument['values'] = {}
  for (const name in input) {
    const field = WIRE_NAMES.get(name)
    if (field && field !== 'payload' && field !== 'job_id') values[field] = timeToWire(field, input[name])
  }
  if (isObject(values.calendar)) values.calendar = calendarToWire(values.calendar)
  const jobId = readJobId(input.jobId ?? (mayOmitJobId(input.op) ? newJobId(input.key, uuidv7()) : undefined))
  return { jobId, document: { values, payload: payloadToWire(input) } }
}

export function timeToWire<Other>(field: string, time: Date | Other): string | Other {
  if (!types.isDate(time)) {
    if (isObject(time) && typeof time.toJSON === 'function') throw foreignValue(field, time)
    return time
  }
  if (COMMAND_FIELDS[field]?.kind.placeholder === 'duration') {
    throw invalidField(field, 'expected a duration such as "90s", got a Date: for a time, give run_at')
  }
  if (Number.isNaN(time.getTime())) throw invalidField(field, 'is an invalid Date')
  return time.toISOString()
}

/** Luxon, Day.js, Moment and Temporal all have objects that print as a time or a duration, and are neither. */
function foreignValue(field: string, value: object): Rejection {
  const isTime = (COMMAND_FIELDS[field]?.kind ?? TIME_KIND) === TIME_KIND
  const wanted = isTime ? 'a Date, ISO 8601 text or epoch milliseconds' : 'a plain value'
  return invalidField(
    field,
    `expected ${wanted}, got an object of another library that prints as ${quote(value)}: convert it, as with toJSON()`,
  )
}

function withBuffersAsBase64(input: Record<string, unknown>, target: Record<string, unknown>): Record<string, unknown> {
  const [key, payload] = [target.key, input.payload].map((value) => Buffer.isBuffer(value) && value.toString('base64'))
  return {
    ...input,
    ...(payload !== false && { payload }),
    target: {
      ...target,
      ...(key !== false && { key, key_encoding: 'base64' }),
      ...(payload !== false && { encoding: 'base64' }),
    },
  }
}

function payloadToWire({ payload, rawPayload }: Record<string, unknown>): string | undefined {
  if (rawPayload != null && payload != null) throw invalidField('payload', 'give either payload or rawPayload')
  if (rawPayload != null && typeof rawPayload !== 'string') throw invalidField('rawPayload', 'must be a string of JSON')
  if (rawPayload != null) return readRawPayload(rawPayload)
  let json: string | undefined
  try {
    json = JSON.stringify(payload)
  } catch (error) {
    throw invalidField('payload', `cannot be written as JSON: ${messageOf(error)}`)
  }
  if (json !== undefined) refuseDeepValue('payload', depthOf(json))
  return json
}

/** Throws a Rejection if the command is invalid. */
export function checkCommand(command: unknown): CheckedCommand {
  try {
    return checkedCommandOf(command)
  } catch (error) {
    throw inLibrarySpelling(error)
  }
}

function checkedCommandOf(command: unknown): CheckedCommand {
  const { jobId, document } = documentOf(command)
  const record: CommandRecord = { key: jobId, value: encodeCommand(jobId, document) }
  const trace = activeTrace()
  if (trace) record.headers = traceHeaders(trace)
  return { record, requirement: requirementOf(document.values), links: linksOfCommand(jobId, document.values) }
}

/** A command as text that names its job, for where it has no record key. */
export function withJobId({ key, value }: CommandRecord): string {
  return `{"job_id":${JSON.stringify(key)},${value.slice(1)}`
}

/** Checks every command before any is sent. A Rejection gives the index of the invalid command. */
export function checkCommands(commands: Iterable<unknown>): CheckedCommand[] {
  const checked = Array.from(commands, (command, index) => {
    try {
      return checkCommand(command)
    } catch (error) {
      throw error instanceof Rejection
        ? new Rejection(error.code, `the job at index ${index}: ${error.message}`, error.field)
        : error
    }
  })
  const [cycle] = findCycles(checked.flatMap(({ links }) => links ?? []))
  if (cycle) throw cycleRejection(cycle)
  return checked
}
