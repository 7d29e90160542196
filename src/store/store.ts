/** A row to put, or with a null value to delete. */
export interface RowWrite {
  key: string
  value: Buffer | null
}

export interface StoredRow {
  key: string
  value: Buffer
}

/** Rows on their way into a store. It copies them, so the caller's can be collected. */
export interface WriteBatch {
  add(rows: readonly RowWrite[]): WriteBatch
  /** All or nothing, and in order. A crash of the machine can lose the latest writes, but only whole ones. */
  write(): Promise<void>
}

/** A key-value store, ordered by the UTF-8 of its keys. */
export interface Store {
  getMany(keys: readonly string[]): Promise<(Buffer | undefined)[]>
  /** The rows in `[from, to)`, in order, up to and including the one that takes their size to `bytesMax`. */
  scan(from: string, to: string, bytesMax: number): Promise<{ rows: StoredRow[]; isComplete: boolean }>
  batch(): WriteBatch
  close(): Promise<void>
}

/** The place where one store lives. */
export interface StoreLocation {
  open(): Promise<Store>
  /** Deletes the store, which must be closed. */
  wipe(): Promise<void>
}

/** The store cannot be trusted, and is best rebuilt. */
export class DamagedStore extends Error {
  override readonly name = 'DamagedStore'
}

/** Another process has the store open. */
export class LockedStore extends Error {
  override readonly name = 'LockedStore'
}
