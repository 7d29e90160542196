import type { Encodable } from '../../kafka/log-records'

const QUOTE = 0x22
const COMMA = 0x2c
const ZERO = 0x30
const COLON = 0x3a
const BACKSLASH = 0x5c
const OPENING_BRACE = 0x7b
const CLOSING_BRACE = 0x7d

/** The longest that one UTF-16 unit becomes in JSON, as in `\u0000`. */
const BYTES_PER_UNIT_MAX = 6
/** Enough for a member's name, its punctuation and any number. */
const MEMBER_BYTES_MAX = 64
/** `JSON.stringify` is faster for text that is longer than this. */
const SHORT_TEXT_MAX = 100
const BILLION = 1e9

/** A buffer is JSON already. Names are short, and need no escaping. */
type Members = Record<string, string | number | boolean | Buffer | undefined>

/**
 * An object with no nesting, which writes the same bytes as `JSON.stringify`, but directly into a record batch. Each
 * job produces five such records, so this saves five strings for each job.
 */
export class FlatJson implements Encodable {
  readonly bytesMax: number = 2
  private readonly members: Members

  constructor(object: object) {
    const members = (this.members = object as Members)
    for (const name in members) {
      const value = members[name]
      this.bytesMax += MEMBER_BYTES_MAX
      if (typeof value === 'string') this.bytesMax += value.length * BYTES_PER_UNIT_MAX
      else if (typeof value === 'object') this.bytesMax += value.length
    }
  }

  writeTo(buffer: Buffer, start: number): number {
    const { members } = this
    let at = start
    buffer[at++] = OPENING_BRACE
    for (const name in members) {
      const value = members[name]
      if (value === undefined) continue
      if (at > start + 1) buffer[at++] = COMMA
      at = writeText(buffer, at, name)
      buffer[at++] = COLON
      if (typeof value === 'string') at = writeText(buffer, at, value)
      else if (typeof value === 'object') at = writeBytes(buffer, at, value)
      else if (isCount(value)) at = writeCount(buffer, at, value)
      else at = writeAnything(buffer, at, value)
    }
    buffer[at++] = CLOSING_BRACE
    return at
  }
}

function writeAnything(buffer: Buffer, at: number, value: string | number | boolean): number {
  return at + buffer.write(JSON.stringify(value), at)
}

function writeBytes(buffer: Buffer, at: number, bytes: Buffer): number {
  buffer.set(bytes, at)
  return at + bytes.length
}

function writeText(buffer: Buffer, start: number, text: string): number {
  const { length } = text
  if (length > SHORT_TEXT_MAX) return writeAnything(buffer, start, text)
  for (let index = 0; index < length; index++) {
    const code = text.charCodeAt(index)
    if (code < 0x20 || code > 0x7f || code === QUOTE || code === BACKSLASH) return writeAnything(buffer, start, text)
    buffer[start + 1 + index] = code
  }
  buffer[start] = buffer[start + 1 + length] = QUOTE
  return start + length + 2
}

function isCount(value: number | boolean): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0
}

/** Writes a large number in two halves, so that each half can use 32-bit arithmetic. */
function writeCount(buffer: Buffer, at: number, count: number): number {
  if (count < BILLION) return writeDigits(buffer, at, count, 1)
  const low = count % BILLION
  return writeDigits(buffer, writeDigits(buffer, at, (count - low) / BILLION, 1), low, 9)
}

function writeDigits(buffer: Buffer, start: number, count: number, widthMin: number): number {
  let width = 1
  for (let limit = 10; count >= limit; limit *= 10) width++
  const end = start + Math.max(width, widthMin)
  for (let at = end - 1, rest = count | 0; at >= start; at--, rest = (rest / 10) | 0) buffer[at] = ZERO + (rest % 10)
  return end
}
