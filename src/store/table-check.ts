// Verifies the tables that a store had when it opened.
//
// This binding turns checksums off for scans. A scan that meets a damaged block can then skip the block's rows, or abort
// the process. RocksDB does verify the other parts of a table, and whatever it reads for a lookup or a compaction.
import { join } from 'node:path'
import { DamagedStore } from './store'
import { TableFile } from './table-file'

export interface Table {
  fileName: string
  firstKey: Buffer
  lastKey: Buffer
}

/** Its methods throw DamagedStore at the first block that is not sound. */
export class TableCheck {
  /** The tables that are not yet known to be sound. A table's index is read when it is first needed. */
  private readonly unverified: Map<Table, Promise<TableFile> | null>

  /** `isInUse` tells whether the store still has a table. */
  constructor(
    private readonly directory: string,
    tables: readonly Table[],
    private readonly isInUse: (fileName: string) => boolean,
  ) {
    this.unverified = new Map(tables.map((table) => [table, null]))
  }

  get isFinished(): boolean {
    return this.unverified.size === 0
  }

  /** Yields how many more bytes it has found sound. */
  async *verifyAll(): AsyncGenerator<number> {
    for (const table of this.unverified.keys()) {
      yield* this.verify(table, (file) => file.verify(0, file.blockCount))
      this.unverified.delete(table)
    }
  }

  /** Verifies each block that a scan of these keys has read, which includes the block after the last key's. */
  async verifyRange(from: Buffer, through: Buffer): Promise<void> {
    for (const table of this.unverified.keys()) {
      if (table.lastKey.compare(from) < 0 || table.firstKey.compare(through) > 0) continue
      const stretches = this.verify(table, (file) => file.verify(file.blockAt(from), file.blockAt(through) + 2))
      while (!(await stretches.next()).done);
    }
  }

  private async *verify(table: Table, verifyPart: (file: TableFile) => AsyncGenerator<number>): AsyncGenerator<number> {
    const { fileName, lastKey } = table
    try {
      const file = this.unverified.get(table) ?? TableFile.open(join(this.directory, fileName), lastKey)
      this.unverified.set(table, file)
      yield* verifyPart(await file)
    } catch (error) {
      if (error instanceof RangeError) throw new DamagedStore(`its table ${fileName} is damaged`)
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error
      if (this.isInUse(fileName)) throw new DamagedStore(`its table ${fileName} is missing`)
      // A compaction has replaced the table, and so has verified it.
      this.unverified.delete(table)
    }
  }
}
