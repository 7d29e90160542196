import { randomUUID } from 'node:crypto'
import { type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { LATEST_FORMAT } from '../../model/format'
import { decodeEntry, encodeEntry, type EntrySink, type Moment } from '../entries'
import { BrokenChain, DamagedBackup } from '../errors'
import { frameOf, readFrames } from './frames'
import { filePathOf, type Manifest, PRIVATE, readManifest, syncFolder, writeManifest } from './manifest'

/** A file is read whole, and one that is closed never changes, which suits copying it elsewhere. */
const FILE_BYTES = 32 * 1024 * 1024

/** Appends entries to a chain. A moment is on the disk by the time that it has been appended. */
export class ChainWriter {
  private file: FileHandle | null = null
  private openBytes = 0

  private constructor(
    private folder: string,
    public manifest: Manifest,
    private readonly fileBytesMax: number,
  ) {}

  /** The folder appears with its manifest in it. */
  static async begin(
    folder: string,
    namespace: Pick<Manifest, 'namespace' | 'namespaceId'>,
    fileBytesMax = FILE_BYTES,
  ): Promise<ChainWriter> {
    const draft = join(dirname(folder), `.${basename(folder)}`)
    await mkdir(draft, { recursive: true, mode: PRIVATE.folder })
    const ids = { id: randomUUID(), writer: randomUUID() }
    const writer = new ChainWriter(
      draft,
      { format: LATEST_FORMAT, ...ids, ...namespace, base: null, fileBytes: [] },
      fileBytesMax,
    )
    await writer.openNextFile([])
    await rename(draft, (writer.folder = folder))
    await syncFolder(dirname(folder))
    return writer
  }

  /** Drops what follows the chain's last moment, and goes on in a new file. Any process that still writes there stops. */
  static async resume(folder: string, fileBytesMax = FILE_BYTES): Promise<{ writer: ChainWriter; last: Moment }> {
    const manifest = await readManifest(folder)
    for (let index = manifest.fileBytes.length; index >= 0; index--) {
      let found: { last: Moment; end: number } | undefined
      for await (const { entry, end } of readFrames(folder, manifest, index)) {
        const last = decodeEntry(entry, ['moment'])
        if (last?.kind === 'moment') found = { last, end }
      }
      if (!found) continue
      const dropped = Array.from({ length: manifest.fileBytes.length - index }, (_, later) => index + later + 1)
      const writer = new ChainWriter(folder, { ...manifest, writer: randomUUID() }, fileBytesMax)
      await writer.openNextFile([...manifest.fileBytes.slice(0, index), found.end, ...dropped.map(() => 0)])
      for (const later of dropped) await rm(filePathOf(folder, later), { force: true })
      return { writer, last: found.last }
    }
    throw new DamagedBackup(`${folder} has no whole moment`)
  }

  get bytes(): number {
    return this.manifest.fileBytes.reduce((sum, bytes) => sum + bytes, this.openBytes)
  }

  readonly append: EntrySink = async (entry) => {
    const frame = frameOf(encodeEntry(entry), this.manifest, this.manifest.fileBytes.length)
    await this.file!.writeFile(frame)
    this.openBytes += frame.length
    const isFull = this.openBytes >= this.fileBytesMax
    if (entry.kind !== 'moment' && !isFull) return
    await this.file!.datasync()
    await this.refuseIfSuperseded()
    if (entry.kind === 'moment' && !this.manifest.base) {
      this.manifest = { ...this.manifest, base: { at: entry.at, bytes: this.bytes } }
      await writeManifest(this.folder, this.manifest)
    }
    if (isFull) await this.openNextFile([...this.manifest.fileBytes, this.openBytes])
  }

  async close(): Promise<void> {
    await this.file?.close()
  }

  /** The file comes first, so that the manifest never lists one that is not there. */
  private async openNextFile(fileBytes: number[]): Promise<void> {
    await this.close()
    this.file = await open(filePathOf(this.folder, fileBytes.length), 'w', PRIVATE.file)
    this.openBytes = 0
    this.manifest = { ...this.manifest, fileBytes }
    await writeManifest(this.folder, this.manifest)
  }

  private async refuseIfSuperseded(): Promise<void> {
    const { writer } = await readManifest(this.folder).catch((error: unknown) => {
      throw error instanceof DamagedBackup ? new BrokenChain(error.message) : error
    })
    if (writer !== this.manifest.writer) throw new Error(`another backup has begun to write in ${this.folder}`)
  }
}
