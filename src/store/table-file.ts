// Verifies the checksums in one of RocksDB's table files.
//
// A table is its data blocks, some other blocks, an index block and a footer. Each block has a trailer: a byte that names
// its compression, and a masked CRC-32C of the block and that byte.
import { open, stat } from 'node:fs/promises'
import { crc32c } from '@node-rs/crc32'
import { uncompress } from 'snappyjs'

const FOOTER_BYTES = 53
const TRAILER_BYTES = 5
const UINT32_BYTES = 4
const UNCOMPRESSED = 0
const CHECKSUM_MASK = 0xa282ead8
const READ_BYTES = 1024 * 1024

/** Where a block lies, with its trailer. */
interface Block {
  start: number
  end: number
}

/** A table's data blocks, numbered in the order of their keys. Its methods throw a RangeError if they meet damage. */
export class TableFile {
  readonly blockCount: number
  private readonly isVerified: Uint8Array
  /** In some tables, each key in the index is followed by a sequence number. */
  private readonly keySuffixBytes: number

  private constructor(
    private readonly path: string,
    private readonly index: Buffer,
    lastKey: Buffer,
  ) {
    this.blockCount = index.readUInt32LE(index.length - UINT32_BYTES)
    this.isVerified = new Uint8Array(this.blockCount)
    this.keySuffixBytes = this.entry(this.blockCount - 1).key.length - lastKey.length
  }

  static async open(path: string, lastKey: Buffer): Promise<TableFile> {
    return new TableFile(path, await readIndex(path), lastKey)
  }

  /** The first block that may have this key or a later one. */
  blockAt(key: Buffer): number {
    let [low, high] = [0, this.blockCount]
    while (low < high) {
      const middle = (low + high) >>> 1
      const bound = this.entry(middle).key
      if (bound.subarray(0, bound.length - this.keySuffixBytes).compare(key) < 0) low = middle + 1
      else high = middle
    }
    return low
  }

  /** Verifies the blocks in `[from, to)` that it has not verified before. Yields the size of each stretch that it reads. */
  async *verify(from: number, to: number): AsyncGenerator<number> {
    const end = Math.min(to, this.blockCount)
    for (let next = from; next < end;) {
      if (this.isVerified[next]) {
        next++
        continue
      }
      const first = this.entry(next).block
      const wantedBytes = Math.min(this.entry(end - 1).block.end - first.start, READ_BYTES)
      const bytes = await read(this.path, first.start, Math.max(first.end - first.start, wantedBytes))
      do {
        verified(bytes, first.start, this.entry(next).block)
        this.isVerified[next++] = 1
      } while (next < end && this.entry(next).block.end <= first.start + bytes.length)
      yield bytes.length
    }
  }

  /**
   * The index ends with where each entry starts, and their number. An entry is the length of a prefix, which is never
   * used, a key that none in the block is after, and the block.
   */
  private entry(number: number): { key: Buffer; block: Block } {
    const { index, blockCount } = this
    const reader = new BlockReader(index, index.readUInt32LE(index.length - (blockCount + 1 - number) * UINT32_BYTES))
    reader.varint()
    return { key: reader.take(reader.varint()), block: reader.block() }
  }
}

async function readIndex(path: string): Promise<Buffer> {
  const { size } = await stat(path)
  // Before the index, the footer has a byte for the kind of checksum, and the block that lists the other blocks.
  const footer = new BlockReader(await read(path, Math.max(size - FOOTER_BYTES, 0), FOOTER_BYTES), 1)
  footer.block()
  const block = footer.block()
  if (block.end > size) throw new RangeError('the index is outside the file')
  const stored = verified(await read(path, block.start, block.end - block.start), block.start, block)
  return stored.at(-1) === UNCOMPRESSED ? stored.subarray(0, -1) : uncompress(stored.subarray(0, -1))
}

async function read(path: string, position: number, length: number): Promise<Buffer> {
  const file = await open(path)
  try {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position)
    return buffer.subarray(0, bytesRead)
  } finally {
    await file.close()
  }
}

/** Returns the block with its compression byte. `bytes` were read at `position`. */
function verified(bytes: Buffer, position: number, { start, end }: Block): Buffer {
  const checksumAt = end - position - UINT32_BYTES
  const content = bytes.subarray(start - position, checksumAt)
  const crc = crc32c(content)
  const masked = (((crc >>> 15) | (crc << 17)) + CHECKSUM_MASK) >>> 0
  if (masked !== bytes.readUInt32LE(checksumAt)) throw new RangeError('a block fails its checksum')
  return content
}

/** Like Buffer's own methods, it throws a RangeError at the end of its bytes. */
class BlockReader {
  constructor(
    private readonly bytes: Buffer,
    private at: number,
  ) {}

  take(count: number): Buffer {
    return this.bytes.subarray(this.at, (this.at += count))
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
