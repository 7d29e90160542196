import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { readdir, rm } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { RocksLocation } from './rocks-location'
import { DamagedStore, LockedStore, type Store, type StoreLocation } from './store'
import { withWriteChain } from './write-chain'

const INSTANCE_ID_KEY = 'instance-id'

/** A server's directory: a store for each shard, and one more whose lock keeps other servers out. */
export class DataDirectory {
  /** Those of the shards. */
  readonly locations: RocksLocation[] = []

  private constructor(
    readonly path: string,
    /** Stays the same across restarts, which is how a server keeps its place in the group. */
    readonly instanceId: string,
    private readonly lock: Store,
  ) {}

  static async open(directory: string): Promise<DataDirectory> {
    const path = resolve(directory)
    const location = new RocksLocation(join(path, 'server'))
    const lockDirectory = async (): Promise<DataDirectory> => {
      const store = await location.open()
      try {
        const [stored] = await store.getMany([INSTANCE_ID_KEY])
        const instanceId = stored?.toString() ?? randomUUID()
        await store
          .batch()
          .add([{ key: INSTANCE_ID_KEY, value: Buffer.from(instanceId) }])
          .write()
        return new DataDirectory(path, instanceId, store)
      } catch (error) {
        await store.close()
        throw error
      }
    }
    try {
      return await lockDirectory()
    } catch (error) {
      if (error instanceof LockedStore) {
        throw new LockedStore(`another server is using ${path}: give each server its own --data-dir`)
      }
      if (!(error instanceof DamagedStore)) throw error
      await location.wipe()
      return lockDirectory()
    }
  }

  locationOf(shard: number, storeCount: () => number): StoreLocation {
    return withWriteChain((this.locations[shard] ??= new RocksLocation(this.pathOf(shard), storeCount)))
  }

  /** Deletes the stores that no shard will open: half-deleted ones, and those of an earlier, larger namespace. */
  async removeLeftovers(shardCount: number): Promise<void> {
    for (const name of await readdir(this.path)) {
      const [, shard, isDiscarded] = /^shard-(\d+)(\.discarded)?$/.exec(name) ?? []
      if (isDiscarded || Number(shard) >= shardCount) await rm(join(this.path, name), { recursive: true, force: true })
    }
  }

  hasStore(shard: number): boolean {
    return existsSync(this.pathOf(shard))
  }

  close(): Promise<void> {
    return this.lock.close()
  }

  private pathOf(shard: number): string {
    return join(this.path, `shard-${shard}`)
  }
}
