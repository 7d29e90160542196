import { stringifyExact } from '../support/exact-json'
import { closest, distance } from 'fastest-levenshtein'
import { quote } from '../support/invalid-value'
import { LIMITS } from './limits'
import { inField, invalidField, Rejection } from './rejection'
import { parseDuration } from './time/duration'
import { parseTime } from './time/time'

// Each function here checks one kind of field in a command, and returns its value or throws a Rejection.

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/**
 * Makes text safe to put in an event. PostgreSQL rejects a zero byte, which would stop a sink connector permanently.
 */
export function sanitize(text: string): string {
  return text.isWellFormed() && !text.includes('\0') ? text : text.toWellFormed().replaceAll('\0', '\ufffd')
}

/** The known name that `name` is probably a typo of, if any. */
export function nearest(name: string, known: readonly string[]): string | null {
  if (known.length === 0) return null
  const written = name.slice(0, 40).toLowerCase()
  const longer = written.length > 1 ? known.find((name) => name.toLowerCase().endsWith(written)) : undefined
  const lowered = known.map((name) => name.toLowerCase())
  const best = longer ?? known[lowered.indexOf(closest(written, lowered))]!
  return longer !== undefined || distance(written, best.toLowerCase()) <= Math.max(2, written.length / 2) ? best : null
}

/** "did you mean …?" if a known name is near, else the list of them. */
export function suggest(name: string, known: readonly string[]): string {
  const meant = nearest(name, known)
  return meant === null ? `expected one of ${known.join(', ')}` : `did you mean "${meant}"?`
}

export function refuseUnknown(object: object, known: readonly string[], prefix = ''): void {
  for (const name of Object.keys(object)) {
    if (known.includes(name)) continue
    const field = prefix + name.slice(0, 100).toWellFormed()
    throw new Rejection('unknown_field', `unknown field ${quote(field)}: ${suggest(name, known)}`, field)
  }
}

export function readString(field: string, value: unknown): string {
  if (typeof value !== 'string') throw invalidField(field, `expected a string, got ${quote(value)}`)
  return value
}

export function readId(field: string, value: unknown, bytesMax: number): string {
  const id = readString(field, value)
  if (id === '') throw invalidField(field, 'is empty')
  if (Buffer.byteLength(id) > bytesMax) throw invalidField(field, `is longer than ${bytesMax} bytes`)
  if (/\p{Cc}/u.test(id)) throw invalidField(field, `${quote(id)} has a control character`)
  if (!id.isWellFormed()) throw invalidField(field, `${quote(id)} is not valid Unicode`)
  return id
}

export function readJobId(value: unknown): string {
  return readId('job_id', value, LIMITS.jobIdBytes)
}

export function readType(value: unknown): string {
  return readTypeIn('type', value)
}

export function readTypeIn(field: string, value: unknown): string {
  const type = readString(field, value)
  if (type.length > LIMITS.typeLength || !/^[\w.-]+$/.test(type)) {
    throw invalidField(field, `${quote(type)} must be 1 to ${LIMITS.typeLength} of A-Z a-z 0-9 . _ -`)
  }
  return type
}

export function readNumber(field: string, value: unknown, min: number, max: number): number {
  if (typeof value === 'number' && value >= min && value <= max) return value
  throw invalidField(field, `expected a number from ${min} to ${max}, got ${quote(value)}`)
}

export function readFlag(field: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw invalidField(field, `expected true or false, got ${quote(value)}`)
  return value
}

export function readInteger(field: string, value: unknown, min: number, max: number): number {
  if (Number.isInteger(value)) return readNumber(field, value, min, max)
  throw invalidField(field, `expected a whole number, got ${quote(value)}`)
}

export function readChoice<Choice extends string>(field: string, value: unknown, choices: readonly Choice[]): Choice {
  const name = readString(field, value)
  const choice = choices.find((choice) => choice === name)
  if (choice) return choice
  throw invalidField(field, `${quote(name)} is unknown: ${suggest(name, choices)}`)
}

export function readTime(field: string, value: unknown, timezone: string | null = null): number {
  return inField(field, () => parseTime(value, timezone))
}

export function readDuration(field: string, value: unknown): number {
  return inField(field, () => parseDuration(value))
}

/** Headers are kept as a list of these, because an object is not safe with a name such as `__proto__`. */
export interface Header {
  name: string
  value: string
}

/** Sorted by name, so that the order in which they were written makes no difference. */
export function readHeaders(value: unknown): Header[] {
  if (!isObject(value)) throw invalidField('headers', `expected an object of strings, got ${quote(value)}`)
  if (Buffer.byteLength(stringifyExact(value) ?? '') > LIMITS.headersBytes) {
    throw invalidField('headers', `are larger than ${LIMITS.headersBytes} bytes`, 'too_large')
  }
  return Object.keys(value)
    .sort()
    .map((name) => ({ name: name.toWellFormed(), value: readString('headers', value[name]).toWellFormed() }))
}
