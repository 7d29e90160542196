import { crc32c } from '#crc32c'
import { KafkaError } from '../errors'
import type { FetchedSpan, LogRecord } from '../log-records'
import { ATTRIBUTE, HEADER, MAGIC } from './batch-layout'
import { CODECS, declaredSize, decompress } from './compression'
import { readInt64 } from './wire'

/** A record batch whose records have not been decoded yet. */
export interface RecordBatch {
  baseOffset: number
  /** Not the last record's offset plus one: compaction can remove that record, or all of them. */
  nextOffset: number
  producerId: number
  attributes: number
  count: number
  bytes: Buffer
}

export interface AbortedTransaction {
  producerId: number
  firstOffset: number
}

/** The whole batches in a fetch response. The broker may cut the last one short. */
export function splitBatches(response: Buffer): RecordBatch[] {
  const batches: RecordBatch[] = []
  for (let at = 0; at + HEADER.leaderEpoch <= response.length;) {
    const length = HEADER.leaderEpoch + response.readInt32BE(at + HEADER.length)
    if (at + length > response.length) break
    const bytes = response.subarray(at, at + length)
    if (length < HEADER.records || bytes[HEADER.magic] !== MAGIC) throw corrupt('is not in message format v2')
    if (bytes.readUInt32BE(HEADER.crc) !== crc32c(bytes.subarray(HEADER.attributes))) {
      throw corrupt('fails its checksum')
    }
    const baseOffset = readInt64(bytes, HEADER.baseOffset)
    batches.push({
      baseOffset,
      nextOffset: baseOffset + bytes.readInt32BE(HEADER.lastOffsetDelta) + 1,
      producerId: readInt64(bytes, HEADER.producerId),
      attributes: bytes.readInt16BE(HEADER.attributes),
      count: bytes.readInt32BE(HEADER.count),
      bytes,
    })
    at += length
  }
  return batches
}

/** The full size of the batch that was cut short after the whole ones of a fetch response, or 0 if that is not known. */
export function cutBatchBytes(response: Buffer, whole: readonly RecordBatch[]): number {
  const at = whole.reduce((sum, { bytes }) => sum + bytes.length, 0)
  return at + HEADER.leaderEpoch <= response.length ? HEADER.leaderEpoch + response.readInt32BE(at + HEADER.length) : 0
}

/** The timestamp of the batch's latest record. */
export function timestampOf({ bytes }: RecordBatch): number {
  return readInt64(bytes, HEADER.maxTimestamp)
}

function corrupt(cause: string): KafkaError {
  return new KafkaError('CORRUPT_MESSAGE', `a record batch from Kafka ${cause}`)
}

const ABORT_MARKER = 0

/** `batch` must be a control batch, which is Kafka's name for a commit or abort marker. */
export function isAbortMarker(batch: RecordBatch): boolean {
  return decodeRecords(batch)[0]?.key?.readInt16BE(2) === ABORT_MARKER
}

/** Drops transaction markers, aborted batches, and the empty batches that compaction leaves. */
export function committedBatches(
  batches: readonly RecordBatch[],
  aborted: readonly AbortedTransaction[],
): RecordBatch[] {
  // The broker lists aborted transactions by when they ended, so sort them by where they began.
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset)
  const aborting = new Set<number>()
  return batches.filter((batch) => {
    while ((upcoming.at(-1)?.firstOffset ?? Infinity) < batch.nextOffset) aborting.add(upcoming.pop()!.producerId)
    if (batch.attributes & ATTRIBUTE.control) {
      if (aborting.has(batch.producerId) && isAbortMarker(batch)) aborting.delete(batch.producerId)
      return false
    }
    return batch.count > 0 && !(batch.attributes & ATTRIBUTE.transactional && aborting.has(batch.producerId))
  })
}

/** A span is read in one go, and one fetch of compressed batches can hold millions of records, or a gigabyte. */
const SPAN_MAX = { records: 20_000, inflatedBytes: 16 * 1024 * 1024 }

