import { quote } from '../support/invalid-value'
import * as json from '../support/json-schema'
import * as readers from './field-readers'
import { invalidField } from './rejection'
import { formatDuration } from './time/duration'

/** A kind of value that a field can have: how it is checked, and how it is shown when the job is read back. */
export interface FieldKind<Value = unknown, Shown = unknown> {
  /** Checks a non-null value from a command. Throws a Rejection if the value is invalid. */
  read(field: string, value: unknown): Value
  show(value: Value): Shown
  /** The schema of what `read` takes. */
  schema: json.JsonSchema
  /** The schema of what `show` returns. */
  shownSchema: json.JsonSchema
  /** Stands for the value in the command line's help, as in `--delay <duration>`. */
  placeholder: string
  /** Set for an object with named members. */
  members?: Record<string, Member>
}

/** A field of a command, or a member of one. */
export interface Field {
  kind: FieldKind
  /** One sentence, for the JSON Schema, the OpenAPI document and the command line's help. */
  description: string
  /** The value that applies if the field is left out. */
  default?: unknown
}

export interface Member extends Field {
  /** The member's name in the value that `read` returns. */
  property: string
  isRequired?: true
  /** The member's command-line flag, if it has one. */
  flag?: string
}

export function textKind(
  placeholder: string,
  read: (field: string, value: unknown) => string = readers.readString,
  bounds: json.JsonSchema = {},
): FieldKind<string, string> {
  return { read, show: (text) => text, schema: { ...json.text, ...bounds }, shownSchema: json.text, placeholder }
}

export function choiceKind<const Choice extends string>(choices: readonly Choice[]): FieldKind<Choice, Choice> {
  return {
    read: (field, value) => readers.readChoice(field, value, choices),
    show: (choice) => choice,
    schema: json.oneOf(choices),
    shownSchema: json.text,
    placeholder: choices.join('|'),
  }
}

/** With no maximum, a count must still fit the 32 bits that it is stored in. */
export function countKind(minimum: number, maximum?: number): FieldKind<number, number> {
  return {
    read: (field, value) => readers.readInteger(field, value, minimum, maximum ?? 2 ** 31 - 1),
    show: (count) => count,
    schema: { type: 'integer', minimum, ...(maximum !== undefined && { maximum }) },
    shownSchema: json.count,
    placeholder: 'n',
  }
}

export function numberKind(minimum: number, maximum: number): FieldKind<number, number> {
  return {
    read: (field, value) => readers.readNumber(field, value, minimum, maximum),
    show: (number) => number,
    schema: json.number,
    shownSchema: json.number,
    placeholder: 'number',
  }
}

/** A duration is written as `90s` or `1h30m`, and stored as milliseconds. */
export function durationKind(minimumMs = 0): FieldKind<number, string> {
  return {
    read(field, value) {
      const durationMs = readers.readDuration(field, value)
      if (durationMs >= minimumMs) return durationMs
      throw invalidField(field, minimumMs === 1 ? 'must be longer than zero' : `must be at least ${minimumMs}ms`)
    },
    show: formatDuration,
    schema: json.text,
    shownSchema: json.text,
    placeholder: 'duration',
  }
}

/** A time is written as ISO 8601 or epoch milliseconds, and stored as epoch milliseconds. */
export const TIME_KIND: FieldKind<number, string> = {
  read: readers.readTime,
  show: (time) => new Date(time).toISOString(),
  schema: { type: ['string', 'number'] },
  shownSchema: json.time,
  placeholder: 'time',
}

export const HEADERS_KIND: FieldKind<readers.Header[], Record<string, string>> = {
  read: (_, value) => readers.readHeaders(value),
  show: (headers) => Object.fromEntries(headers.map(({ name, value }) => [name, value])),
  schema: { type: 'object', additionalProperties: json.text },
  shownSchema: { type: 'object', additionalProperties: json.text },
  placeholder: 'name=value',
}

/** `example` appears in the error for a value that is not an object. `check` validates the members together. */
export function objectKind<Value extends object, Shown extends object>(
  example: string,
  members: Record<keyof Shown, Member & { property: keyof Value }>,
  check?: (value: Value) => void,
): FieldKind<Value, Shown> {
  const entries = Object.entries<Member>(members)
  const mapMembers = <Result>(map: (member: Member) => Result): Record<string, Result> =>
    Object.fromEntries(entries.map(([name, member]) => [name, map(member)]))
  const required = entries.filter(([, { isRequired }]) => isRequired).map(([name]) => name)
  return {
    read(field, given) {
      if (!readers.isObject(given)) throw invalidField(field, `expected an object like ${example}, got ${quote(given)}`)
      readers.refuseUnknown(given, Object.keys(members), `${field}.`)
      const value: Record<string, unknown> = {}
      for (const [name, member] of entries) {
        const isAbsent = given[name] == null && !member.isRequired
        value[member.property] = isAbsent ? (member.default ?? null) : member.kind.read(`${field}.${name}`, given[name])
      }
      check?.(value as Value)
      return value as Value
    },
    show: (value) => mapMembers((member) => showField(member, value[member.property as keyof Value])) as Shown,
    schema: {
      type: 'object',
      ...(required.length > 0 && { required }),
      properties: mapMembers((member) => inputSchemaOf(member, member.isRequired)),
      additionalProperties: false,
    },
    shownSchema: json.objectOf(
      mapMembers(({ kind, isRequired, default: fallback }) =>
        isRequired || fallback !== undefined ? kind.shownSchema : json.orNull(kind.shownSchema),
      ),
    ),
    placeholder: 'json',
    members,
  }
}

/** A field that is not set is shown as its default, or else as null. */
export function showField({ kind, default: fallback }: Field, value: unknown): unknown {
  const effective = value ?? fallback
  return effective === undefined ? null : kind.show(effective)
}

/** The field's description, with its default where that is a single value. */
export function descriptionOf(field: Field): string {
  const shown = showField(field, null)
  const hasPlainDefault = typeof shown === 'string' || typeof shown === 'number'
  return hasPlainDefault ? `${field.description} The default is ${shown}.` : field.description
}

export function inputSchemaOf(field: Field, isRequired = false): json.JsonSchema {
  const { schema } = field.kind
  return json.described(descriptionOf(field), isRequired ? schema : json.orNull(schema))
}
