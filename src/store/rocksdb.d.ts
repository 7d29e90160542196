// The part of the package that duewheel uses. It ships no types.

declare module 'rocksdb' {
  type Callback<Results extends unknown[] = []> = (error: Error | null | undefined, ...results: Results) => void

  interface Database {
    context: unknown
    open(options: object, callback: Callback): void
    close(callback: Callback): void
  }

  function rocksdb(directory: string): Database
  export = rocksdb
}

declare module 'rocksdb/binding' {
  type Callback<Results extends unknown[] = []> = (error: Error | null | undefined, ...results: Results) => void

  export function db_get_many(
    db: unknown,
    keys: readonly string[],
    options: object,
    callback: Callback<[(Buffer | undefined)[]]>,
  ): void
  export function batch_do(db: unknown, operations: object[], options: object, callback: Callback): void
  export function iterator_init(db: unknown, options: object): unknown
  /** The rows come as values and keys in turn, last row first. */
  export function iterator_next(iterator: unknown, callback: Callback<[(string | Buffer)[], boolean]>): void
  export function iterator_end(iterator: unknown, callback: Callback): void
}
