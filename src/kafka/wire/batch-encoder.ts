import { crc32c } from '#crc32c'
import type { Bytes, OutgoingRecord } from '../log-records'
import { ATTRIBUTE, HEADER, MAGIC } from './batch-layout'
import { allocateBatch } from './batch-memory'
import { writeInt64 } from './wire'

/**
 * Under a broker's default `max.message.bytes`, with room to spare. It is the size before any compression, so a batch
 * also fits if the broker stores it uncompressed, and takes a reader no more memory than an uncompressed one.
 */
const BATCH_BYTES_MAX = 960 * 1024

export interface ProducerIdentity {
  producerId: number
  producerEpoch: number
}

export interface BatchOptions extends ProducerIdentity {
  sequence: number
  isTransactional: boolean
  now: number
  /** Set for a topic whose limit on a batch is below the default. */
  bytesMax?: number
}

export function nextSequence(sequence: number, count: number): number {
  return (sequence + count) % 2 ** 31
}

/** Encodes as many records from `start` on as fit in one batch, and at least one. */
export function encodeBatch(
  records: readonly OutgoingRecord[],
  start: number,
  options: BatchOptions,
): { batch: Buffer; count: number } {
  const { now, bytesMax = BATCH_BYTES_MAX } = options
  const baseTimestamp = records[start]?.timestamp ?? now
  let maxTimestamp = baseTimestamp
  let count = 0
  const batch = allocateBatch(HEADER.records + bytesAtMost(records[start]!), (buffer) => {
    let at: number = HEADER.records
    for (let record; (record = records[start + count]); count++) {
      if (count > 0 && at + bytesAtMost(record) > bytesMax) break
      const { timestamp = now } = record
      at = writeRecord(buffer, at, record, count, timestamp - baseTimestamp)
      maxTimestamp = Math.max(maxTimestamp, timestamp)
    }
    return at
  })

  writeInt64(batch, 0, HEADER.baseOffset)
  batch.writeInt32BE(-1, HEADER.leaderEpoch)
  batch.writeInt8(MAGIC, HEADER.magic)
  batch.writeInt16BE(options.isTransactional ? ATTRIBUTE.transactional : 0, HEADER.attributes)
  batch.writeInt32BE(count - 1, HEADER.lastOffsetDelta)
  writeInt64(batch, baseTimestamp, HEADER.baseTimestamp)
  writeInt64(batch, maxTimestamp, HEADER.maxTimestamp)
  writeInt64(batch, options.producerId, HEADER.producerId)
  batch.writeInt16BE(options.producerEpoch, HEADER.producerEpoch)
  batch.writeInt32BE(options.sequence, HEADER.baseSequence)
  batch.writeInt32BE(count, HEADER.count)
  return { batch: sealBatch(batch), count }
}

/** Writes the length and the checksum of a batch that is otherwise complete. */
export function sealBatch(batch: Buffer): Buffer {
  batch.writeInt32BE(batch.length - HEADER.leaderEpoch, HEADER.length)
  batch.writeUInt32BE(crc32c(batch.subarray(HEADER.attributes)), HEADER.crc)
  return batch
}

// Measuring a string's UTF-8 length costs as much as writing it. So each string is written first, after a gap for its
// likely length prefix, and is moved if the prefix turns out to need another size.

const UTF8_BYTES_PER_UNIT_MAX = 3
const VARINT_BYTES_MAX = 10
/** The numbers before a record's key, and the lengths of its key, value and headers. */
const FRAMING_BYTES_MAX = 1 + 6 * VARINT_BYTES_MAX
/** The size of the length prefix for 64 to 8,191 bytes. */
const USUAL_LENGTH_BYTES = 2

function bytesMaxOf(field: Bytes): number {
  if (field === null) return 0
  if (typeof field === 'string') return field.length * UTF8_BYTES_PER_UNIT_MAX
  return 'bytesMax' in field ? field.bytesMax : field.length
}

function bytesAtMost({ key, value, headers }: OutgoingRecord): number {
  let bytes = FRAMING_BYTES_MAX + bytesMaxOf(key) + bytesMaxOf(value)
  if (headers) {
    for (const { name, value } of headers) bytes += 2 * VARINT_BYTES_MAX + bytesMaxOf(name) + bytesMaxOf(value)
  }
  return bytes
}

function writeRecord(
  batch: Buffer,
  start: number,
  { key, value, headers }: OutgoingRecord,
  offsetDelta: number,
  timestampDelta: number,
): number {
  const body = start + USUAL_LENGTH_BYTES
  batch[body] = 0 // A record's attributes are unused.
  let at = writeVarint(batch, body + 1, timestampDelta)
  at = writeVarint(batch, at, offsetDelta)
  at = writeField(batch, at, key)
  at = writeField(batch, at, value)
  at = writeVarint(batch, at, headers?.length ?? 0)
  if (headers) for (const { name, value } of headers) at = writeField(batch, writeField(batch, at, name), value)
  return putLengthBefore(batch, start, body, at)
}

function writeField(batch: Buffer, start: number, field: Bytes): number {
  if (field === null) return writeVarint(batch, start, -1)
  if (typeof field === 'string') {
    const body = start + varintBytes(field.length)
    return putLengthBefore(batch, start, body, body + batch.write(field, body))
  }
  if ('writeTo' in field) {
    const body = start + USUAL_LENGTH_BYTES
    return putLengthBefore(batch, start, body, field.writeTo(batch, body))
  }
  const body = writeVarint(batch, start, field.length)
  batch.set(field, body)
  return body + field.length
}

/** Writes the length of `[body, end)` at `start`, moves those bytes to just after it, and returns their new end. */
function putLengthBefore(batch: Buffer, start: number, body: number, end: number): number {
  const shift = start + varintBytes(end - body) - body
  if (shift !== 0) batch.copyWithin(body + shift, body, end)
  writeVarint(batch, start, end - body)
  return end + shift
}

// Arithmetic rather than shifts, because a difference of timestamps can pass 32 bits.
const zigzag = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value)

function varintBytes(value: number): number {
  let bytes = 1
  for (let limit = 0x80; zigzag(value) >= limit; limit *= 0x80) bytes++
  return bytes
}

function writeVarint(batch: Buffer, start: number, value: number): number {
  let at = start
  let rest = zigzag(value)
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) batch[at++] = (rest % 0x80) | 0x80
  batch[at] = rest
  return at + 1
}
