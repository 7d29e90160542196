import zlib from 'node:zlib'
import { Decompress as ZstdDecoder } from 'fzstd'
import { decompressBlock as decompressLz4Block } from 'lz4js'
import { uncompress as uncompressSnappy } from 'snappyjs'

// duewheel reads the batches of any producer, in all of Kafka's codecs. None of these libraries is native, so they need
// no install script, and a program that uses `Client` can be bundled.

/** In the order of their ids in a batch's attributes. */
export const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const
export type Codec = (typeof CODECS)[number]

/** The limit on a decompressed batch. A compressed batch of one megabyte can expand to gigabytes. */
export const INFLATED_BYTES_MAX = 64 * 1024 * 1024

export function decompress(codec: Codec, bytes: Buffer): Buffer {
  switch (codec) {
    case 'none':
      return bytes
    case 'gzip':
      return zlib.gunzipSync(bytes, zlibOptions(codec, bytes))
    case 'snappy':
      return inflateSnappy(bytes)
    case 'lz4':
      return inflateLz4(bytes)
    case 'zstd':
      return nativeZstd ? nativeZstd(bytes, zlibOptions(codec, bytes)) : inflateZstd(bytes)
  }
}

const GZIP_SIZE_BYTES = 4
const ZSTD_DESCRIPTOR_AT = 4
const ZSTD_SINGLE_SEGMENT_FLAG = 0x20

/**
 * The size that compressed records claim to have once inflated, or null if they do not say. Ours always say it. Another
 * producer's claim may be wrong, so it serves only as an estimate.
 */
export function declaredSize(codec: Codec | undefined, bytes: Buffer): number | null {
  if (codec === 'gzip' && bytes.length >= GZIP_SIZE_BYTES) return bytes.readUInt32LE(bytes.length - GZIP_SIZE_BYTES)
  if (codec !== 'zstd') return null
  // The frame's header is laid out in RFC 8878, section 3.1.1.1.
  const descriptor = bytes[ZSTD_DESCRIPTOR_AT] ?? 0
  const isSingleSegment = (descriptor & ZSTD_SINGLE_SEGMENT_FLAG) !== 0
  const [windowBytes, dictionaryIdBytes] = [isSingleSegment ? 0 : 1, [0, 1, 2, 4][descriptor & 3]!]
  const at = ZSTD_DESCRIPTOR_AT + 1 + windowBytes + dictionaryIdBytes
  const sizeBytes = [isSingleSegment ? 1 : 0, 2, 4, 6][descriptor >> 6]!
  if (sizeBytes === 0 || at + sizeBytes > bytes.length) return null
  return bytes.readUIntLE(at, sizeBytes) + (sizeBytes === 2 ? 256 : 0)
}

const CHUNK_BYTES_MAX = 1024 * 1024

/** Node inflates in chunks and then joins them. A chunk with a byte to spare saves that copy. */
function zlibOptions(codec: Codec, bytes: Buffer): zlib.ZlibOptions {
  const { Z_DEFAULT_CHUNK, Z_MIN_CHUNK } = zlib.constants
  const chunkBytes = Math.max((declaredSize(codec, bytes) ?? Z_DEFAULT_CHUNK) + 1, Z_MIN_CHUNK)
  return { maxOutputLength: INFLATED_BYTES_MAX, chunkSize: Math.min(chunkBytes, CHUNK_BYTES_MAX) }
}

function checkInflatedSize(inflatedBytes: number): void {
  if (inflatedBytes > INFLATED_BYTES_MAX) throw new RangeError(`the batch inflates to over ${INFLATED_BYTES_MAX} bytes`)
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16

/** Java wraps snappy blocks in xerial's framing; librdkafka sends one bare block. */
function inflateSnappy(bytes: Buffer): Buffer {
  const blocks: Buffer[] = []
  if (bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) {
    for (let at = XERIAL_HEADER_BYTES; at < bytes.length;) {
      const end = at + 4 + bytes.readUInt32BE(at)
      blocks.push(bytes.subarray(at + 4, end))
      at = end
    }
  } else {
    blocks.push(bytes)
  }
  checkInflatedSize(blocks.reduce((sum, block) => sum + declaredLength(block), 0))
  return Buffer.concat(blocks.map((block) => uncompressSnappy(block)))
}

function declaredLength(snappyBlock: Buffer): number {
  let length = 0
  for (const [index, byte] of snappyBlock.subarray(0, 5).entries()) {
    length += (byte & 0x7f) * 128 ** index
    if (byte < 0x80) break
  }
  return length
}

const LZ4_RATIO_MAX = 255
const LZ4_STORED_FLAG = 0x80000000

/** The frame reader of lz4js has no size limit and misreads block checksums, so frames are parsed here. */
function inflateLz4(frame: Buffer): Buffer {
  const flags = frame.readUInt8(4)
  const blockBytesMax = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7))
  const checksumBytes = flags & 0x10 ? 4 : 0
  const blocks: { start: number; length: number; isStored: boolean }[] = []
  let boundBytes = 0
  const contentSizeBytes = flags & 0x08 ? 8 : 0
  const dictionaryIdBytes = flags & 0x01 ? 4 : 0
  let at = 7 + contentSizeBytes + dictionaryIdBytes
  for (let header = frame.readUInt32LE(at); header !== 0; header = frame.readUInt32LE(at)) {
    const length = header % LZ4_STORED_FLAG
    blocks.push({ start: at + 4, length, isStored: header >= LZ4_STORED_FLAG })
    boundBytes += Math.min(blockBytesMax, length * LZ4_RATIO_MAX)
    at += 4 + length + checksumBytes
  }
  checkInflatedSize(boundBytes)

  const output = Buffer.alloc(boundBytes)
  let end = 0
  for (const { start, length, isStored } of blocks) {
    if (isStored) end += frame.copy(output, end, start, start + length)
    else end = decompressLz4Block(frame, output, start, length, end)
    if (!(end <= boundBytes)) throw new RangeError('an lz4 block is damaged')
  }
  // Copy a small result, so that its records do not keep the much larger output buffer alive.
  return end < boundBytes / 2 ? Buffer.from(output.subarray(0, end)) : output.subarray(0, end)
}

/** Built into Node from 22.15 on. It is five times as fast as fzstd, the fallback for older versions. */
const { zstdDecompressSync: nativeZstd } = zlib as { zstdDecompressSync?: typeof zlib.gunzipSync }

/** fzstd copies its whole window once for each block. Copying this many bytes takes some tenths of a second. */
const ZSTD_MOVED_BYTES_MAX = 4 * 1024 ** 3

function inflateZstd(frame: Buffer): Buffer {
  // A frame of a single segment has its whole content as its window.
  const isSingleSegment = (frame.readUInt8(ZSTD_DESCRIPTOR_AT) & ZSTD_SINGLE_SEGMENT_FLAG) !== 0
  const windowBytes = isSingleSegment ? 0 : 2 ** (10 + (frame.readUInt8(5) >> 3))
  checkInflatedSize(windowBytes / 2)
  const blocks: Uint8Array[] = []
  let totalBytes = 0
  new ZstdDecoder((block) => {
    totalBytes += block.length
    checkInflatedSize(totalBytes)
    blocks.push(block)
    if (blocks.length * (windowBytes || totalBytes) > ZSTD_MOVED_BYTES_MAX) {
      throw new RangeError('the zstd batch has too many blocks for Node 20 to read in time: use Node 22 or newer')
    }
  }).push(frame, true)
  return Buffer.concat(blocks)
}