/** Takes the committed batches that a fetch has found between two offsets. The span may end sooner. */
export function spanOf(batches: readonly RecordBatch[], from: number, to: number): FetchedSpan {
  const kept: RecordBatch[] = []
  let [records, inflatedBytes] = [0, 0]
  for (const batch of batches) {
    if (records >= SPAN_MAX.records || inflatedBytes >= SPAN_MAX.inflatedBytes) break
    kept.push(batch)
    records += batch.count
    const codec = CODECS[batch.attributes & ATTRIBUTE.codec]
    inflatedBytes += declaredSize(codec, batch.bytes.subarray(HEADER.records)) ?? batch.bytes.length
  }
  return { from, to: batches[kept.length]?.baseOffset ?? to, records: () => readableRecordsOf(kept) }
}

/** A batch that cannot be decoded is left out from there on. The feed that reads its partition reports that. */
function* readableRecordsOf(batches: readonly RecordBatch[]): Generator<LogRecord> {
  for (const batch of batches) {
    try {
      for (const reader = new BatchReader(batch); reader.countLeft > 0;) yield reader.next()
    } catch {
      continue
    }
  }
}

const NO_HEADERS: LogRecord['headers'] = []

/** Headers beyond this count are dropped. A valid job has a few thousand at most. */
const HEADERS_KEPT_MAX = 10_000

/** Decodes one record at a time, since a compressed batch can hold millions. Throws if the batch is malformed. */
export class BatchReader {
  countLeft: number
  /** The size of its records, once inflated. */
  readonly bytes: number
  private readonly cursor: RecordCursor
  private readonly baseOffset: number
  private readonly baseTimestamp: number
  private readonly appendTime: number | null

  constructor({ bytes, attributes, baseOffset, count }: RecordBatch) {
    const codec = CODECS[attributes & ATTRIBUTE.codec]
    if (!codec) throw new RangeError('the batch uses an unknown codec')
    const inflated = count > 0 ? decompress(codec, bytes.subarray(HEADER.records)) : bytes
    this.countLeft = count
    this.bytes = inflated.length
    this.cursor = new RecordCursor(inflated)
    this.baseOffset = baseOffset
    this.baseTimestamp = readInt64(bytes, HEADER.baseTimestamp)
    this.appendTime = attributes & ATTRIBUTE.logAppendTime ? readInt64(bytes, HEADER.maxTimestamp) : null
  }

  next(): LogRecord {
    const { cursor } = this
    this.countLeft--
    cursor.varint() // Its length, which the fields imply.
    cursor.byte() // Its attributes, which are unused.
    const producerTimestamp = this.baseTimestamp + cursor.varint()
    return {
      offset: this.baseOffset + cursor.varint(),
      timestamp: this.appendTime ?? producerTimestamp,
      producerTimestamp,
      key: cursor.field(),
      value: cursor.field(),
      headers: cursor.headers(),
    }
  }
}

export function decodeRecords(batch: RecordBatch): LogRecord[] {
  const records: LogRecord[] = []
  for (const reader = new BatchReader(batch); reader.countLeft > 0;) records.push(reader.next())
  return records
}

const VARINT_SCALE_MAX = 2 ** 63

class RecordCursor {
  private at = 0

  constructor(private readonly bytes: Buffer) {}

  byte(): number {
    const byte = this.bytes[this.at++]
    if (byte === undefined) throw new RangeError('the batch ends inside a record')
    return byte
  }

  varint(): number {
    let zigzag = 0
    for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 0x80) {
      if (scale > VARINT_SCALE_MAX) throw new RangeError('the batch has an overlong number')
      byte = this.byte()
      zigzag += (byte & 0x7f) * scale
    }
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2
  }

  field(): Buffer | null {
    const length = this.varint()
    if (length < 0) return null
    if (this.at + length > this.bytes.length) throw new RangeError('the batch ends inside a record')
    const start = this.at
    this.at += length
    return this.bytes.subarray(start, this.at)
  }

  headers(): LogRecord['headers'] {
    const count = this.varint()
    if (count <= 0) return NO_HEADERS
    const headers = []
    for (let index = 0; index < count; index++) {
      const [name, value] = [this.field(), this.field()]
      if (index < HEADERS_KEPT_MAX) headers.push({ name: name?.toString() ?? '', value })
    }
    return headers
  }
}
