import { crc32c } from '@node-rs/crc32'
import type { Bytes, OutgoingRecord } from '../protocol/log-records'
import { ATTRIBUTE, HEADER, MAGIC } from './batch-layout'
import { type Codec, CODECS, COMPRESSORS } from './compression'
import { writeInt64 } from './wire'

/** Under a broker's default `max.message.bytes`, with room to spare. */
const BATCH_BYTES_MAX = 960 * 1024

export interface ProducerIdentity {
  producerId: number
  producerEpoch: number
}

export interface BatchOptions extends ProducerIdentity {
  sequence: number
  isTransactional: boolean
  codec: Codec
  now: number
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
  const { now, codec } = options
  const baseTimestamp = records[start]?.timestamp ?? now
  const sizes: RecordSize[] = []
  let batchBytes = HEADER.records
  let maxTimestamp = baseTimestamp
  for (let index = start; index < records.length; index++) {
    const { timestamp = now } = records[index]!
    const size = measure(records[index]!, sizes.length, timestamp - baseTimestamp)
    const recordBytes = varintBytes(size.body) + size.body
    if (sizes.length > 0 && batchBytes + recordBytes > BATCH_BYTES_MAX) break
    sizes.push(size)
    batchBytes += recordBytes
    maxTimestamp = Math.max(maxTimestamp, timestamp)
  }

  let batch = Buffer.allocUnsafe(batchBytes)
  let at: number = HEADER.records
  sizes.forEach((size, index) => (at = writeRecord(batch, at, records[start + index]!, index, size)))
  if (codec !== 'none') {
    batch = Buffer.concat([
      batch.subarray(0, HEADER.records),
      COMPRESSORS[codec].deflate(batch.subarray(HEADER.records)),
    ])
  }

  writeInt64(batch, 0, HEADER.baseOffset)
  batch.writeInt32BE(batch.length - HEADER.leaderEpoch, HEADER.length)
  batch.writeInt32BE(-1, HEADER.leaderEpoch)
  batch.writeInt8(MAGIC, HEADER.magic)
  batch.writeInt16BE(CODECS.indexOf(codec) | (options.isTransactional ? ATTRIBUTE.transactional : 0), HEADER.attributes)
  batch.writeInt32BE(sizes.length - 1, HEADER.lastOffsetDelta)
  writeInt64(batch, baseTimestamp, HEADER.baseTimestamp)
  writeInt64(batch, maxTimestamp, HEADER.maxTimestamp)
  writeInt64(batch, options.producerId, HEADER.producerId)
  batch.writeInt16BE(options.producerEpoch, HEADER.producerEpoch)
  batch.writeInt32BE(options.sequence, HEADER.baseSequence)
  batch.writeInt32BE(sizes.length, HEADER.count)
  batch.writeUInt32BE(crc32c(batch.subarray(HEADER.attributes)), HEADER.crc)
  return { batch, count: sizes.length }
}

/** Kept from measuring to writing, since measuring a string costs as much as writing it. */
interface RecordSize {
  body: number
  key: number
  value: number
  timestampDelta: number
}

function lengthOf(field: Bytes): number {
  if (field === null) return -1
  if (typeof field === 'string') return Buffer.byteLength(field)
  return Buffer.isBuffer(field) ? field.length : field.reduce((sum, part) => sum + lengthOf(part), 0)
}

const fieldBytes = (length: number): number => varintBytes(length) + Math.max(length, 0)

function measure(record: OutgoingRecord, offsetDelta: number, timestampDelta: number): RecordSize {
  const [key, value] = [lengthOf(record.key), lengthOf(record.value)]
  const { headers = [] } = record
  let body =
    1 +
    varintBytes(timestampDelta) +
    varintBytes(offsetDelta) +
    fieldBytes(key) +
    fieldBytes(value) +
    varintBytes(headers.length)
  for (const header of headers) body += fieldBytes(lengthOf(header.name)) + fieldBytes(lengthOf(header.value))
  return { body, key, value, timestampDelta }
}

function writeRecord(
  batch: Buffer,
  start: number,
  record: OutgoingRecord,
  offsetDelta: number,
  size: RecordSize,
): number {
  const { headers = [] } = record
  let at = writeVarint(batch, start, size.body)
  batch[at++] = 0 // A record's attributes are unused.
  at = writeVarint(batch, at, size.timestampDelta)
  at = writeVarint(batch, at, offsetDelta)
  at = writeField(batch, at, record.key, size.key)
  at = writeField(batch, at, record.value, size.value)
  at = writeVarint(batch, at, headers.length)
  for (const { name, value } of headers) {
    at = writeField(batch, writeField(batch, at, name, lengthOf(name)), value, lengthOf(value))
  }
  return at
}

function writeField(batch: Buffer, start: number, field: Bytes, length: number): number {
  const at = writeVarint(batch, start, length)
  return field === null ? at : writeBytes(batch, at, field)
}

function writeBytes(batch: Buffer, at: number, bytes: NonNullable<Bytes>): number {
  if (typeof bytes === 'string') return at + batch.write(bytes, at)
  if (!Buffer.isBuffer(bytes)) return bytes.reduce((at, part) => writeBytes(batch, at, part), at)
  batch.set(bytes, at)
  return at + bytes.length
}

// Arithmetic rather than shifts, because a difference of timestamps can pass 32 bits.
const zigzag = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value)

function varintBytes(value: number): number {
  let bytes = 1
  for (let rest = zigzag(value); rest >= 0x80; rest = Math.floor(rest / 0x80)) bytes++
  return bytes
}

function writeVarint(batch: Buffer, start: number, value: number): number {
  let at = start
  let rest = zigzag(value)
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) batch[at++] = (rest % 0x80) | 0x80
  batch[at] = rest
  return at + 1
}
