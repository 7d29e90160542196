// Verifies the checksums in one of RocksDB's table files.
//
// This binding turns them off for scans. A scan that meets a damaged block can then skip the block's rows, or abort the
// process. RocksDB does verify the other parts of a table, and whatever it reads for a lookup or a compaction.
//
// A table is its data blocks, some other blocks, an index block and a footer. Each block has a trailer: a byte that names
// its compression, and a masked CRC-32C of the block and that byte.
import { type FileHandle, open } from 'node:fs/promises'
import { basename } from 'node:path'
import { crc32c } from '@node-rs/crc32'
import { uncompress } from 'snappyjs'
import { DamagedStore } from './store'

const FOOTER_BYTES = 53
const TRAILER_BYTES = 5
const UNCOMPRESSED = 0
const CHECKSUM_MASK = 0xa282ead8
const READ_BYTES = 1024 * 1024

/** Where a block lies, with its trailer. */
interface Block {
  start: number
  end: number
}

/** Yields the size of each stretch that it has found sound. Throws DamagedStore at the first that is not. */
export async function* checkTable(path: string): AsyncGenerator<number> {
  const file = await open(path)
  try {
    const blocks = await readDataBlocks(file)
    for (let next = 0; next < blocks.length;) {
      const { start, end } = blocks[next]!
      const bytes = await read(file, start, Math.max(end - start, READ_BYTES))
      do verified(bytes, start, blocks[next++]!)
      while (next < blocks.length && blocks[next]!.end <= start + bytes.length)
      yield bytes.length
    }
  } catch (error) {
    throw error instanceof RangeError ? new DamagedStore(`its table ${basename(path)} is damaged`) : error
  } finally {
    await file.close()
  }
}

async function readDataBlocks(file: FileHandle): Promise<Block[]> {
  const { size } = await file.stat()
  const footer = new BlockReader(await read(file, Math.max(size - FOOTER_BYTES, 0), FOOTER_BYTES))
  // Before the index, the footer has the kind of checksum, and the block that lists the other blocks.
  footer.skip(1)
  footer.block()
  const indexBlock = footer.block()
  if (indexBlock.end > size) throw new RangeError('the index is outside the file')
  const stored = verified(
    await read(file, indexBlock.start, indexBlock.end - indexBlock.start),
    indexBlock.start,
    indexBlock,
  )
  const bytes = stored.at(-1) === UNCOMPRESSED ? stored.subarray(0, -1) : uncompress(stored.subarray(0, -1))

  // The index ends with its number of entries. Each is the length of a prefix, which is never used, a key and a block.
  const index = new BlockReader(bytes)
  return Array.from({ length: bytes.readUInt32LE(bytes.length - 4) }, () => {
    index.varint()
    index.skip(index.varint())
    return index.block()
  })
}

async function read(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position)
  return buffer.subarray(0, bytesRead)
}

/** Returns the block with its compression byte. `bytes` were read at `position`. */
function verified(bytes: Buffer, position: number, { start, end }: Block): Buffer {
  const checksumAt = end - position - 4
  const content = bytes.subarray(start - position, checksumAt)
  const crc = crc32c(content)
  const masked = (((crc >>> 15) | (crc << 17)) + CHECKSUM_MASK) >>> 0
  if (masked !== bytes.readUInt32LE(checksumAt)) throw new RangeError('a block fails its checksum')
  return content
}

/** Like Buffer's own methods, it throws a RangeError at the end of its bytes. */
class BlockReader {
  private at = 0

  constructor(private readonly bytes: Buffer) {}

  skip(count: number): void {
    this.at += count
  }

  varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes.readUInt8(this.at++)
      value += (byte & 127) * scale
      if (byte < 128) return value
    }
  }

  block(): Block {
    const start = this.varint()
    return { start, end: start + this.varint() + TRAILER_BYTES }
  }
}
