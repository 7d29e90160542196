import { isUtf8 } from 'node:buffer'
import type { LogRecord } from '../kafka/log-records'
import {
  BARE_COMMANDS,
  type Command,
  type CommandDocument,
  givesWholeJob,
  type Op,
  readCommand,
} from '../model/command'
import { parseCommandDocument, refuseOversizedCommand } from '../model/command-document'
import { contentOf, defineJob } from '../model/definition'
import { readJobId } from '../model/field-readers'
import { keyOfJobId, recordKeyOf } from '../model/job-id'
import { LIMITS } from '../model/limits'
import { invalidField, Rejection } from '../model/rejection'
import { withRawMember } from '../support/raw-json'
import { documentOfAvro } from './encoding/avro-command'
import type { AvroSource } from './encoding/encoding'
import { isAvro, refuseOtherFraming, unframedJson } from './encoding/framing'

/** Marks a command whose outcome an HTTP request is waiting for. */
export const REQUEST_HEADER = 'duewheel-request'
/**
 * Marks a command whose request needs the whole job back. A batch omits this: 10,000 payloads would not fit in memory.
 */
export const VIEW_HEADER = 'duewheel-view'
/** Who sent the command over HTTP. */
export const ACTOR_HEADER = 'duewheel-actor'
/** The types that the actor is limited to. Any producer can forge it, but only to its own disadvantage. */
export const TYPES_HEADER = 'duewheel-allowed-types'

/** The HTTP method of a command, and what follows the job's path. */
export function routeOf(op: Op): { method: 'POST' | 'PUT' | 'PATCH' | 'DELETE'; suffix: string } {
  if (op === 'delete') return { method: 'DELETE', suffix: '?erase=true' }
  const method = op === 'upsert' ? 'PUT' : op === 'update' ? 'PATCH' : op === 'cancel' ? 'DELETE' : 'POST'
  return { method, suffix: method === 'POST' && op !== 'create' ? `/${op}` : '' }
}

/** A record from the jobs topic: a command, or the reason why the record is not a valid command. */
export interface DecodedCommand {
  jobId: string
  command: Command | Rejection
  /** Known even for most rejected commands, so that the sender can recognise the answer. */
  commandId: string | null
}

export function decodeCommand(
  { key, value, headers = [] }: Pick<LogRecord, 'key' | 'value'> & Partial<Pick<LogRecord, 'headers'>>,
  avro: AvroSource,
): DecodedCommand {
  // One byte past the limit is enough for an overlong key to be refused.
  let jobId = key?.toString('utf8', 0, LIMITS.jobIdBytes + 1) ?? ''
  let commandId: string | null = null
  try {
    readJobId(jobId)
    if (key && !isUtf8(key)) throw invalidField('job_id', 'the record key is not UTF-8')
    if (value === null) return { jobId, command: BARE_COMMANDS.cancel, commandId }
    refuseOversizedCommand(value.length)
    refuseOtherFraming(value, headers)
    const document = isAvro(value) ? documentOfAvro(avro.read(value)) : decodeCommandDocument(unframedJson(value))
    const givenId = document.values.command_id
    if (typeof givenId === 'string' && givenId.length <= LIMITS.commandIdBytes) commandId = givenId
    if (isOfRecordKey(document.values.job_id, jobId)) jobId = readJobId(document.values.job_id)
    return { jobId, command: readCommand(jobId, document), commandId }
  } catch (error) {
    // A bug that one command triggers must not stop the whole shard.
    const command =
      error instanceof Rejection
        ? error
        : new Rejection('internal_error', `a fault in duewheel stopped this: ${String(error)}`)
    return { jobId, command, commandId }
  }
}

/** Whether the record key is `{acme}` alone, and the id is of a job with that key. */
function isOfRecordKey(jobId: unknown, recordKey: string): boolean {
  const key = typeof jobId === 'string' ? keyOfJobId(jobId) : null
  return key !== null && recordKeyOf(key) === recordKey
}

export function decodeCommandDocument(bytes: Buffer): CommandDocument {
  refuseOversizedCommand(bytes.length)
  if (bytes.length === 0) {
    throw new Rejection('invalid_json', 'the command is empty: to cancel, send a null value or {"op":"cancel"}')
  }
  if (!isUtf8(bytes)) throw new Rejection('invalid_json', 'the command is not UTF-8 text')
  return parseCommandDocument(bytes.toString())
}

/**
 * Encodes a command's record value. Throws a Rejection if a shard would reject the command regardless of its state.
 * Without `now`, a repeat rule that has no start is checked only for its spelling.
 */
export function encodeCommand(
  jobId: string,
  document: CommandDocument,
  now?: number,
  { op, changes }: Command = readCommand(jobId, document),
): string {
  const definition = givesWholeJob(op) && defineJob(jobId, changes, undefined, now)
  if (definition && definition.target) contentOf(definition, changes)
  const json = JSON.stringify({ ...document.values, op, job_id: undefined, payload: undefined })
  return document.payload === undefined ? json : withRawMember(json, 'payload', document.payload)
}
