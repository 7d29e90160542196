import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { rocksLocation } from './rocks-store'
import { DamagedStore, LockedStore, type Store, type StoreLocation } from './store'

const INSTANCE_ID_KEY = 'instance-id'

/** A server's directory: a store for each shard, and one more whose lock keeps other servers out. */
export class DataDirectory {
  private constructor(
    readonly path: string,
    /** Stays the same across restarts, which is how a server keeps its place in the group. */
    readonly instanceId: string,
    private readonly lock: Store,
  ) {}

  static async open(directory: string): Promise<DataDirectory> {
    const path = resolve(directory)
    const location = rocksLocation(join(path, 'server'))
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
    return rocksLocation(this.pathOf(shard), storeCount)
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
