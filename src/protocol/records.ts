// Executions, dead letters, control records and status events, as records. A decoder returns null for garbage.
import type { LogRecord, OutgoingRecord } from '../kafka/log-records'
import { readAllowedTypes } from '../model/access'
import { endOfLogs } from '../model/attempt-logs'
import { whyCheckpointIsRefused } from '../model/checkpoints'
import {
  type ControlRecord,
  type DeadLetter,
  type Execution,
  type Report,
  REPORT_NAMES,
  runKey,
  type StatusEvent,
} from '../model/events'
import { type Header, isObject, sanitize } from '../model/field-readers'
import { splitFollowUps } from '../model/follow-ups'
import { shortenError } from '../model/error-patterns/stack-frames'
import { LIMITS } from '../model/limits'
import { Rejection } from '../model/rejection'
import { stringifyExact } from '../support/exact-json'
import { rawMember } from '../support/raw-json'
import type { AvroSource, Encoder, Fields } from './encoding/encoding'
import { isAvro, refuseOtherFraming, unframedJson, VALUE_BYTES_MAX } from './encoding/framing'
import { readUsualExecution } from './usual-records'

const CLOSING_BRACE = 0x7d
/** The payload is an execution's last field, so that a worker can parse the other fields without scanning it. */
const PAYLOAD_NAME = Buffer.from(',"payload":')

/**
 * Marks the servers' events, because Kafka Connect can filter by a header but not by a field. The header has a value
 * because Debezium's sink fails on a header without one.
 */
export const SERVER_HEADER = 'duewheel-server'
const SERVER_HEADERS = [{ name: Buffer.from(SERVER_HEADER), value: Buffer.from('1') }]

export function encodeExecution(execution: Execution | DeadLetter, headers: Header[], encode: Encoder): OutgoingRecord {
  return { key: runKey(execution.job_id, execution.scheduled_time), value: encode(execution), headers }
}

export function encodeControlRecord(record: ControlRecord, encode: Encoder): OutgoingRecord {
  return { key: runKey(record.job_id, record.scheduled_time), value: encode(record) }
}

export function encodeEvent(event: StatusEvent, encode: Encoder): OutgoingRecord {
  return { key: event.job_id, value: encode(event), headers: event.event_id === undefined ? undefined : SERVER_HEADERS }
}

/** The returned payload may share memory with `value`, and has not been validated. */
export function decodeExecution(value: Buffer | null, avro: AvroSource): Execution | null {
  if (isAvro(value)) return checkExecution(readAvro(value, avro))
  const headEnd = value?.indexOf(PAYLOAD_NAME) ?? -1
  if (!value || headEnd < 0 || value[value.length - 1] !== CLOSING_BRACE) return null
  const head = value.toString('utf8', 0, headEnd)
  const payload = value.subarray(headEnd + PAYLOAD_NAME.length, value.length - 1)
  return readUsualExecution(head, payload) ?? checkExecution({ ...parseObject(`${head}}`), payload })
}

function checkExecution(fields: Fields | null): Execution | null {
  if (!fields || !namesAnExecution(fields) || typeof fields.type !== 'string') return null
  if (!isAttempt(fields.attempt) || !isCount(fields.max_attempts) || !isCount(fields.timeout_ms)) return null
  if (!isCount(fields.not_before)) fields.not_before = undefined
  if (!isCount(fields.expires_at)) fields.expires_at = undefined
  if (!isCount(fields.closes_at)) fields.closes_at = undefined
  if (!isName(fields.calendar) || !isName(fields.timezone)) fields.calendar = undefined
  if (typeof fields.checkpoint !== 'string') fields.checkpoint = undefined
  if (typeof fields.callback !== 'string') fields.callback = undefined
  return fields.payload instanceof Buffer ? (fields as unknown as Execution) : null
}

const CONTROL_OPS: unknown[] = ['abort', 'confirm', 'decline', 'postpone'] satisfies ControlRecord['op'][]

export function decodeControlRecord(value: Buffer | null, avro: AvroSource): ControlRecord | null {
  const fields = readFields(value, avro)
  return fields && CONTROL_OPS.includes(fields.op) && namesAnExecution(fields)
    ? (fields as unknown as ControlRecord)
    : null
}

/** An optional field of the result may be null instead of undefined. */
export function decodeEvent(value: Buffer | null, avro: AvroSource): StatusEvent | null {
  const fields = readFields(value, avro)
  if (typeof fields?.event !== 'string' || typeof fields.job_id !== 'string') return null
  const jsonOf = (name: string): string | undefined =>
    isAvro(value) ? stringifyExact(fields[name]) : rawMember(String(unframedJson(value!)), name)
  // A worker that sends the result itself, rather than a string of JSON, is understood too.
  if (fields.result != null && !isJsonText(fields.result)) fields.result = jsonOf('result')
  if (fields.checkpoint != null && !isJsonText(fields.checkpoint)) fields.checkpoint = jsonOf('checkpoint')
  if (fields.follow_ups != null && typeof fields.follow_ups !== 'string') fields.follow_ups = jsonOf('follow_ups')
  return fields as unknown as StatusEvent
}

/** Why a record's value cannot be decoded, if the cause is its schema or its framing. */
export function schemaFaultOf({ value, headers }: LogRecord, avro: AvroSource): string | undefined {
  if (!value || value.length > VALUE_BYTES_MAX) return undefined
  try {
    refuseOtherFraming(value, headers)
    if (isAvro(value)) avro.read(value)
    return undefined
  } catch (error) {
    if (error instanceof Rejection) return error.message
    throw error
  }
}

