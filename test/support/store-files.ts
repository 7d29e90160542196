import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export const PAGE_BYTES = 4096

/** As a power cut leaves a page that never reached the disk. */
export function zeroPage(path, page) {
  const bytes = readFileSync(path)
  writeFileSync(path, bytes.fill(0, page * PAGE_BYTES, Math.min((page + 1) * PAGE_BYTES, bytes.length)))
}

/** The files anywhere under a directory that have these bytes. */
export function filesHolding(directory, bytes) {
  try {
    return readdirSync(directory, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .filter((path) => readFileSync(path).includes(bytes))
  } catch (error) {
    // A compaction has replaced a file meanwhile, and the new one must be searched.
    if (error.code === 'ENOENT' && error.path !== directory) return filesHolding(directory, bytes)
    throw error
  }
}
