import { promisify } from 'node:util'
import zlib from 'node:zlib'
import type { Logger } from '../../support/logger'
import { sealBatch } from './batch-encoder'
import { HEADER } from './batch-layout'
import { releaseBatch } from './batch-memory'
import { type Codec, CODECS } from './compression'

/** Fewer bytes than this save less than a packet, and each batch has a fixed cost for us, the broker and every reader. */
const RECORDS_BYTES_MIN = 1024
/** Up to this size, compressing takes about as long as a trip to the thread pool. */
const INLINE_BYTES_MAX = 16 * 1024
/** A batch that shrinks less, such as one of encrypted payloads, is not worth its readers' time. */
const COMPRESSED_SHARE_MAX = 0.9
/** The fastest, for both codecs. */
const LEVEL = 1
/** Node's `zlib.constants.ZSTD_c_compressionLevel`, which the types of Node 20 lack. */
const ZSTD_LEVEL_PARAMETER = 100

interface NodeCodec {
  inline?: (bytes: Buffer, options: object) => Buffer
  inThreadPool?: (bytes: Buffer, options: object, done: zlib.CompressCallback) => void
  optionsFor: (bytes: Buffer) => object
}

/** Built into Node from 22.15 on. */
const { zstdCompressSync, zstdCompress } = zlib as {
  zstdCompressSync?: NodeCodec['inline']
  zstdCompress?: NodeCodec['inThreadPool']
}

const NODE_CODECS: Partial<Record<Codec, NodeCodec>> = {
  gzip: { inline: zlib.gzipSync, inThreadPool: zlib.gzip, optionsFor: () => ({ level: LEVEL }) },
  zstd: {
    inline: zstdCompressSync,
    inThreadPool: zstdCompress,
    // With the size given, zstd takes no larger a window than it needs, and tells readers how much to allocate.
    optionsFor: ({ length }) => ({ params: { [ZSTD_LEVEL_PARAMETER]: LEVEL }, pledgedSrcSize: length }),
  },
}

/**
 * Returns the batch to send in place of an uncompressed one, which must not be used again. That is the same batch, if
 * compressing it gains too little.
 */
export type BatchCompressor = (batch: Buffer) => Promise<Buffer>

/**
 * Null if batches stay uncompressed. A codec that Node lacks is no error, since the setting often comes from a file that
 * Java's clients use too, and any reader takes an uncompressed batch.
 */
export function compressorFor(codec: Codec, logger: Logger): BatchCompressor | null {
  if (codec === 'none') return null
  const { inline, inThreadPool, optionsFor } = NODE_CODECS[codec] ?? {}
  if (!inline || !inThreadPool || !optionsFor) {
    const remedy = codec === 'zstd' ? 'use gzip, or Node 22.15 or newer' : 'use zstd or gzip'
    logger.warn(
      { compression: codec },
      `records are written uncompressed, since Node ${process.versions.node} cannot write ${codec}: ${remedy}`,
    )
    return null
  }
  const compressInThreadPool = promisify(inThreadPool)

  return async (batch) => {
    const records = batch.subarray(HEADER.records)
    if (records.length < RECORDS_BYTES_MIN) return batch
    // Node comes back to the event loop for each chunk of output, so one chunk has room for all that is worth keeping.
    const bytesMax = Math.floor(records.length * COMPRESSED_SHARE_MAX)
    const options = { ...optionsFor(records), chunkSize: bytesMax }
    const compressed =
      records.length <= INLINE_BYTES_MAX ? inline(records, options) : await compressInThreadPool(records, options)
    if (compressed.length > bytesMax) return batch

    const result = Buffer.concat([batch.subarray(0, HEADER.records), compressed])
    result.writeInt16BE(batch.readInt16BE(HEADER.attributes) | CODECS.indexOf(codec), HEADER.attributes)
    releaseBatch(batch)
    return sealBatch(result)
  }
}
