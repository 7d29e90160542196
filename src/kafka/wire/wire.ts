// Kafka's request and response encoding, in its non-flexible versions.

export class Input {
  private at = 0

  constructor(readonly bytes: Buffer) {}

  /** Moves past that many bytes, and returns where they start. */
  skip(length: number): number {
    if (this.at + length > this.bytes.length) throw new RangeError('the response from Kafka ends early')
    const start = this.at
    this.at += length
    return start
  }

  take(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.at)
  }
}

const OUTPUT_CHUNK_BYTES = 1024

/** Collects a message in parts, so that large parts (record batches) need not be copied. */
export class Output {
  chunk = Buffer.allocUnsafe(OUTPUT_CHUNK_BYTES)
  private readonly parts: Buffer[] = []
  private start = 0
  private at = 0

  /** Reserves `length` bytes in `chunk`, and returns where they start. Read `chunk` afterwards: it may be replaced. */
  reserve(length: number): number {
    if (this.at + length > this.chunk.length) {
      this.cut()
      this.chunk = Buffer.allocUnsafe(Math.max(length, OUTPUT_CHUNK_BYTES))
      this.start = this.at = 0
    }
    const start = this.at
    this.at += length
    return start
  }

  append(bytes: Buffer): void {
    if (bytes.length >= OUTPUT_CHUNK_BYTES) {
      this.cut().push(bytes)
      return
    }
    const at = this.reserve(bytes.length)
    this.chunk.set(bytes, at)
  }

  /** Returns all that has been written. */
  cut(): Buffer[] {
    if (this.at > this.start) {
      this.parts.push(this.chunk.subarray(this.start, this.at))
      this.start = this.at
    }
    return this.parts
  }
}

export interface Wire<Value> {
  write(value: Value, output: Output): void
  read(input: Input): Value
}

function fixed(
  size: number,
  write: (bytes: Buffer, value: number, at: number) => unknown,
  read: (bytes: Buffer, at: number) => number,
): Wire<number> {
  return {
    write(value, output) {
      const at = output.reserve(size)
      write(output.chunk, value, at)
    },
    read: (input) => read(input.bytes, input.skip(size)),
  }
}

const signed = (size: number): Wire<number> =>
  fixed(
    size,
    (bytes, value, at) => bytes.writeIntBE(value, at, size),
    (bytes, at) => bytes.readIntBE(at, size),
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
  write: (value, output) => int8.write(Number(value), output),
  read: (input) => int8.read(input) !== 0,
}

export const nullableString: Wire<string | null> = {
  write(value, output) {
    if (value === null) return int16.write(-1, output)
    const length = Buffer.byteLength(value)
    int16.write(length, output)
    const at = output.reserve(length)
    output.chunk.write(value, at)
  },
  read(input) {
    const length = int16.read(input)
    return length < 0 ? null : input.take(length).toString()
  },
}

// `string`, `bytes` and `array` read a null as an empty value.

export const string: Wire<string> = {
  write: (value, output) => nullableString.write(value, output),
  read: (input) => nullableString.read(input) ?? '',
}

export const bytes: Wire<Buffer> = {
  write(value, output) {
    int32.write(value.length, output)
    output.append(value)
  },
  read: (input) => input.take(Math.max(int32.read(input), 0)),
}

export function array<Item>(item: Wire<Item>): Wire<Item[]> {
  return {
    write(values, output) {
      int32.write(values.length, output)
      for (const value of values) item.write(value, output)
    },
    read(input) {
      const values: Item[] = []
      for (let count = int32.read(input); count > 0; count--) values.push(item.read(input))
      return values
    },
  }
}

export function nullableArray<Item>(item: Wire<Item>): Wire<Item[] | null> {
  const present = array(item)
  return { ...present, write: (values, output) => (values ? present.write(values, output) : int32.write(-1, output)) }
}

/** Fields go on the wire in the order that they are listed. */
export function struct<Value extends object>(fields: { [Name in keyof Value]: Wire<Value[Name]> }): Wire<Value> {
  const names = Object.keys(fields) as (keyof Value)[]
  return {
    write(value, output) {
      for (const name of names) fields[name].write(value[name], output)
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
    write(values, output) {
      const lists = new Map<string, Item[]>()
      for (const value of values) {
        const list = lists.get(value.topic)
        if (list) list.push(value)
        else lists.set(value.topic, [value])
      }
      nested.write(
        Array.from(lists, ([topic, items]) => ({ topic, items })),
        output,
      )
    },
    read(input) {
      const values: (Item & { topic: string })[] = []
      for (const { topic, items } of nested.read(input)) {
        for (const value of items) values.push(Object.assign(value, { topic }))
      }
      return values
    },
  }
}

export function encode<Value>(type: Wire<Value>, value: Value): Buffer {
  const output = new Output()
  type.write(value, output)
  return Buffer.concat(output.cut())
}

export function decode<Value>(type: Wire<Value>, encoded: Buffer): Value {
  return type.read(new Input(encoded))
}
