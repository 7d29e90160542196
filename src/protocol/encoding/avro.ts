import { type Schema, Type, types } from 'avsc'
import type { Encodable } from '../../kafka/log-records'
import { isObject } from '../../model/field-readers'
import { Rejection } from '../../model/rejection'
import { TIME_TYPES, withExactLongs } from './avro-types'
import type { Encoder, Fields } from './encoding'
import { AVRO_HEADER_BYTES, AVRO_MAGIC } from './framing'

// Flat records in Confluent's framing: a zero, the schema's id, and the Avro record.

const BYTES_PER_UNIT_MAX = 3
/** The most that a field takes apart from its content: a union's branch index, and a number or a length. */
const FIELD_BYTES_MAX = 11
/** Together these bound the work that one record can cause, and how deep it can go. */
const SCHEMA_PARTS_MAX = 1000
const ITEMS_MAX = 10_000

export function avroEncoder(schema: object, id: number): Encoder {
  const type = Type.forSchema(withPayloadAsBytes(schema))
  const overheadBytes = AVRO_HEADER_BYTES + (type as types.RecordType).fields.length * FIELD_BYTES_MAX
  return (value) => new AvroValue(type, id, value as Fields, overheadBytes)
}

class AvroValue implements Encodable {
  constructor(
    private readonly type: Type,
    private readonly id: number,
    private readonly fields: Fields,
    readonly bytesMax: number,
  ) {
    for (const name in fields) this.bytesMax += contentBytesMax(fields[name])
  }

  writeTo(buffer: Buffer, start: number): number {
    buffer[start] = AVRO_MAGIC
    buffer.writeInt32BE(this.id, start + 1)
    return this.type.encode(this.fields, buffer, start + AVRO_HEADER_BYTES)
  }
}

function contentBytesMax(value: unknown): number {
  if (typeof value === 'string') return value.length * BYTES_PER_UNIT_MAX
  if (typeof value !== 'object' || value === null) return 0
  if (value instanceof Buffer) return value.length
  // A map, an array or a record, such as an execution's results.
  const parts: unknown[] = Object.entries(value).flat()
  return parts.reduce<number>((bytes, part) => bytes + FIELD_BYTES_MAX + contentBytesMax(part), FIELD_BYTES_MAX)
}

export type AvroReader = (value: Buffer) => Fields

/**
 * Reads with the writer's own schema, whatever its name. The fields are validated afterwards, as for JSON, so an older
 * schema just has missing fields and a newer schema has extra fields.
 */
export function avroReader(schema: object, id: number): AvroReader {
  if (countParts(Type.forSchema(schema as Schema), SCHEMA_PARTS_MAX) > SCHEMA_PARTS_MAX) {
    throw new RangeError('the schema is too large')
  }
  let itemsLeft = 0
  // avsc trusts an array's declared length, so ten bytes of garbage could keep it looping for hours.
  class Counted extends types.LogicalType {
    protected override _fromValue({ item }: Fields): unknown {
      if (--itemsLeft < 0) throw new RangeError('too many items')
      return item
    }
  }
  const type = Type.forSchema(withPayloadAsBytes(withCountedItems(schema) as object), {
    logicalTypes: { ...TIME_TYPES, counted: Counted },
    typeHook: withExactLongs,
  })
  return (value) => {
    itemsLeft = ITEMS_MAX
    try {
      const decoded = type.decode(value, AVRO_HEADER_BYTES)
      if (decoded.offset === value.length && isObject(decoded.value)) return decoded.value
    } catch {
      // avsc's own message can quote the payload.
    }
    throw new Rejection('invalid_avro', `the value is not a record of the schema ${id}`)
  }
}

/** Counts a named type each time it is used. A recursive type would count forever, so this stops after `countMax`. */
function countParts(type: Type, countMax: number): number {
  const {
    fields = [],
    types = [],
    itemsType,
    valuesType,
  } = type as Partial<{ fields: { type: Type }[]; types: Type[]; itemsType: Type; valuesType: Type }>
  let count = 1
  for (const part of [...fields.map(({ type }) => type), ...types, itemsType, valuesType]) {
    if (part && count <= countMax) count += countParts(part, countMax - count)
  }
  return count
}

/** Declares `payload` as bytes, which avoids decoding it. A string and bytes are the same on the wire. */
function withPayloadAsBytes(schema: object): Schema {
  const asBytes = (type: unknown): unknown =>
    Array.isArray(type) ? (type.includes('bytes') ? type : type.map(asBytes)) : type === 'string' ? 'bytes' : type
  const { fields } = schema as { fields?: Fields[] }
  return {
    ...schema,
    fields: fields?.map((field) => (field.name === 'payload' ? { ...field, type: asBytes(field.type) } : field)),
  } as Schema
}

/**
 * Wraps each array item and map value in a record of one field, so that `Counted` sees it. The bytes on the wire are
 * the same.
 */
function withCountedItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withCountedItems)
  if (!isObject(schema)) return schema
  const counted = (type: unknown): unknown =>
    type && { type: 'record', logicalType: 'counted', fields: [{ name: 'item', type: withCountedItems(type) }] }
  const { type, fields, items, values } = schema
  return {
    ...schema,
    type: withCountedItems(type),
    fields: withCountedItems(fields),
    items: counted(items),
    values: counted(values),
  }
}
