import { quote } from '../schedule/invalid-value'
import type { Changes } from './definition'
import * as fields from './fields'
import { LIMITS } from './limits'
import { depthOf, rawMembers } from './raw-json'
import { invalidField, Rejection } from './rejection'

export const OPS = ['upsert', 'create', 'update', 'cancel'] as const
export type Op = (typeof OPS)[number]

export interface Command {
  op: Op
  commandId: string | null
  /** Apply it only if the job has this version; 0 means that the job must not exist. */
  ifVersion: number | null
  changes: Changes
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
]
export const COMMAND_FIELDS = [...ENVELOPE_FIELDS, ...JOB_FIELDS]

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

export function parseJson(json: string, subject = 'the command'): unknown {
  try {
    return JSON.parse(json)
  } catch (error) {
    // Only the position is passed on: the rest of V8's message can quote the payload.
    const position = / at position \d+/.exec((error as Error).message)?.[0] ?? ''
    throw new Rejection('invalid_json', `${subject} is not valid JSON${position}`)
  }
}

/** Checks each field of a command that was sent under `jobId`. */
export function readCommand(jobId: string, { values, payload }: CommandDocument): Command {
  fields.readJobId(jobId)
  const op = readOp(values.op ?? 'upsert')
  fields.refuseUnknown(values, COMMAND_FIELDS)
  if (values.job_id != null && values.job_id !== jobId) {
    throw invalidField('job_id', `is ${quote(values.job_id)}, but the command was sent for ${quote(jobId)}`)
  }
  const misplaced = op === 'cancel' && JOB_FIELDS.find((name) => values[name] != null)
  if (misplaced) throw invalidField(misplaced, `has no meaning in a ${op}`)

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
    },
  }
}

function given<Value>(value: unknown, read: (value: unknown) => Value): Value | null | undefined {
  return value == null ? value : read(value)
}

function readOp(value: unknown): Op {
  const name = fields.readString('op', value)
  const op = OPS.find((op) => op === name)
  if (!op) throw invalidField('op', `${quote(name)} is unknown: ${fields.suggest(name, OPS)}`)
  return op
}

function readPayload(payload: string): string {
  const bytes = Buffer.byteLength(payload)
  if (bytes <= LIMITS.payloadBytes) return payload
  throw invalidField('payload', `is ${bytes} bytes; the limit is ${LIMITS.payloadBytes}`, 'too_large')
}
