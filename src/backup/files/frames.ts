// In a file, each entry follows three numbers: its length, its CRC-32C, and the CRC-32C of those two. The last tells a
// damaged length from a file that was cut off.
import { crc32c } from '@node-rs/crc32'
import { DamagedBackup } from '../errors'
import { filePathOf, type Manifest, readBackupFile } from './manifest'

const HEADER_BYTES = 12

export interface Frame {
  entry: Buffer
  /** The position in its file after it. */
  end: number
}

const seedOf = ({ id }: Manifest, index: number): number => crc32c(`${id}/${index}`)

export function frameOf(entry: Buffer, manifest: Manifest, index: number): Buffer {
  const frame = Buffer.allocUnsafe(HEADER_BYTES + entry.length)
  frame.writeUInt32LE(entry.length, 0)
  frame.writeUInt32LE(crc32c(entry), 4)
  frame.writeUInt32LE(crc32c(frame.subarray(0, 8), seedOf(manifest, index)), 8)
  entry.copy(frame, HEADER_BYTES)
  return frame
}

/** Throws DamagedBackup once it comes to any damage. Only a chain's last file may end in the middle of an entry. */
export async function* readFrames(folder: string, manifest: Manifest, index: number): AsyncGenerator<Frame> {
  const [path, wantedBytes, seed] = [filePathOf(folder, index), manifest.fileBytes[index], seedOf(manifest, index)]
  if (wantedBytes === 0) return
  const file = (await readBackupFile(path)).subarray(0, wantedBytes)
  let at = 0
  while (at + HEADER_BYTES <= file.length) {
    const end = at + HEADER_BYTES + file.readUInt32LE(at)
    const hasHeader = file.readUInt32LE(at + 8) === crc32c(file.subarray(at, at + 8), seed)
    if (hasHeader && end > file.length) break
    const entry = file.subarray(at + HEADER_BYTES, end)
    if (!hasHeader || file.readUInt32LE(at + 4) !== crc32c(entry)) {
      // After a power cut, a file can end with zeros in place of what was being written.
      if (wantedBytes === undefined && file.subarray(at).every((byte) => byte === 0)) return
      throw new DamagedBackup(`${path} is damaged at byte ${at}`)
    }
    yield { entry, end }
    at = end
  }
  if (at < (wantedBytes ?? 0)) {
    throw new DamagedBackup(`${path} has ${file.length} bytes, and should have ${wantedBytes}`)
  }
}
