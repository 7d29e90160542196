import type { Wire } from './wire'

// The few types of Kafka's flexible versions that duewheel needs. Lengths are stored plus one, so that 0 is null.

const varint: Wire<number> = {
  write(value, output) {
    let rest = value
    for (; rest >= 0x80; rest >>>= 7) output.append(Buffer.of((rest & 0x7f) | 0x80))
    output.append(Buffer.of(rest))
  },
  read(input) {
    let value = 0
    for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = input.take(1).readUInt8()
      value += (byte & 0x7f) * scale
    }
    return value
  },
}

/** Null reads as empty. */
export const compactString: Wire<string> = {
  write(value, output) {
    varint.write(Buffer.byteLength(value) + 1, output)
    output.append(Buffer.from(value))
  },
  read: (input) => input.take(Math.max(varint.read(input) - 1, 0)).toString(),
}

export function compactArray<Item>(item: Wire<Item>): Wire<Item[]> {
  return {
    write(values, output) {
      varint.write(values.length + 1, output)
      for (const value of values) item.write(value, output)
    },
    read: (input) => Array.from({ length: Math.max(varint.read(input) - 1, 0) }, () => item.read(input)),
  }
}

/** A UUID in hex. An empty string is written as zeros, which Kafka reads as "no id". */
export const uuid: Wire<string> = {
  write: (value, output) => output.append(Buffer.from(value.padEnd(32, '0'), 'hex')),
  read: (input) => input.take(16).toString('hex'),
}

/** Kafka's optional tagged fields. duewheel writes none, and skips them when reading. */
export const tags: Wire<null> = {
  write: (_, output) => varint.write(0, output),
  read(input) {
    for (let count = varint.read(input); count > 0; count--) {
      varint.read(input)
      input.take(varint.read(input))
    }
    return null
  },
}
