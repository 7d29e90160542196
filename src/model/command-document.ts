import { depthOf, rawMembers } from '../support/raw-json'
import { COMMAND_FIELD_NAMES, type CommandDocument } from './command'
import { isObject } from './field-readers'
import { LIMITS } from './limits'
import { invalidField, Rejection } from './rejection'

// Parses a command's JSON and checks its size and depth, before its fields are checked.

export function refuseOversizedCommand(bytes: number): void {
  if (bytes <= LIMITS.commandBytes) return
  throw new Rejection('too_large', `the command is ${bytes} bytes; a payload may have up to ${LIMITS.payloadBytes}`)
}

export function refuseDeepValue(field: string, depth: number): void {
  if (depth > LIMITS.payloadDepth) {
    throw invalidField(field, `is nested more than ${LIMITS.payloadDepth} levels deep`, 'too_large')
  }
}

/** Checks a payload that came as JSON text of its own, and not inside a command. */
export function readRawPayload(json: string): string {
  try {
    JSON.parse(json)
  } catch {
    throw invalidField('payload', 'is not valid JSON')
  }
  refuseDeepValue('payload', depthOf(json))
  return json.trim()
}

/** In a file, `raw_payload` is the payload's JSON in a string, which keeps what the file's own syntax cannot. */
export function withRawPayload(document: CommandDocument): CommandDocument {
  const { raw_payload: json, ...values } = document.values
  if (json === undefined) return document
  if (typeof json !== 'string') throw invalidField('raw_payload', 'must be a string that holds JSON')
  if (document.payload !== undefined) throw invalidField('raw_payload', 'is another way to give payload: give only one')
  return { values, payload: readRawPayload(json) }
}

export function parseCommandDocument(text: string): CommandDocument {
  const json = text.startsWith('\ufeff') ? text.slice(1) : text
  const values = parseJson(json)
  if (!isObject(values)) throw new Rejection('invalid_json', 'a command must be a JSON object')

  let payload: string | undefined
  const members = rawMembers(json)
  for (const { name, text, depth } of members) {
    refuseDeepValue(COMMAND_FIELD_NAMES.includes(name) ? name : 'command', depth)
    if (name === 'payload') payload = text
  }
  if (members.length > Object.keys(values).length) throw new Rejection('invalid_json', 'the command has a field twice')
  return { values, payload }
}

/** `start` is where `json` begins in the larger text that `subject` names, for the position in the error message. */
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