export function isReport(event: StatusEvent): boolean {
  return (REPORT_NAMES as readonly string[]).includes(event.event)
}

/** Keeps the valid fields of a worker's report, so that one malformed field does not lose the job's result. */
export function readReport(event: StatusEvent): Report | null {
  if (!namesAnExecution(event)) return null
  const { at, started_at, duration_ms, lease_ms, delay_ms, progress, retry, result } = event
  const isTooLarge = result != null && Buffer.byteLength(result) > LIMITS.resultBytes
  return {
    event: event.event as Report['event'],
    job_id: event.job_id,
    scheduled_time: event.scheduled_time as number,
    token: event.token as string,
    attempt: isAttempt(event.attempt) ? event.attempt : undefined,
    at: countOrNothing(at),
    started_at: countOrNothing(started_at),
    duration_ms: countOrNothing(duration_ms),
    lease_ms: countOrNothing(lease_ms),
    delay_ms: countOrNothing(delay_ms),
    progress: Number.isFinite(progress) ? progress : undefined,
    retry: retry === false ? retry : undefined,
    hold_key: event.hold_key === true ? true : undefined,
    type: shortText(event.type, LIMITS.typeLength),
    owner: shortText(event.owner, LIMITS.ownerLength),
    error: typeof event.error === 'string' ? sanitize(shortenError(event.error, LIMITS.errorLength)) : undefined,
    code: shortText(event.code, LIMITS.typeLength),
    stack: shortText(event.stack, LIMITS.stackLength),
    logs: readLogs(event.logs),
    handed_back: event.handed_back === true ? true : undefined,
    question_id: event.event === 'attempt.asked' && isName(event.question_id) ? event.question_id : undefined,
    result: isTooLarge ? undefined : (result ?? undefined),
    result_dropped: isTooLarge || event.result_dropped === true ? true : undefined,
    ...(event.follow_ups != null && event.event === 'attempt.succeeded' && readFollowUps(event.follow_ups)),
    ...(event.allowed_types != null && { allowed_types: readAllowedTypes(event.allowed_types) }),
    ...(event.callback === true && { callback: true }),
    ...(event.checkpoint != null && event.event !== 'attempt.succeeded' && readCheckpoint(event.checkpoint)),
  }
}

/** One that is too large fails the run, since a handler would otherwise rely on what was never saved. */
function readCheckpoint(checkpoint: string): Partial<Report> {
  const error = whyCheckpointIsRefused(checkpoint)
  return error === null ? { checkpoint } : { event: 'attempt.failed', retry: false, code: 'invalid_checkpoint', error }
}

function readLogs(logs: unknown): string | undefined {
  const text = Array.isArray(logs) ? logs.filter((line) => typeof line === 'string').join('\n') : logs
  return typeof text === 'string' && text !== '' ? sanitize(endOfLogs(text)) : undefined
}

/** A success whose follow-ups cannot be delivered becomes a failure, since dropping them would lose work silently. */
function readFollowUps(json: string): Partial<Report> {
  try {
    return splitFollowUps(json).length > 0 ? { follow_ups: json } : {}
  } catch (error) {
    if (!(error instanceof Rejection)) throw error
    const failure = { code: 'invalid_follow_up', error: shortText(error.message, LIMITS.errorLength) }
    return { event: 'attempt.failed', retry: false, result: undefined, ...failure }
  }
}

export function readFields(value: Buffer | null, avro: AvroSource): Fields | null {
  if (value && value.length > VALUE_BYTES_MAX) return null
  return isAvro(value) ? readAvro(value, avro) : value && parseObject(unframedJson(value).toString())
}

function readAvro(value: Buffer, avro: AvroSource): Fields | null {
  try {
    return avro.read(value)
  } catch (error) {
    if (error instanceof Rejection) return null
    throw error
  }
}

function parseObject(json: string): Fields | null {
  try {
    const value: unknown = JSON.parse(json)
    return isObject(value) ? value : null
  } catch {
    return null
  }
}

function isJsonText(value: unknown): boolean {
  try {
    return typeof value === 'string' && JSON.parse(value) !== undefined
  } catch {
    return false
  }
}

function namesAnExecution({
  job_id,
  scheduled_time,
  token,
}: {
  job_id?: unknown
  scheduled_time?: unknown
  token?: unknown
}): boolean {
  return isName(job_id) && isName(token) && isCount(scheduled_time) && Number.isInteger(scheduled_time)
}

function isName(name: unknown): boolean {
  return typeof name === 'string' && name.length <= LIMITS.jobIdBytes && name.isWellFormed()
}

/** Small enough that a time plus a duration is still a valid time. */
const COUNT_MAX = 2 ** 48

function isCount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0 && value < COUNT_MAX
}

/** An attempt number must fit Avro's 32-bit `int`. */
function isAttempt(value: unknown): value is number {
  return isCount(value) && (value | 0) === value
}

function countOrNothing(value: unknown): number | undefined {
  return isCount(value) ? Math.round(value) : undefined
}

function shortText(value: unknown, lengthMax: number): string | undefined {
  return typeof value === 'string' ? sanitize(value.slice(0, lengthMax)) : undefined
}
