import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { path as findAddon } from 'node-gyp-build'

// RocksDB's native addon. The prebuilt Linux addon aborts while loading under Node 24, because Node's exported C++
// symbols override the addon's own. So on Node versions after 20 we load a patched copy that prefers its own symbols,
// as if it had been linked with `-Bsymbolic`.

type Callback<Results extends unknown[] = []> = (error: Error | null | undefined, ...results: Results) => void

interface Addon {
  db_init(): unknown
  db_open(db: unknown, directory: string, options: object, callback: Callback): void
  db_close(db: unknown, callback: Callback): void
  db_get_many(db: unknown, keys: readonly string[], options: object, callback: Callback<[(Buffer | undefined)[]]>): void
  /** It reports no failure, except in the property `rocksdb.background-errors`. */
  db_compact_range(db: unknown, from: Buffer, through: Buffer, callback: Callback): void
  db_get_property(db: unknown, name: string): string
  batch_init(db: unknown): unknown
  batch_put(batch: unknown, key: string, value: Buffer): void
  batch_del(batch: unknown, key: string): void
  batch_write(batch: unknown, options: object, callback: Callback): void
  batch_clear(batch: unknown): void
  iterator_init(db: unknown, options: object): unknown
  /** The rows come as values and keys in turn, last row first. */
  iterator_next(iterator: unknown, callback: Callback<[(string | Buffer)[], boolean]>): void
  iterator_end(iterator: unknown, callback: Callback): void
}

const ELF = { programHeaders: 0x20, programHeaderBytes: 0x36, segmentOffset: 8, entryBytes: 16 }
const PT_DYNAMIC = 2
const DT_SYMBOLIC = 16n
/** This entry is only a hint for the loader, so it is safe to overwrite with DT_SYMBOLIC. */
const DT_RELACOUNT = 0x6ffffff9n

function markSymbolic(elf: Buffer): Buffer {
  let header = Number(elf.readBigUInt64LE(ELF.programHeaders))
  while (elf.readUInt32LE(header) !== PT_DYNAMIC) header += elf.readUInt16LE(ELF.programHeaderBytes)
  let entry = Number(elf.readBigUInt64LE(header + ELF.segmentOffset))
  while (elf.readBigUInt64LE(entry) !== DT_RELACOUNT) entry += ELF.entryBytes
  elf.writeBigUInt64LE(DT_SYMBOLIC, entry)
  return elf
}

function loadMarkedCopy(path: string): Addon {
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-'))
  const copy = join(directory, 'rocksdb.node')
  const loaded = { exports: {} }
  try {
    writeFileSync(copy, markSymbolic(readFileSync(path)))
    process.dlopen(loaded, copy)
  } finally {
    rmSync(directory, { recursive: true })
  }
  return loaded.exports as Addon
}

function findAddonFile(): string {
  try {
    return findAddon(dirname(require.resolve('rocksdb/package.json')))
  } catch (error) {
    const problem = `a server needs RocksDB, which is not built for ${process.platform} on ${process.arch}`
    const advice =
      'install a C++ compiler, make and Python, and then install duewheel again. With npm 12, then run "npm install-scripts approve rocksdb" and "npm rebuild rocksdb"'
    throw new Error(`${problem}: ${advice}`, { cause: error })
  }
}

const path = findAddonFile()
const clashesWithNode = path.endsWith('linux-x64/node.napi.glibc.node') && Number.parseInt(process.versions.node) > 20

export const addon = clashesWithNode ? loadMarkedCopy(path) : (module.require(path) as Addon)
