/** Caches results by key. A full cache is cleared, which is cheaper than tracking the least recently used entry. */
export class Memo<Value> {
  private readonly values = new Map<string, Value>()

  constructor(private readonly capacity: number) {}

  get(key: string, compute: () => Value): Value {
    const known = this.values.get(key)
    if (known !== undefined) return known
    const value = compute()
    if (this.values.size >= this.capacity) this.values.clear()
    this.values.set(key, value)
    return value
  }
}
