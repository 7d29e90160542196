import { mkdir, rename, rm } from 'node:fs/promises'
import { addon } from './addon'
import { type WriteBatch, DamagedStore, LockedStore, type Store, type StoredRow, type StoreLocation } from './store'

const MIB = 1024 * 1024
const OPTIONS = {
  createIfMissing: true,
  blockSize: 16 * 1024,
  infoLogLevel: 'warn',
}
const SCAN_CHUNK_BYTES = MIB

/**
 * The total for all of a server's stores. This RocksDB binding cannot share buffers or a cache, so each store gets a
 * fixed share when it opens.
 */
const BUDGET = { writeBufferSize: 192 * MIB, cacheSize: 96 * MIB, maxOpenFiles: 3072 }
/**
 * How many shares the budget is split into. A larger share would make a restart replay more, and a smaller share would
 * flush constantly.
 */
const PARTS = { min: 12, max: 96 }

/** `storeCount` tells how many stores share the budget with this one. */
export function rocksLocation(directory: string, storeCount = (): number => 1): StoreLocation {
  const discarded = `${directory}.discarded`
  return {
    async open() {
      await mkdir(directory, { recursive: true })
      const database = addon.db_init()
      const parts = Math.min(Math.max(storeCount(), PARTS.min), PARTS.max)
      const share = Object.entries(BUDGET).map(([name, whole]) => [name, Math.floor(whole / parts)] as const)
      await call((done) => addon.db_open(database, directory, { ...OPTIONS, ...Object.fromEntries(share) }, done))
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

/** Calls the native addon directly, because the package's JavaScript layer costs a callback for every row. */
class RocksStore implements Store {
  /** Batches are reused, since a batch frees its native memory only when it is garbage collected. */
  private readonly spareBatches: unknown[] = []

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

  batch(): WriteBatch {
    const native = this.spareBatches.pop() ?? addon.batch_init(this.database)
    const batch: WriteBatch = {
      add(rows) {
        for (const { key, value } of rows) {
          if (value === null) addon.batch_del(native, key)
          else addon.batch_put(native, key, value)
        }
        return batch
      },
      write: async () => {
        await call((done) => addon.batch_write(native, { sync: false }, done))
        addon.batch_clear(native)
        this.spareBatches.push(native)
      },
    }
    return batch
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
