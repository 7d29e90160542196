import zlib, { gzipSync } from 'node:zlib'
import { crc32c } from '@node-rs/crc32'
import fc from 'fast-check'
import lz4 from 'lz4js'
import snappy from 'snappyjs'
import { committedBatches, decodeRecords, splitBatches } from '../../src/kafka/wire/batch-decoder'
import { encodeBatch, nextSequence } from '../../src/kafka/wire/batch-encoder'
import { ATTRIBUTE, HEADER } from '../../src/kafka/wire/batch-layout'
import { CODECS, decompress, INFLATED_BYTES_MAX } from '../../src/kafka/wire/compression'
import { crc32c as portableCrc32c } from '../../src/kafka/wire/portable-crc32c'
import { writeInt64 } from '../../src/kafka/wire/wire'
import { FlatJson } from '../../src/protocol/encoding/flat-json'
import { toBuffer } from '../support/bytes'

const OPTIONS = {
  producerId: 2 ** 40,
  producerEpoch: 3,
  sequence: 0,
  isTransactional: false,
  now: 1_800_000_000_000,
}
const bytes = fc.oneof(
  fc.string({ unit: 'grapheme' }),
  fc.uint8Array({ maxLength: 300 }).map((array) => Buffer.from(array)),
)
const field = fc.option(
  fc.oneof(
    bytes,
    fc.string({ unit: 'grapheme', maxLength: 3000, size: 'max' }),
    bytes.map((text) => new FlatJson({ text: String(text) })),
  ),
)
const record = fc.record({
  key: field,
  value: field,
  timestamp: fc.integer({ min: 0, max: 2 ** 48 }),
  headers: fc.array(fc.record({ name: fc.string({ unit: 'grapheme' }), value: fc.option(bytes) }), { maxLength: 3 }),
})
const hex = (field) => toBuffer(field)?.toString('hex')
const plain = ({ key, value, timestamp, headers }) => [
  hex(key),
  hex(value),
  timestamp,
  headers.map(({ name, value }) => [name, hex(value)]),
]

function resealed(batch) {
  batch.writeUInt32BE(crc32c(batch.subarray(HEADER.attributes)), HEADER.crc)
  return batch
}

/** A zstd frame, with a window of 2^windowLog bytes, whose blocks are stored as they are. Real ones come from Java. */
function storedZstd(bytes, windowLog = 17, blockBytes = 2 ** 17) {
  const parts = [Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3])]
  for (let at = 0; at < bytes.length; at += blockBytes) {
    const [block, header] = [bytes.subarray(at, at + blockBytes), Buffer.alloc(3)]
    header.writeUIntLE((block.length << 3) | Number(at + blockBytes >= bytes.length), 0, 3)
    parts.push(header, block)
  }
  return Buffer.concat(parts)
}

const COMPRESS = {
  none: (bytes) => bytes,
  gzip: (bytes) => gzipSync(bytes, { level: 1 }),
  snappy: snappy.compress,
  lz4: (bytes) => Buffer.from(lz4.compress(bytes)),
  zstd: storedZstd,
}

function compressedBatch(records, codec) {
  const { batch: plain } = encodeBatch(records, 0, OPTIONS)
  const batch = Buffer.concat([plain.subarray(0, HEADER.records), COMPRESS[codec](plain.subarray(HEADER.records))])
  batch.writeInt32BE(batch.length - HEADER.leaderEpoch, HEADER.length)
  batch.writeInt16BE(CODECS.indexOf(codec), HEADER.attributes)
  return resealed(batch)
}

test('the checksum that bundles use is the same as the native one', () => {
  fc.assert(fc.property(fc.uint8Array({ maxLength: 300 }), (array) => portableCrc32c(array) === crc32c(array)))
})

test('a zstd batch of many tiny blocks and a huge window is read or refused, but does not hang', () => {
  const frame = storedZstd(Buffer.alloc(200_000, 1), 27, 1)
  const read = () => decompress('zstd', frame).length
  if ('zstdDecompressSync' in zlib) expect(read()).toBe(200_000)
  else expect(read).toThrow('too many blocks')
})

test.each(CODECS)('records come back as they went in, with %s', (codec) => {
  fc.assert(
    fc.property(fc.array(record, { minLength: 1, maxLength: 8 }), (records) => {
      const decoded = decodeRecords(splitBatches(compressedBatch(records, codec))[0])
      expect(decoded.map(plain)).toEqual(records.map(plain))
      expect(decoded.map(({ offset }) => offset)).toEqual(records.map((_, index) => index))
    }),
    { numRuns: 100 },
  )
})

