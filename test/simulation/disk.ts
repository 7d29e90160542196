const UNSYNCED_WRITES_MAX = 5

/** One store's files, which outlive the processes that open them. */
export class Disk {
  rows = new Map()
  isFull = false
  /** For each of the latest writes, what it replaced. */
  #unsynced = []

  /** The StoreHome that a process sees. `access(action)` may delay the action, or crash the process. */
  home(access) {
    const store = {
      getMany: (keys) =>
        keys.length === 0 ? Promise.resolve([]) : access(() => keys.map((key) => this.rows.get(key))),
      scan: (from, to, bytesMax) => access(() => this.#scan(from, to, bytesMax)),
      batch: () => {
        const rows = []
        const batch = { add: (more) => (rows.push(...more), batch), write: () => access(() => this.#write(rows)) }
        return batch
      },
      close: () => access(() => {}),
    }
    return { open: () => access(() => store), wipe: () => access(() => this.wipe()) }
  }

  wipe() {
    this.rows.clear()
    this.#unsynced = []
  }

  /** As a power cut does. */
  loseLatestWrites(count) {
    for (const replaced of this.#unsynced.splice(-count).reverse()) this.#put(replaced.reverse())
  }

  damage(random) {
    if (this.rows.size === 0) return
    const [key, value] = random.pick([...this.rows])
    const damaged = Buffer.from(value)
    damaged[random.between(0, value.length - 1)] ^= 1 << random.between(0, 7)
    this.rows.set(key, damaged)
  }

  #write(rows) {
    if (this.isFull) throw new Error('No space left on device')
    this.#unsynced = [...this.#unsynced.slice(1 - UNSYNCED_WRITES_MAX), this.#put(rows)]
  }

  #put(rows) {
    return rows.map(({ key, value }) => {
      const replaced = { key, value: this.rows.get(key) ?? null }
      if (value === null) this.rows.delete(key)
      else this.rows.set(key, value)
      return replaced
    })
  }

  #scan(from, to, bytesMax) {
    const rows = []
    let bytes = 0
    for (const key of [...this.rows.keys()].filter((key) => key >= from && key < to).sort()) {
      rows.push({ key, value: this.rows.get(key) })
      if ((bytes += key.length + this.rows.get(key).length) >= bytesMax) return { rows, isComplete: false }
    }
    return { rows, isComplete: true }
  }
}
