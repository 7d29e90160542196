// Turns what a YAML parser has guessed about unquoted values into what each field means by them.
import type { CommandDocument } from '../../model/command'
import { refuseDeepValue, withRawPayload } from '../../model/command-document'
import { isObject } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import { invalidField, Rejection } from '../../model/rejection'

/** A number with its text, so that the id `007` keeps its zeros, and a payload keeps all the digits of a large id. */
export class WrittenNumber {
  constructor(
    readonly text: string,
    readonly value: number,
  ) {}
}

const TEXT_FIELDS = ['job_id', 'type', 'key', 'calendar', 'raw_payload']
const FLAG_FIELDS = ['paused', 'paced', 'ordered']
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/
/** No field but the payload goes deeper than `keys: {acme: {rate: 5/s}}`. */
const FIELD_DEPTH_MAX = 3

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return isObject(value) && !(value instanceof WrittenNumber)
}

export function asText(value: unknown): unknown {
  return value instanceof WrittenNumber ? value.text : typeof value === 'boolean' ? String(value) : value
}

export function documentOfEntry(entry: unknown): CommandDocument {
  if (!isPlainObject(entry)) {
    throw new Rejection('invalid_field', 'expected a map of fields, like {type: email, cron: "0 9 * * *"}')
  }
  const { payload, id, ...fields } = entry
  if (id !== undefined && fields.job_id !== undefined) {
    throw invalidField('id', 'is the same field as job_id: give only one')
  }
  const values = valueOfField('', id === undefined ? fields : { ...fields, job_id: id }, 0) as CommandDocument['values']
  return withRawPayload({ values, payload: payload === undefined ? undefined : jsonOfPayload(payload, 0) })
}

function valueOfField(name: string, value: unknown, depth: number): unknown {
  if (depth > FIELD_DEPTH_MAX) throw invalidField(name, 'is nested too deeply')
  if (Array.isArray(value)) return value.map((item) => valueOfField(name, item, depth + 1))
  if (isPlainObject(value)) {
    const members = Object.entries(value).map(([member, item]) => [
      member,
      name === 'headers' ? asText(item) : valueOfField(member, item, depth + 1),
    ])
    return Object.fromEntries(members)
  }
  if (TEXT_FIELDS.includes(name)) return asText(value)
  // These were true and false in YAML 1.1, which many tools still write.
  if (FLAG_FIELDS.includes(name) && typeof value === 'string' && /^(yes|no|on|off)$/i.test(value)) {
    return /^(yes|on)$/i.test(value)
  }
  return value instanceof WrittenNumber ? value.value : value
}

function jsonOfPayload(value: unknown, depth: number): string {
  refuseDeepValue('payload', depth)
  if (value instanceof WrittenNumber) return jsonOfNumber(value)
  if (typeof value !== 'object' || value === null) return JSON.stringify(value)
  let json = ''
  for (const [name, member] of Object.entries(value)) {
    json += `${json && ','}${Array.isArray(value) ? '' : `${JSON.stringify(name)}:`}${jsonOfPayload(member, depth + 1)}`
    if (json.length > LIMITS.payloadBytes) {
      throw invalidField('payload', `is over ${LIMITS.payloadBytes} bytes`, 'too_large')
    }
  }
  return Array.isArray(value) ? `[${json}]` : `{${json}}`
}

function jsonOfNumber({ text, value }: WrittenNumber): string {
  if (JSON_NUMBER.test(text)) return text
  // A postcode such as 01234, or a phone number such as +4930123, would silently lose its first character.
  if (/^(\+|-?0\d)/.test(text) || !Number.isFinite(value)) {
    throw invalidField('payload', `${text} could be a number or text: put it in quotes, or write it as JSON would`)
  }
  return String(/^0[xo]/.test(text) ? BigInt(text) : value)
}
