import { addon } from './addon'
import { type WriteBatch, DamagedStore, LockedStore, type Store, type StoredRow } from './store'
import { type Table, TableCheck } from './table-check'

const OPTIONS = {
  createIfMissing: true,
  blockSize: 16 * 1024,
  infoLogLevel: 'warn',
}
const SCAN_CHUNK_BYTES = 1024 * 1024
/** A line of the property `rocksdb.sstables` has a table's number, and later its first and last keys in hexadecimal. */
const TABLE_LINE = /^ (\d+):[^']*'([0-9A-F]*)'[^']*'([0-9A-F]*)'/gm

/** How much memory and how many files one store may use. */
export type StoreBudget = Record<'writeBufferSize' | 'cacheSize' | 'maxOpenFiles', number>

/** Calls the native addon directly, because the package's JavaScript layer costs a callback for every row. */
export class RocksStore implements Store {
  readonly tableCheck: TableCheck
  /** Batches are reused, since a batch frees its native memory only when it is garbage collected. */
  private readonly spareBatches: unknown[] = []
  private failure: Error | null = null
  private isClosed = false

  private constructor(
    private readonly database: unknown,
    directory: string,
  ) {
    const isInUse = (name: string): boolean => !this.isClosed && this.tables().some(({ fileName }) => fileName === name)
    this.tableCheck = new TableCheck(directory, this.tables(), isInUse)
  }

  static async open(directory: string, budget: StoreBudget): Promise<RocksStore> {
    const database = addon.db_init()
    await call((done) => addon.db_open(database, directory, { ...OPTIONS, ...budget }, done))
    return new RocksStore(database, directory)
  }

  get isUsable(): boolean {
    return !this.isClosed && !this.hasFailed
  }

  get hasFailed(): boolean {
    return this.failure !== null
  }

  /** Makes every later scan and write throw the error. */
  fail(error: Error): void {
    this.failure ??= error
  }

  async getMany(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    if (keys.length === 0) return []
    const [values] = await call<[(Buffer | undefined)[]]>((done) =>
      addon.db_get_many(this.database, keys, { asBuffer: true }, done),
    )
    return values
  }

  /** Returns rows only once the blocks that they lay in are known to be sound, since some might have been skipped. */
  async scan(from: string, to: string, bytesMax: number): ReturnType<Store['scan']> {
    if (this.failure) throw this.failure
    if (this.tableCheck.isFinished) return this.readRange(from, to, bytesMax)
    const found = await this.readRange(from, to, bytesMax)
    await this.tableCheck.verifyRange(Buffer.from(from), Buffer.from(found.isComplete ? to : found.rows.at(-1)!.key))
    return found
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
        if (this.failure) throw this.failure
        await call((done) => addon.batch_write(native, { sync: false }, done)).catch((error: Error) => {
          // RocksDB would take further writes, and put them behind a torn record that its recovery may not get past.
          this.fail(error)
          throw error
        })
        addon.batch_clear(native)
        this.spareBatches.push(native)
      },
    }
    return batch
  }

  /**
   * Empties the write-ahead log, and merges each deletion with the row that it deletes. It goes a table at a time, since
   * closing the store must wait for the range that is under way.
   */
  async compact(): Promise<void> {
    if (!this.isUsable) return
    const errorsBefore = this.property('background-errors')
    const firstKeys = this.tables().map(({ firstKey }) => firstKey.toString('hex'))
    const bounds = [...new Set(['00', ...firstKeys, 'ff'])].sort().map((hex) => Buffer.from(hex, 'hex'))
    for (let at = 1; at < bounds.length && this.isUsable; at++) {
      await call((done) => addon.db_compact_range(this.database, bounds[at - 1]!, bounds[at]!, done))
      if (this.isUsable && this.property('background-errors') !== errorsBefore) {
        this.fail(new DamagedStore('it could not be compacted'))
      }
    }
  }

  async close(): Promise<void> {
    this.isClosed = true
    await call((done) => addon.db_close(this.database, done))
  }

  private async readRange(from: string, to: string, bytesMax: number): ReturnType<Store['scan']> {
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

  /** The files that hold the store's rows now, apart from the write-ahead log. */
  private tables(): Table[] {
    return Array.from(this.property('sstables').matchAll(TABLE_LINE), ([, number, firstKeyHex, lastKeyHex]) => ({
      fileName: `${number!.padStart(6, '0')}.sst`,
      firstKey: Buffer.from(firstKeyHex!, 'hex'),
      lastKey: Buffer.from(lastKeyHex!, 'hex'),
    }))
  }

  private property(name: string): string {
    return addon.db_get_property(this.database, `rocksdb.${name}`)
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
