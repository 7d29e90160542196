import { quote } from '../support/invalid-value'
import { depthOf, rawMembers } from '../support/raw-json'
import type { Changes } from './definition'
import * as fields from './field-readers'
import { LIMITS } from './limits'
import { invalidField, Rejection } from './rejection'
import { readTarget } from './target'
import { MISFIRE_POLICIES, OVERLAP_POLICIES } from './time/policies'

const OPS = ['upsert', 'create', 'update', 'cancel', 'pause', 'resume', 'trigger', 'backfill', 'retry'] as const
export type Op = (typeof OPS)[number]

export interface Command {
  op: Op
  commandId: string | null
  /** Apply it only if the job has this version; 0 means that the job must not exist. */
  ifVersion: number | null
  changes: Changes
  /** For `retry`: the run, unless it is the latest. */
  scheduledTime?: number
  /** For `backfill`: both ends count. */
  range?: { from: number; to: number }
}

/** Whether the command gives a whole job, and so needs none to exist. */
export function givesWholeJob(op: unknown): boolean {
  return op == null || op === 'upsert' || op === 'create'
}

const ENVELOPE_FIELDS = ['op', 'job_id', 'command_id', 'if_version']
const JOB_FIELDS = [
  'type',
  'payload',
  'run_at',
  'delay',
  'cron',
  'timezone',
  'max_attempts',
  'backoff',
  'timeout',
  'headers',
  'every',
  'start_at',
  'end_at',
  'max_runs',
  'misfire',
  'overlap',
  'spread',
  'dst',
  'target',
]
const RUN_FIELDS = ['scheduled_time', 'from', 'to']
/** What each command takes, beyond the envelope. */
const FIELDS_OF: Partial<Record<Op, string[]>> = {
  upsert: JOB_FIELDS,
  create: JOB_FIELDS,
  update: JOB_FIELDS,
  retry: ['scheduled_time'],
  backfill: ['from', 'to'],
}
export const COMMAND_FIELDS = [...ENVELOPE_FIELDS, ...JOB_FIELDS, ...RUN_FIELDS]

/** What a tombstone means. */
export const CANCEL: Command = { op: 'cancel', commandId: null, ifVersion: null, changes: {} }

/** A JSON object that is within the limits. Its payload is kept as text. */
export interface CommandDocument {
  values: Record<string, unknown>
  payload: string | undefined
}

export function refuseOversizedCommand(bytes: number): void {
  if (bytes <= LIMITS.commandBytes) return
  throw new Rejection('too_large', `the command is ${bytes} bytes; a payload may have up to ${LIMITS.payloadBytes}`)
}

export function refuseDeepValue(field: string, depth: number): void {
  if (depth > LIMITS.payloadDepth) {
    throw invalidField(field, `is nested more than ${LIMITS.payloadDepth} levels deep`, 'too_large')
  }
}

/** A payload that came as JSON text of its own, and not inside a command. */
export function readRawPayload(json: string): string {
  try {
    JSON.parse(json)
  } catch {
    throw invalidField('payload', 'is not valid JSON')
  }
  refuseDeepValue('payload', depthOf(json))
  return json.trim()
}

export function parseCommandDocument(text: string): CommandDocument {
  const json = text.startsWith('\ufeff') ? text.slice(1) : text
  const values = parseJson(json)
  if (!fields.isObject(values)) throw new Rejection('invalid_json', 'a command must be a JSON object')

  let payload: string | undefined
  const members = rawMembers(json)
  for (const { name, text, depth } of members) {
    refuseDeepValue(COMMAND_FIELDS.includes(name) ? name : 'command', depth)
    if (name === 'payload') payload = text
  }
  if (members.length > Object.keys(values).length) throw new Rejection('invalid_json', 'the command has a field twice')
  return { values, payload }
}

/** `start` is where the text begins in the subject. */
export function parseJson(json: string, subject = 'the command', start = 0): unknown {
  try {
    return JSON.parse(json)
  } catch (error) {
    // Only the position is passed on: the rest of V8's message can quote the payload.
    const position = / at position (\d+)/.exec((error as Error).message)?.[1]
    const place = position === undefined ? '' : ` at position ${start + Number(position)}`
    throw new Rejection('invalid_json', `${subject} is not valid JSON${place}`)
  }
}

/** Checks each field of a command that was sent under `jobId`. */
export function readCommand(jobId: string, { values, payload }: CommandDocument): Command {
  fields.readJobId(jobId)
  const op = fields.readChoice('op', values.op ?? 'upsert', OPS)
  fields.refuseUnknown(values, COMMAND_FIELDS)
  if (values.job_id != null && values.job_id !== jobId) {
    throw invalidField('job_id', `is ${quote(values.job_id)}, but the command was sent for ${quote(jobId)}`)
  }
  const misplaced = Object.keys(values).find(
    (name) => values[name] != null && !ENVELOPE_FIELDS.includes(name) && !FIELDS_OF[op]?.includes(name),
  )
  if (misplaced) throw invalidField(misplaced, `has no meaning with the op "${op}"`)

  return {
    op,
    commandId: given(values.command_id, (id) => fields.readId('command_id', id, LIMITS.commandIdBytes)) ?? null,
    ifVersion: given(values.if_version, (version) => fields.readInteger('if_version', version, 0, 2 ** 53)) ?? null,
    changes: {
      type: given(values.type, fields.readType),
      payload: payload && readPayload(payload),
      runAt: values.run_at,
      delayMs: given(values.delay, (delay) => fields.readDuration('delay', delay)),
      cron: given(values.cron, (cron) => fields.readString('cron', cron)),
      timezone: given(values.timezone, (timezone) => fields.readString('timezone', timezone)),
      maxAttempts: given(values.max_attempts, (count) =>
        fields.readInteger('max_attempts', count, 1, LIMITS.maxAttempts),
      ),
      backoff: given(values.backoff, fields.readBackoff),
      timeoutMs: given(values.timeout, fields.readTimeout),
      headers: given(values.headers, fields.readHeaders),
      everyMs: given(values.every, fields.readEvery),
      startAt: values.start_at,
      endAt: values.end_at,
      maxRuns: given(values.max_runs, (count) => fields.readInteger('max_runs', count, 1, 2 ** 31 - 1)),
      misfire: given(values.misfire, (policy) => fields.readChoice('misfire', policy, MISFIRE_POLICIES)),
      overlap: given(values.overlap, (policy) => fields.readChoice('overlap', policy, OVERLAP_POLICIES)),
      spreadMs: given(values.spread, (spread) => fields.readDuration('spread', spread)),
      dst: given(values.dst, fields.readDst),
      target: given(values.target, readTarget),
    },
    scheduledTime: given(values.scheduled_time, (time) => fields.readTime('scheduled_time', time)) ?? undefined,
    range: op === 'backfill' ? readRange(values) : undefined,
  }
}

function given<Value>(value: unknown, read: (value: unknown) => Value): Value | null | undefined {
  return value == null ? value : read(value)
}

function readRange(values: CommandDocument['values']): Command['range'] {
  const [from = 0, to = 0] = ['from', 'to'].map((name) => {
    if (values[name] == null) throw invalidField(name, 'is required in a backfill')
    return fields.readTime(name, values[name])
  })
  if (to < from) throw invalidField('to', 'is before from')
  return { from, to }
}

function readPayload(payload: string): string {
  const bytes = Buffer.byteLength(payload)
  if (bytes <= LIMITS.payloadBytes) return payload
  throw invalidField('payload', `is ${bytes} bytes; the limit is ${LIMITS.payloadBytes}`, 'too_large')
}
