// Avro's types that avsc would misread or refuse by itself.
import { type ForSchemaOptions, type Schema, types } from 'avsc'
import { isObject } from '../../model/field-readers'
import { DAY_MS } from '../../model/time/duration'
import { TIME_MAX } from '../../model/time/time'

type Long = number | bigint

/** avsc's own long throws beyond 2^53, even in a field that nobody reads. This one gives a BigInt there. */
const EXACT_LONG = types.LongType.__with({
  fromBuffer(bytes: Buffer): Long {
    const exact = bytes.readBigInt64LE()
    return Number.isSafeInteger(Number(exact)) ? Number(exact) : exact
  },
  toBuffer(value: Long): Buffer {
    const bytes = Buffer.alloc(8)
    bytes.writeBigInt64LE(BigInt(value))
    return bytes
  },
  fromJSON: Number,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint' || Number.isSafeInteger(value),
  compare: (left: Long, right: Long) => Number(left > right) - Number(left < right),
})

function logicalType(read: (value: Long) => unknown): typeof types.LogicalType {
  return class extends types.LogicalType {
    constructor(schema: Schema, options?: Partial<ForSchemaOptions>) {
      // After a throw avsc ignores the logical type, as Avro's specification asks.
      if (!isObject(schema) || (schema.type !== 'long' && schema.type !== 'int')) throw new TypeError('not an integer')
      // An int is written as a long is.
      super(schema, { ...options, typeHook: () => EXACT_LONG })
    }

    protected override _fromValue(value: Long): unknown {
      return read(value)
    }
  }
}

/** Rounds up, since a job must never run before its time. */
function toMs(value: Long, unitsPerMs: bigint): number {
  return Number((BigInt(value) + unitsPerMs - 1n) / unitsPerMs)
}

/** A time with no offset, which the command's `timezone` then places. What is no such time stays a number, and is refused. */
function wallTime(wallMs: number): string | number {
  return wallMs >= 0 && wallMs <= TIME_MAX ? new Date(wallMs).toISOString().slice(0, -1) : wallMs
}

/** Each gives what a JSON command would have in its place. `timestamp-millis` needs no help. */
export const TIME_TYPES = {
  'timestamp-micros': logicalType((value) => toMs(value, 1000n)),
  'timestamp-nanos': logicalType((value) => toMs(value, 1_000_000n)),
  'local-timestamp-millis': logicalType((value) => wallTime(Number(value))),
  'local-timestamp-micros': logicalType((value) => wallTime(toMs(value, 1000n))),
  'local-timestamp-nanos': logicalType((value) => wallTime(toMs(value, 1_000_000n))),
  date: logicalType((days) => wallTime(Number(days) * DAY_MS)),
}

/** A `typeHook` that makes the other longs exact too. */
export const withExactLongs: ForSchemaOptions['typeHook'] = (schema: unknown) => {
  const { type, logicalType } = isObject(schema) ? schema : { type: schema, logicalType: undefined }
  return type === 'long' && !Object.hasOwn(TIME_TYPES, String(logicalType)) ? EXACT_LONG : undefined
}
