/** A row to put, or with a null value to delete. */
export interface RowWrite {
  key: string
  value: Buffer | null
}

export interface StoredRow {
  key: string
  value: Buffer
}

/** Rows to write to a store. `add` copies the rows, so the caller's buffers can be garbage collected. */
export interface WriteBatch {
  add(rows: readonly RowWrite[]): WriteBatch
  /** Writes atomically and in order. A machine crash can lose any of the latest batches, but never part of a batch. */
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
