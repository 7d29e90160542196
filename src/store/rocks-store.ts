import { mkdir, rename, rm } from 'node:fs/promises'
import { addon } from './addon'
import { DamagedStore, LockedStore, type RowWrite, type Store, type StoredRow, type StoreHome } from './store'

const MIB = 1024 * 1024
const OPTIONS = {
  createIfMissing: true,
  writeBufferSize: 8 * MIB,
  cacheSize: 8 * MIB,
  blockSize: 8192,
  maxOpenFiles: 256,
  infoLogLevel: 'warn',
}
const SCAN_CHUNK_BYTES = 512 * 1024

export function rocksHome(directory: string): StoreHome {
  const discarded = `${directory}.discarded`
  return {
    async open() {
      await mkdir(directory, { recursive: true })
      const database = addon.db_init()
      await call((done) => addon.db_open(database, directory, OPTIONS, done))
      return new RocksStore(database)
    },
    async wipe() {
      // Moved aside first, so that a crash cannot leave half a store that still opens.
      await rm(discarded, { recursive: true, force: true })
      await mkdir(directory, { recursive: true })
      await rename(directory, discarded)
      await rm(discarded, { recursive: true })
    },
  }
}

/** Talks to the addon itself: the package's JavaScript layer costs a callback for every row. */
class RocksStore implements Store {
  constructor(private readonly database: unknown) {}

  async getMany(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    if (keys.length === 0) return []
    const [values] = await call<[(Buffer | undefined)[]]>((done) =>
      addon.db_get_many(this.database, keys, { asBuffer: true }, done),
    )
    return values
  }

  async scan(from: string, to: string, bytesMax: number): Promise<{ rows: StoredRow[]; isComplete: boolean }> {
    const highWaterMark = Math.min(bytesMax, SCAN_CHUNK_BYTES)
    const options = {
      gte: from,
      lt: to,
      limit: -1,
      keys: true,
      values: true,
      keyAsBuffer: false,
      valueAsBuffer: true,
      fillCache: false,
      highWaterMark,
    }
    const iterator = addon.iterator_init(this.database, options)
    try {
      const rows: StoredRow[] = []
      for (let bytes = 0; ;) {
        const [flat, isComplete] = await call<[(string | Buffer)[], boolean]>((done) =>
          addon.iterator_next(iterator, done),
        )
        while (flat.length > 0) {
          const row = { key: flat.pop() as string, value: flat.pop() as Buffer }
          rows.push(row)
          bytes += row.key.length + row.value.length
          if (bytes >= bytesMax) return { rows, isComplete: false }
        }
        if (isComplete) return { rows, isComplete }
      }
    } finally {
      await call((done) => addon.iterator_end(iterator, done))
    }
  }

  async write(rows: readonly RowWrite[]): Promise<void> {
    // An array, since a chained batch frees its native memory only when it is collected.
    const operations = rows.map(({ key, value }) => ({ type: value === null ? 'del' : 'put', key, value }))
    await call((done) => addon.batch_do(this.database, operations, { sync: false }, done))
  }

  async close(): Promise<void> {
    await call((done) => addon.db_close(this.database, done))
  }
}

function call<Results extends unknown[] = []>(
  start: (done: (error: Error | null | undefined, ...results: Results) => void) => void,
): Promise<Results> {
  return new Promise((resolve, reject) =>
    start((error, ...results) => (error ? reject(classify(error)) : resolve(results))),
  )
}

function classify(error: Error): Error {
  const { message } = error
  if (/While lock file|lock hold by current process|lock .*LOCK/.test(message)) return new LockedStore(message)
  return /^Corruption|No such file or directory/.test(message) ? new DamagedStore(message) : error
}
