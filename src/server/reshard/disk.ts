import { readdir, stat, statfs } from 'node:fs/promises'
import { join } from 'node:path'
import type { Backend } from '../http/backend'

export interface DiskUse {
  storedBytes: number
  freeBytes: number
}

export async function ownDiskUse({ dataDir }: Backend): Promise<DiskUse> {
  const [paths, { bavail, bsize }] = await Promise.all([readdir(dataDir, { recursive: true }), statfs(dataDir)])
  let storedBytes = 0
  // RocksDB can delete a file at any time.
  for (const path of paths) storedBytes += (await stat(join(dataDir, path)).catch(() => ({ size: 0 }))).size
  return { storedBytes, freeBytes: bavail * bsize }
}
