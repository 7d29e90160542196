// Proves that a store has every write up to its latest one.
//
// This RocksDB recovers what it can. It skips a damaged stretch of its write-ahead log or of its list of tables, often
// without a word, and applies the writes after it. A store's stamp would then claim rows that are not there.
//
// So each write adds a numbered link, and deletes the link of the write before it. If writes are lost and a later one
// survives, the link before the hole is never deleted, and the store has one link too many. A hole at the very start has
// no link before it, so the first write also leaves a row that stays.
import { DamagedStore, type RowWrite, type Store, type StoreLocation, type WriteBatch } from './store'

/** These sort after all of a shard's keys, where compaction drops the deleted links soonest. */
const KEYS = { from: '~', origin: '~first', link: '~write ', to: '\x7f' }
const NO_VALUE = Buffer.alloc(0)

/** Its store takes one write at a time. Opening throws DamagedStore if any write but the latest ones may be missing. */
export function withWriteChain(location: StoreLocation): StoreLocation {
  return {
    async open() {
      const store = await location.open()
      try {
        return new ChainedStore(store, await countWrites(store))
      } catch (error) {
        await store.close()
        throw error
      }
    },
    wipe: () => location.wipe(),
  }
}

async function countWrites(store: Store): Promise<number> {
  const { rows } = await store.scan(KEYS.from, KEYS.to, Infinity)
  const [origin, link, ...leftBehind] = rows.map(({ key }) => key)
  if (origin === undefined) {
    if ((await store.scan('', KEYS.to, 1)).rows.length === 0) return 0
    throw new DamagedStore('it has no record of its writes, so some may be missing')
  }
  if (origin !== KEYS.origin || link === undefined || leftBehind.length > 0) {
    throw new DamagedStore('some of its writes are missing')
  }
  return Number(link.slice(KEYS.link.length))
}

class ChainedStore implements Store {
  readonly getMany: Store['getMany']
  readonly scan: Store['scan']
  readonly close: Store['close']

  constructor(
    private readonly store: Store,
    private writeCount: number,
  ) {
    this.getMany = store.getMany.bind(store)
    this.scan = store.scan.bind(store)
    this.close = store.close.bind(store)
  }

  batch(): WriteBatch {
    const inner = this.store.batch()
    const batch: WriteBatch = {
      add(rows) {
        inner.add(rows)
        return batch
      },
      write: async () => {
        await inner.add(linkAfter(this.writeCount)).write()
        this.writeCount++
      },
    }
    return batch
  }
}

function linkAfter(writeCount: number): RowWrite[] {
  return [
    writeCount === 0 ? { key: KEYS.origin, value: NO_VALUE } : { key: KEYS.link + writeCount, value: null },
    { key: KEYS.link + (writeCount + 1), value: NO_VALUE },
  ]
}
