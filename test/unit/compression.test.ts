import { randomBytes } from 'node:crypto'
import zlib from 'node:zlib'
import { decompress as fzstd } from 'fzstd'
import { Client, Worker } from '../../src'
import { compressorFor } from '../../src/kafka/wire/batch-compressor'
import { decodeRecords, spanOf, splitBatches } from '../../src/kafka/wire/batch-decoder'
import { encodeBatch } from '../../src/kafka/wire/batch-encoder'
import { ATTRIBUTE, HEADER } from '../../src/kafka/wire/batch-layout'
import { declaredSize } from '../../src/kafka/wire/compression'
import { writeInt64 } from '../../src/kafka/wire/wire'
import { codecOf, WRITABLE_CODECS } from '../support/codecs'
import { recordingLogger } from '../support/kafka-tools'

const OPTIONS = { producerId: 7, producerEpoch: 3, sequence: 11, isTransactional: true, now: 1_800_000_000_000 }
const encoded = (value) => encodeBatch([{ key: 'key', value }], 0, OPTIONS).batch
const text = (length) => Buffer.alloc(length, 'an invoice ')

describe.each(WRITABLE_CODECS)('%s', (codec) => {
  const compress = compressorFor(codec, recordingLogger())

  test.each([1100, 16_000, 70_000, 900_000])('a batch of %i bytes shrinks, and reads as it did', async (length) => {
    const plain = Buffer.from(encoded(text(length)))
    const [batch] = splitBatches(await compress(encoded(text(length))))
    const [record] = decodeRecords(batch)
    expect([codecOf(batch), batch.attributes & ~ATTRIBUTE.codec]).toEqual([codec, ATTRIBUTE.transactional])
    expect(batch.bytes.length).toBeLessThan(length / 5)
    expect(record.value.equals(text(length))).toBe(true)
    const restOfHeader = (bytes) => bytes.toString('hex', HEADER.lastOffsetDelta, HEADER.records)
    expect(restOfHeader(batch.bytes)).toBe(restOfHeader(plain))

    const [records, plainRecords] = [batch.bytes, plain].map((bytes) => bytes.subarray(HEADER.records))
    expect(declaredSize(codec, records)).toBe(plainRecords.length)
    // It is what Node 20 reads zstd with.
    if (codec === 'zstd') expect(plainRecords.equals(fzstd(records))).toBe(true)
  })

  test.each([
    ['small', text(500)],
    ['random', randomBytes(100_000)],
  ])('a %s batch stays as it is', async (_, value) => {
    const batch = encoded(value)
    expect((await compress(batch)) === batch).toBe(true)
  })

  test('batches that are compressed at once do not share memory', async () => {
    const values = Array.from({ length: 40 }, (_, index) => Buffer.alloc(100_000, `job ${index} `))
    const batches = []
    for (const value of values) {
      batches.push(compress(encoded(value)))
      await new Promise(setImmediate)
    }
    const records = splitBatches(Buffer.concat(await Promise.all(batches))).flatMap(decodeRecords)
    expect(records.map(({ value }, index) => value.equals(values[index]))).toEqual(values.map(() => true))
  })

  test('a fetch that would inflate to 90 MB is read in several spans', async () => {
    const batch = await compress(encoded(text(900_000)))
    const copies = Array.from({ length: 100 }, (_, offset) => {
      const copy = Buffer.from(batch)
      writeInt64(copy, offset, HEADER.baseOffset)
      return copy
    })
    const { to, records } = spanOf(splitBatches(Buffer.concat(copies)), 0, 100)
    expect([to, [...records()].length]).toEqual([19, 19])
  })
})

test.each(['snappy', 'lz4', ...('zstdCompress' in zlib ? [] : ['zstd'])])(
  'a client that cannot write %s says so once, and what to use',
  async (compression) => {
    const logger = recordingLogger()
    await new Client({ brokers: '127.0.0.1:1', compression, logger }).close()
    const message = expect.stringMatching(`written uncompressed.*cannot write ${compression}: use .*gzip`)
    expect(logger.entries).toEqual([{ level: 'warn', compression, message }])
  },
)

test.each([Client, Worker])('a codec that Kafka does not have is refused: %p', (Class) => {
  expect(() => new Class({ brokers: '127.0.0.1:1', handlers: { email() {} }, compression: 'zip' })).toThrow(
    'compression is "zip", and must be one of none, gzip, snappy, lz4, zstd',
  )
})
