// A chain is a folder with a base, and the moments that follow it. Its entries lie in numbered files, which the manifest lists.
import { open, readFile, rename } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32c } from '@node-rs/crc32'
import { refuseNewerFormat } from '../../shard/format/values'
import { DamagedBackup } from '../errors'

const MANIFEST_NAME = 'manifest.json'
export const PRIVATE = { file: 0o600, folder: 0o700 }

export interface Manifest {
  format: number
  /** It is part of each entry's checksum, so a file of another chain cannot pass. */
  id: string
  namespace: string
  namespaceId: string
  /** Only the process that has put its own id here goes on writing. */
  writer: string
  /** Null until the base is whole. */
  base: { at: number; bytes: number } | null
  /** How much of each closed file counts. One more file follows these, and counts up to its last whole entry. */
  fileBytes: number[]
}

export function filePathOf(folder: string, index: number): string {
  return join(folder, `${String(index).padStart(6, '0')}.entries`)
}

/** Names a file that is missing. */
export async function readBackupFile(path: string): Promise<Buffer> {
  return readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new DamagedBackup(`${path} is missing`) : error
  })
}

export async function readManifest(folder: string): Promise<Manifest> {
  const path = join(folder, MANIFEST_NAME)
  const { checksum, ...manifest } = parseManifest(String(await readBackupFile(path)))
  if (checksum !== crc32c(JSON.stringify(manifest))) throw new DamagedBackup(`${path} is damaged`)
  refuseNewerFormat(manifest.format, path)
  return manifest as Manifest
}

function parseManifest(json: string): Partial<Manifest> & { checksum?: number } {
  try {
    return { ...(JSON.parse(json) as object) }
  } catch {
    return {}
  }
}

/** A power cut leaves either the old manifest or the new one. */
export async function writeManifest(folder: string, manifest: Manifest): Promise<void> {
  const draftPath = join(folder, `.${MANIFEST_NAME}`)
  const draft = await open(draftPath, 'w', PRIVATE.file)
  try {
    await draft.writeFile(`${JSON.stringify({ ...manifest, checksum: crc32c(JSON.stringify(manifest)) })}\n`)
    await draft.sync()
  } finally {
    await draft.close()
  }
  await rename(draftPath, join(folder, MANIFEST_NAME))
  await syncFolder(folder)
}

export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder)
  await handle.sync().finally(() => handle.close())
}
