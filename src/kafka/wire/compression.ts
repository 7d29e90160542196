import { gunzipSync, gzipSync } from 'node:zlib'
import { compressFrameSync, decompressFrameSync } from 'lz4-napi'
import * as snappy from 'snappy'
import { compress as compressZstd } from 'zstd-napi'
import { DCtx } from 'zstd-napi/binding'

/** In the order of their ids in a batch's attributes. */
export const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const
export type Codec = (typeof CODECS)[number]

/** A batch of one megabyte can claim to hold gigabytes. */
export const INFLATED_BYTES_MAX = 64 * 1024 * 1024

export const COMPRESSORS: Record<Codec, { deflate(bytes: Buffer): Buffer; inflate(bytes: Buffer): Buffer }> = {
  none: { deflate: (bytes) => bytes, inflate: (bytes) => bytes },
  gzip: {
    deflate: (bytes) => gzipSync(bytes),
    inflate: (bytes) => gunzipSync(bytes, { maxOutputLength: INFLATED_BYTES_MAX }),
  },
  snappy: { deflate: (bytes) => snappy.compressSync(bytes), inflate: inflateSnappy },
  lz4: { deflate: (bytes) => compressFrameSync(bytes), inflate: inflateLz4 },
  zstd: { deflate: (bytes) => compressZstd(bytes), inflate: inflateZstd },
}

function refuseOver(inflatedBytes: number): void {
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
  refuseOver(blocks.reduce((sum, block) => sum + declaredLength(block), 0))
  return Buffer.concat(blocks.map((block) => snappy.uncompressSync(block, { asBuffer: true }) as Buffer))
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

/** The library has no limit of its own, so the frame's block headers are added up first. */
function inflateLz4(frame: Buffer): Buffer {
  const flags = frame.readUInt8(4)
  const blockBytesMax = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7))
  const checksumBytes = flags & 0x10 ? 4 : 0
  let at = 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0)
  let boundBytes = 0
  for (let header; (header = frame.readUInt32LE(at)) !== 0;) {
    const blockBytes = header & 0x7fffffff
    boundBytes += Math.min(blockBytesMax, blockBytes * LZ4_RATIO_MAX)
    at += 4 + blockBytes + checksumBytes
  }
  refuseOver(boundBytes)
  return decompressFrameSync(frame.subarray(0, at + 4 + (flags & 0x04 ? 4 : 0)))
}

const ZSTD_CHUNK_BYTES = 256 * 1024

function inflateZstd(bytes: Buffer): Buffer {
  const context = new DCtx()
  const chunks: Buffer[] = []
  for (let rest = bytes, totalBytes = 0; ;) {
    const chunk = Buffer.allocUnsafe(ZSTD_CHUNK_BYTES)
    const [pending, produced, consumed] = context.decompressStream(chunk, rest)
    refuseOver((totalBytes += produced))
    if (produced > 0) chunks.push(produced === chunk.length ? chunk : Buffer.from(chunk.subarray(0, produced)))
    rest = rest.subarray(consumed)
    if (rest.length === 0 && pending === 0) return Buffer.concat(chunks)
    if (produced === 0 && consumed === 0) throw new RangeError('the zstd frame ends early')
  }
}
