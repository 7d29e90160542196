import { statSync } from 'node:fs'
import { appendFile, mkdir, rename, rm, stat, utimes } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { RocksStore, type StoreBudget } from './rocks-store'
import type { Store, StoreLocation } from './store'

const MIB = 1024 * 1024
/**
 * The total for all of a server's stores. This RocksDB binding cannot share buffers or a cache, so each store gets a
 * fixed share when it opens.
 */
const BUDGET: StoreBudget = { writeBufferSize: 192 * MIB, cacheSize: 96 * MIB, maxOpenFiles: 3072 }
/**
 * How many shares the budget is split into. A larger share would make a restart replay more, and would leave nothing for
 * the shards that a failover brings, since an open store cannot give any back. A smaller share would flush constantly.
 */
const PARTS = { min: 12, max: 96 }

/** So that a restart stays quick, the rest of a large store's tables are checked while it is in use. */
export const CHECKED_AT_OPEN_BYTES = 32 * MIB
const CHECK_PAUSE_MS = 10
/** A damaged table can abort the process before the check comes to it. After this many tries, the store waits for it. */
const UNFINISHED_CHECKS_MAX = 3

/** Files of our own, beside RocksDB's. */
const MARKS = {
  /** Its time is when the store was made, or last began a purge that it finished. */
  purged: 'PURGED',
  /** It has a byte for each check of the tables that was begun, and is removed when one passes or is called off. */
  checking: 'CHECKING',
}

/** The directory of one RocksDB store. */
export class RocksLocation implements StoreLocation {
  private store: RocksStore | null = null

  /** `storeCount` tells how many stores share the budget with this one. */
  constructor(
    private readonly directory: string,
    private readonly storeCount = (): number => 1,
  ) {}

  async open(): Promise<Store> {
    await mkdir(this.directory, { recursive: true })
    await appendFile(this.pathOf(MARKS.purged), '')
    const parts = Math.min(Math.max(this.storeCount(), PARTS.min), PARTS.max)
    const share = Object.entries(BUDGET).map(([name, whole]) => [name, Math.floor(whole / parts)])
    const store = await RocksStore.open(this.directory, Object.fromEntries(share) as StoreBudget)
    try {
      await this.startCheckingTables(store)
    } catch (error) {
      await store.close()
      throw error
    }
    return (this.store = store)
  }

  async wipe(): Promise<void> {
    const { directory } = this
    // Moved aside first, so that a crash cannot leave half a store that still opens.
    const discarded = `${directory}.discarded`
    await rm(discarded, { recursive: true, force: true })
    await mkdir(directory, { recursive: true })
    await rename(directory, discarded)
    await rm(discarded, { recursive: true, force: true })
  }

  /** Removes deleted and replaced rows from the store's files, if it is open and that was last done so long ago. */
  async purgeIfOlderThan(ageMs: number): Promise<void> {
    const { store } = this
    if (!store?.isUsable) return
    const [mark, startedAt] = [this.pathOf(MARKS.purged), new Date()]
    // A time in the future was set by a wrong clock.
    if (Math.abs(startedAt.getTime() - (await stat(mark)).mtimeMs) < ageMs) return
    await store.compact()
    if (store.isUsable) await utimes(mark, startedAt, startedAt)
  }

  /** Resolves once the store may be used. Damage that is found later makes the store fail. */
  private async startCheckingTables(store: RocksStore): Promise<void> {
    const mark = this.pathOf(MARKS.checking)
    const check = store.tableCheck.verifyAll()
    const mustFinish = (statSync(mark, { throwIfNoEntry: false })?.size ?? 0) >= UNFINISHED_CHECKS_MAX
    for (let bytesLeft = mustFinish ? Infinity : CHECKED_AT_OPEN_BYTES; bytesLeft > 0;) {
      const checked = await check.next()
      if (checked.done) return rm(mark, { force: true })
      bytesLeft -= checked.value
    }
    const checkRest = async (): Promise<void> => {
      while (store.isUsable && !(await check.next()).done) await sleep(CHECK_PAUSE_MS)
      if (!store.hasFailed) await rm(mark, { force: true })
    }
    await appendFile(mark, '.')
    checkRest().catch((error: Error) => store.fail(error))
  }

  private pathOf(fileName: string): string {
    return join(this.directory, fileName)
  }
}