test("a batch stops short of a broker's limit", () => {
  const { batch, count } = encodeBatch(Array(5).fill({ key: null, value: Buffer.alloc(400_000) }), 0, OPTIONS)
  expect(count).toBe(2)
  expect(batch.length).toBeLessThan(1_000_000)
})

test('sequence numbers wrap at 2^31', () => {
  expect(nextSequence(2 ** 31 - 2, 5)).toBe(3)
})

test('a last batch that is cut short is left for the next fetch', () => {
  const { batch } = encodeBatch([{ key: 'k', value: 'v' }], 0, OPTIONS)
  for (let length = 0; length < batch.length; length++) {
    expect(splitBatches(Buffer.concat([batch, batch.subarray(0, length)]))).toHaveLength(1)
  }
})

test('any flipped bit in the records is caught', () => {
  const { batch } = encodeBatch([{ key: 'key', value: 'value' }], 0, OPTIONS)
  for (let at = HEADER.crc; at < batch.length; at++) {
    const damaged = Buffer.from(batch)
    damaged[at] ^= 1 << (at % 8)
    expect(() => splitBatches(damaged)).toThrow('fails its checksum')
  }
})

test("the broker's append time replaces the producer's", () => {
  const { batch } = encodeBatch([{ key: null, value: 'v', timestamp: 5 }], 0, OPTIONS)
  batch.writeInt16BE(ATTRIBUTE.logAppendTime, HEADER.attributes)
  writeInt64(batch, 777, HEADER.maxTimestamp)
  expect(decodeRecords(splitBatches(resealed(batch))[0])[0].timestamp).toBe(777)
})

test.each(CODECS.slice(1))('a %s batch that inflates past the limit is refused', (codec) => {
  const bomb = COMPRESS[codec](Buffer.alloc(INFLATED_BYTES_MAX + 1))
  expect(() => decompress(codec, bomb)).toThrow(String(INFLATED_BYTES_MAX))
})

test.each(CODECS)(
  'a mangled %s batch with a good checksum gives an error or the declared number of records',
  (codec) => {
    const record = { key: 'key', value: 'value'.repeat(9), headers: [{ name: 'h', value: 'v' }] }
    const batch = compressedBatch(Array(4).fill(record), codec)
    const edits = fc.array(fc.tuple(fc.integer({ min: HEADER.count, max: batch.length - 1 }), fc.nat(255)), {
      minLength: 1,
      maxLength: 4,
    })
    fc.assert(
      fc.property(edits, (edits) => {
        const mangled = Buffer.from(batch)
        for (const [at, byte] of edits) mangled[at] = byte
        const [split] = splitBatches(resealed(mangled))
        try {
          return decodeRecords(split).length === Math.max(split.count, 0)
        } catch (error) {
          return error.name !== 'TypeError'
        }
      }),
      { numRuns: 1000 },
    )
  },
)

test('of interleaved transactions, exactly the committed batches are kept, wherever a fetch starts', () => {
  const move = fc.record({ producerId: fc.nat(3), kind: fc.constantFrom('data', 'data', 'empty', 'commit', 'abort') })
  fc.assert(
    fc.property(fc.array(move, { maxLength: 60, size: 'max' }), fc.nat(30), (moves, start) => {
      const [log, committed, aborted, open] = [[], [], [], new Map()]
      for (const { producerId, kind } of [
        ...moves,
        ...[0, 1, 2, 3].map((producerId) => ({ producerId, kind: 'commit' })),
      ]) {
        const offset = log.length
        const isMarker = kind === 'commit' || kind === 'abort'
        const key = Buffer.from([0, 0, 0, Number(kind === 'commit')])
        const { batch } = encodeBatch([{ key, value: null }], 0, { ...OPTIONS, producerId, isTransactional: true })
        writeInt64(batch, offset, HEADER.baseOffset)
        if (isMarker) batch[HEADER.attributes + 1] |= ATTRIBUTE.control
        if (kind === 'empty') batch.writeInt32BE(0, HEADER.count)
        log.push(resealed(batch))

        const written = open.get(producerId) ?? []
        open.set(producerId, isMarker ? [] : [...written, { offset, kind }])
        if (kind === 'commit') {
          committed.push(...written.filter(({ kind }) => kind === 'data').map(({ offset }) => offset))
        }
        if (kind === 'abort' && written.length > 0 && offset >= start) {
          aborted.push({ producerId, firstOffset: written[0].offset })
        }
      }
      const kept = committedBatches(splitBatches(Buffer.concat(log.slice(start))), aborted)
      expect(kept.map(({ baseOffset }) => baseOffset)).toEqual(
        committed.filter((offset) => offset >= start).sort((a, b) => a - b),
      )
    }),
  )
})
