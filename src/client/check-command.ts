// Turns the library's commands into records for Kafka, and refuses those that a server would.
import { types } from 'node:util'
import { v7 as uuidv7 } from 'uuid'
import { COMMAND_FIELD_NAMES, COMMAND_FIELDS, type CommandDocument, mayOmitJobId, readCommand } from '../model/command'
import { readRawPayload, refuseDeepValue } from '../model/command-document'
import { cycleRejection, findCycles, type LinkedJob, linksOfCommand } from '../model/cycles'
import { TIME_KIND } from '../model/field-kinds'
import { isObject, readJobId, refuseUnknown } from '../model/field-readers'
import { newJobId } from '../model/job-id'
import { invalidField, Rejection } from '../model/rejection'
import { tieCommands } from '../model/call-ties'
import { needsOf, type SettingsNeeds } from '../model/settings-needs'
import { encodeCommand } from '../protocol/commands'
import { stringifyExact } from '../support/exact-json'
import { quote } from '../support/invalid-value'
import { messageOf } from '../support/logger'
import { depthOf } from '../support/raw-json'
import { traceHeaders } from '../support/telemetry/trace-context'
import { activeTrace } from '../support/telemetry/tracing'
import { shortRandomId } from '../support/random-id'
import { calendarToWire } from './calendars'
import { camelCase } from './from-wire'
import { CommandRecord } from './job-input'
import { withCamelCaseMessage } from './rejections'

export interface CheckedCommand {
  record: CommandRecord
  links: LinkedJob | null
  needs: SettingsNeeds | null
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
    json = stringifyExact(payload)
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
    throw withCamelCaseMessage(error)
  }
}

function checkedCommandOf(given: unknown): CheckedCommand {
  const { jobId, document } = documentOf(given)
  const command = readCommand(jobId, document)
  const record: CommandRecord = { key: jobId, value: encodeCommand(jobId, document, Date.now(), command) }
  const trace = activeTrace()
  if (trace) record.headers = traceHeaders(trace)
  return { record, links: linksOfCommand(jobId, document.values), needs: needsOf(jobId, command) }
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
      throw error instanceof Rejection ? rejectionAt(index, error) : error
    }
  })
  const [cycle] = findCycles(checked.flatMap(({ links }) => links ?? []))
  if (cycle) throw cycleRejection(cycle)
  return checked
}

/** For commands that are written to Kafka, or split into batches. A server does this for any one batch. */
export function tiedTogether(checked: CheckedCommand[]): CheckedCommand[] {
  const texts = tieCommands(
    checked.map(({ record, links }) => ({ jobId: record.key, text: record.value, links })),
    shortRandomId,
  )
  for (const [index, { record }] of checked.entries()) record.value = texts[index]!
  return checked
}

export function rejectionAt(index: number, { code, message, field }: Rejection): Rejection {
  return new Rejection(code, `the job at index ${index}: ${message}`, field)
}
