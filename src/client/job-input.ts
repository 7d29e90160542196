import { types } from 'node:util'
import { v7 as uuidv7 } from 'uuid'
import { type CommandDocument, refuseDeepValue } from '../model/command'
import { isObject, readJobId, refuseUnknown } from '../model/fields'
import { depthOf } from '../model/raw-json'
import { invalidField, Rejection } from '../model/rejection'
import { messageOf } from '../runtime/logger'
import type { JobTypes } from '../worker/handler'

/** When a job runs and how it is retried. Give at most one of `runAt`, `delay` and `cron`; with none it runs now. */
export interface JobOptions {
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
  headers?: Record<string, string>
  /** JSON text to send as it is, in place of `payload`. */
  rawPayload?: string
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

const FIELDS = [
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

/** The library's spelling of a job, as a command. */
export function documentOf(input: unknown): { jobId: string; document: CommandDocument } {
  if (!isObject(input)) throw new Rejection('invalid_field', 'a job must be an object like { type, payload, delay }')
  refuseUnknown(input, FIELDS)
  const { jobId, type, runAt, delay, cron, timezone, maxAttempts, backoff, timeout, headers, commandId, ifVersion } =
    input
  const values = {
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
  return { jobId: readJobId(jobId ?? uuidv7()), document: { values, payload: spellPayload(input) } }
}

function spellTime(time: unknown): unknown {
  if (!types.isDate(time)) return time
  if (Number.isNaN(time.getTime())) throw invalidField('run_at', 'is an invalid Date')
  return time.toISOString()
}

function spellPayload({ payload, rawPayload }: Record<string, unknown>): string | undefined {
  if (rawPayload != null && payload != null) throw invalidField('payload', 'give either payload or rawPayload')
  if (rawPayload != null && typeof rawPayload !== 'string') throw invalidField('rawPayload', 'must be a string of JSON')
  let json: string | undefined
  try {
    if (rawPayload != null) JSON.parse(rawPayload)
    json = rawPayload?.trim() ?? (payload === undefined ? undefined : JSON.stringify(payload))
  } catch (error) {
    throw invalidField(
      'payload',
      rawPayload == null ? `cannot be written as JSON: ${messageOf(error)}` : 'is not valid JSON',
    )
  }
  if (json !== undefined) refuseDeepValue('payload', depthOf(json))
  return json
}
