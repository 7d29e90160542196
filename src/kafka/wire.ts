// Kafka's request and response encoding, in its non-flexible versions.

export class Input {
  constructor(
    private readonly bytes: Buffer,
    private at = 0,
  ) {}

  take(length: number): Buffer {
    if (this.at + length > this.bytes.length) throw new RangeError('the response from Kafka ends early')
    return this.bytes.subarray(this.at, (this.at += length))
  }
}

export interface Wire<Value> {
  write(value: Value, parts: Buffer[]): void
  read(input: Input): Value
}

export type ValueOf<Type> = Type extends Wire<infer Value> ? Value : never

function fixed(
  size: number,
  write: (bytes: Buffer, value: number) => unknown,
  read: (bytes: Buffer) => number,
): Wire<number> {
  return {
    write(value, parts) {
      const bytes = Buffer.allocUnsafe(size)
      write(bytes, value)
      parts.push(bytes)
    },
    read: (input) => read(input.take(size)),
  }
}

const signed = (size: number): Wire<number> =>
  fixed(
    size,
    (bytes, value) => bytes.writeIntBE(value, 0, size),
    (bytes) => bytes.readIntBE(0, size),
  )

/** Offsets, times and producer ids all stay far below 2^53, so they are plain numbers. */
export function readInt64(bytes: Buffer, at = 0): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)
}

export function writeInt64(bytes: Buffer, value: number, at = 0): void {
  const high = Math.floor(value / 2 ** 32)
  bytes.writeInt32BE(high, at)
  bytes.writeUInt32BE(value - high * 2 ** 32, at + 4)
}

export const int8 = signed(1)
export const int16 = signed(2)
export const int32 = signed(4)
export const int64 = fixed(8, writeInt64, readInt64)

export const boolean: Wire<boolean> = {
  write: (value, parts) => int8.write(Number(value), parts),
  read: (input) => int8.read(input) !== 0,
}

export const nullableString: Wire<string | null> = {
  write(value, parts) {
    int16.write(value === null ? -1 : Buffer.byteLength(value), parts)
    if (value !== null) parts.push(Buffer.from(value))
  },
  read(input) {
    const length = int16.read(input)
    return length < 0 ? null : input.take(length).toString()
  },
}

// Null reads as empty in the next three.

export const string: Wire<string> = {
  write: (value, parts) => nullableString.write(value, parts),
  read: (input) => nullableString.read(input) ?? '',
}

export const bytes: Wire<Buffer> = {
  write(value, parts) {
    int32.write(value.length, parts)
    parts.push(value)
  },
  read: (input) => input.take(Math.max(int32.read(input), 0)),
}

export function array<Item>(item: Wire<Item>): Wire<Item[]> {
  return {
    write(values, parts) {
      int32.write(values.length, parts)
      for (const value of values) item.write(value, parts)
    },
    read(input) {
      const values: Item[] = []
      for (let count = int32.read(input); count > 0; count--) values.push(item.read(input))
      return values
    },
  }
}

/** Fields go on the wire in the order that they are listed. */
export function struct<Value extends object>(fields: { [Name in keyof Value]: Wire<Value[Name]> }): Wire<Value> {
  const names = Object.keys(fields) as (keyof Value)[]
  return {
    write(value, parts) {
      for (const name of names) fields[name].write(value[name], parts)
    },
    read(input) {
      const value = {} as Value
      for (const name of names) value[name] = fields[name].read(input)
      return value
    },
  }
}

/** Kafka nests partitions under their topics. The code sees one flat list, with the topic on each item. */
export function byTopic<Item extends object>(item: Wire<Item>): Wire<(Item & { topic: string })[]> {
  const nested = array(struct({ topic: string, items: array(item) }))
  return {
    write(values, parts) {
      const topics = [...new Set(values.map(({ topic }) => topic))]
      nested.write(
        topics.map((topic) => ({ topic, items: values.filter((value) => value.topic === topic) })),
        parts,
      )
    },
    read: (input) => nested.read(input).flatMap(({ topic, items }) => items.map((value) => ({ ...value, topic }))),
  }
}

export function encode<Value>(type: Wire<Value>, value: Value): Buffer {
  const parts: Buffer[] = []
  type.write(value, parts)
  return Buffer.concat(parts)
}

const LARGE_PART_BYTES = 4096

/** As `encode`, but it leaves large parts, which are record batches, uncopied. */
export function encodeParts<Value>(type: Wire<Value>, value: Value): Buffer[] {
  const parts: Buffer[] = []
  type.write(value, parts)
  const joined: Buffer[] = []
  let small: Buffer[] = []
  for (const part of parts) {
    if (part.length < LARGE_PART_BYTES) {
      small.push(part)
    } else {
      joined.push(Buffer.concat(small), part)
      small = []
    }
  }
  return [...joined, Buffer.concat(small)]
}

export function decode<Value>(type: Wire<Value>, encoded: Buffer): Value {
  return type.read(new Input(encoded))
}
