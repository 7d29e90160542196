import type { WriteBatch, RowWrite, Store, StoredRow } from '../store/store'

/**
 * Keys are sorted by UTF-16 here, not UTF-8. That is safe: only job ids can be non-ASCII, and nothing here scans them.
 */
export class MemoryStore implements Store {
  private readonly rows = new Map<string, Buffer>()
  private readonly sortedKeys: string[] = []

  getMany(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return Promise.resolve(keys.map((key) => this.rows.get(key)))
  }

  scan(from: string, to: string, bytesMax: number): Promise<{ rows: StoredRow[]; isComplete: boolean }> {
    const rows: StoredRow[] = []
    let bytes = 0
    for (let at = this.indexOf(from), end = this.indexOf(to); at < end && bytes < bytesMax; at++) {
      const key = this.sortedKeys[at]!
      const value = this.rows.get(key)!
      rows.push({ key, value })
      bytes += key.length + value.length
    }
    return Promise.resolve({ rows, isComplete: bytes < bytesMax })
  }

  batch(): WriteBatch {
    const staged: RowWrite[][] = []
    const batch: WriteBatch = {
      add(rows) {
        staged.push(rows.map(({ key, value }) => ({ key, value: value && Buffer.from(value) })))
        return batch
      },
      write: () => Promise.resolve(staged.flat().forEach((row) => this.put(row))),
    }
    return batch
  }

  close(): Promise<void> {
    return Promise.resolve()
  }

  private put({ key, value }: RowWrite): void {
    if (value && !this.rows.has(key)) this.sortedKeys.splice(this.indexOf(key), 0, key)
    if (value) this.rows.set(key, value)
    else if (this.rows.delete(key)) this.sortedKeys.splice(this.indexOf(key), 1)
  }

  /** The index of the first stored key that is not less than `key`. */
  private indexOf(key: string): number {
    let [low, high] = [0, this.sortedKeys.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if (this.sortedKeys[middle]! < key) low = middle + 1
      else high = middle
    }
    return low
  }
}
