import type { Table } from '../job/context'

/** The rows of one table that a step has read or written. The driver reads what is wanted, and stores the changes. */
export class StepTable<Key, Row, Address = Key> implements Table<Key, Row> {
  /** Where each lies. Whoever reads them clears this. */
  readonly wanted = new Map<Key, Address>()
  /** As the store has them. */
  readonly stored = new Map<Key, Row>()
  /** Null deletes. */
  readonly changes = new Map<Key, Row | null>()

  want(key: Key, address: Address): void {
    if (!this.stored.has(key)) this.wanted.set(key, address)
  }

  get(key: Key): Row | null {
    const changed = this.changes.get(key)
    return changed === undefined ? (this.stored.get(key) ?? null) : changed
  }

  set(key: Key, row: Row | null): void {
    this.changes.set(key, row)
  }
}
