import { types } from 'node:util'
import { v7 as uuidv7 } from 'uuid'
import { type CommandDocument, readRawPayload, refuseDeepValue } from '../model/command'
import { isObject, readJobId, refuseUnknown } from '../model/fields'
import { depthOf } from '../model/raw-json'
import { invalidField, Rejection } from '../model/rejection'
import { encodeCommand } from '../protocol/commands'
import { messageOf } from '../runtime/logger'
import type { JobTypes } from '../worker/handler'

/** When a job runs and how it is retried. Give at most one of `runAt`, `delay` and `cron`; with none it runs now. */
export interface JobOptions extends Conditions {
  /** Scheduling the same id again replaces the job, or changes nothing if it is the same. Defaults to a UUIDv7. */
  jobId?: string
  /** A Date, ISO 8601, or epoch milliseconds. */
  runAt?: Date | string | number
  /** A duration such as `'90s'` or `'1h30m'`. */
  delay?: string
  /** Five fields, or six with seconds first. */
  cron?: string
  /** An IANA name, for `cron` and for a `runAt` that has no offset. */
  timezone?: string
  /** For each run. Defaults to 10. */
  maxAttempts?: number
  /** Defaults to `{ initial: '5s', factor: 3, max: '1h', jitter: 0.25 }`. */
  backoff?: { initial?: string; factor?: number; max?: string; jitter?: number }
  /** For each attempt, from its start. Defaults to `'15m'`. */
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
  /** Apply it only to this version of the job; 0 for a job that must not exist. */
  ifVersion?: number
}

/** A job to schedule, whose payload fits its type. */
export type NewJob<Jobs = JobTypes> = {
  [Type in keyof Jobs & string]: JobOptions & { type: Type } & (undefined extends Jobs[Type]
      ? { payload?: Jobs[Type] }
      : { payload: Jobs[Type] } | { rawPayload: string })
}[keyof Jobs & string]

/** The fields to change in a job. Null sets one back to its default. A new schedule replaces the old. */
export type JobChanges = Conditions & {
  [Name in keyof Omit<JobOptions, 'jobId' | keyof Conditions>]?: JobOptions[Name] | null
} & { type?: string; payload?: unknown }

/** Any command: a job to upsert or create, changes to one, or its cancel. */
export type NewCommand<Jobs = JobTypes> =
  | (NewJob<Jobs> & { op?: 'upsert' | 'create' })
  | (JobChanges & { op: 'update'; jobId: string })
  | (Conditions & { op: 'cancel'; jobId: string })

/** A command as Kafka carries it: the job's id, and JSON. */
export interface CommandRecord {
  key: string
  value: string
}

const FIELDS = [
  'op',
  'jobId',
  'type',
  'payload',
  'rawPayload',
  'runAt',
  'delay',
  'cron',
  'timezone',
  'maxAttempts',
  'backoff',
  'timeout',
  'headers',
  'commandId',
  'ifVersion',
]

/** The library's spelling of a command, as the protocol's. */
function documentOf(input: unknown): { jobId: string; document: CommandDocument } {
  if (!isObject(input)) throw new Rejection('invalid_field', 'a job must be an object like { type, payload, delay }')
  refuseUnknown(input, FIELDS)
  const { jobId, type, runAt, delay, cron, timezone, maxAttempts, backoff, timeout, headers, commandId, ifVersion } =
    input
  const { op } = input
  const values = {
    op,
    type,
    run_at: spellTime(runAt),
    delay,
    cron,
    timezone,
    max_attempts: maxAttempts,
    backoff,
    timeout,
    headers,
    command_id: commandId,
    if_version: ifVersion,
  }
  return {
    jobId: readJobId(op === 'update' || op === 'cancel' ? jobId : (jobId ?? uuidv7())),
    document: { values, payload: spellPayload(input) },
  }
}

function spellTime(time: unknown): unknown {
  if (!types.isDate(time)) return time
  if (Number.isNaN(time.getTime())) throw invalidField('run_at', 'is an invalid Date')
  return time.toISOString()
}

function spellPayload({ payload, rawPayload }: Record<string, unknown>): string | undefined {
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

/** Checks a command, and returns its record. */
export function recordOf(command: unknown): CommandRecord {
  const { jobId, document } = documentOf(command)
  return { key: jobId, value: encodeCommand(jobId, document) }
}

/** Checks all before any is sent, and says which is at fault. */
export function recordsOf(commands: Iterable<unknown>): CommandRecord[] {
  return Array.from(commands, (command, index) => {
    try {
      return recordOf(command)
    } catch (error) {
      throw error instanceof Rejection
        ? new Rejection(error.code, `the job at index ${index}: ${error.message}`, error.field)
        : error
    }
  })
}
