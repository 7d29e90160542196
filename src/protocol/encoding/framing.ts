// What Confluent's serializers put before a value to name its schema: a zero and an id, or a one and a GUID.
import type { LogRecord } from '../../kafka/log-records'
import { Rejection } from '../../model/rejection'

/** No JSON text begins with either magic byte. */
export const AVRO_MAGIC = 0
export const AVRO_HEADER_BYTES = 5
const GUID_MAGIC = 1
const GUID_HEADER_BYTES = 17
/** Where a serializer can put those bytes instead. */
export const SCHEMA_ID_HEADER = '__value_schema_id'

const OPENING_BRACE = 0x7b

/**
 * Twice a topic's limit on an uncompressed record. A compressed record can expand to 64 MB, and parsing that would
 * block the process for seconds.
 */
export const VALUE_BYTES_MAX = 2 * 1024 * 1024

export function isAvro(value: Buffer | null): value is Buffer & { 0: typeof AVRO_MAGIC } {
  return value?.[0] === AVRO_MAGIC && value.length >= AVRO_HEADER_BYTES && !isJsonObject(value, AVRO_HEADER_BYTES)
}

/** Drops what a JSON Schema serializer puts before its JSON. The schema is not needed to read the rest. */
export function unframedJson(value: Buffer): Buffer {
  const start = value[0] === AVRO_MAGIC ? AVRO_HEADER_BYTES : value[0] === GUID_MAGIC ? GUID_HEADER_BYTES : 0
  return start > 0 && isJsonObject(value, start) ? value.subarray(start) : value
}

/** Throws a Rejection for a binary value whose schema is named in a way that duewheel does not read. */
export function refuseOtherFraming(value: Buffer, headers: LogRecord['headers']): void {
  const advice = "keep the serializer's default, which puts the schema's id before the value, or send JSON"
  // Such a value can begin with a zero by chance, and must not be read with whichever schema its next bytes name.
  if (headers.some(({ name }) => name === SCHEMA_ID_HEADER) && !isJsonObject(value, 0)) {
    throw new Rejection('unknown_schema', `the schema is named in the header ${SCHEMA_ID_HEADER}: ${advice}`)
  }
  if (value[0] === GUID_MAGIC && value.length >= GUID_HEADER_BYTES && !isJsonObject(value, GUID_HEADER_BYTES)) {
    throw new Rejection('unknown_schema', `the schema is named by a GUID: ${advice}`)
  }
}

/** An Avro record can begin with a brace by chance, so this parses all of it. */
function isJsonObject(value: Buffer, start: number): boolean {
  if (value[start] !== OPENING_BRACE || value.length > VALUE_BYTES_MAX) return false
  try {
    JSON.parse(value.toString('utf8', start))
    return true
  } catch {
    return false
  }
}
