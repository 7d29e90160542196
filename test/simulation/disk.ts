import { TABLE } from '../../src/shard/format/keys'
import { withWriteChain } from '../../src/store/write-chain'

const UNSYNCED_WRITES_MAX = 10

/** One store's files, which outlive the processes that open them. */
export class Disk {
  rows = new Map()
  isFull = false
  /** A scan of jobs or failed runs ends after this many, as if they were large. */
  scannedJobsMax = Infinity
  /** For each of the latest writes, its rows and what they replaced. */
  #unsynced = []

  /** The StoreLocation that a shard sees. `access(action)` may delay the action, or crash the process. */
  home(access) {
    return withWriteChain(this.bareLocation(access))
  }

  bareLocation(access) {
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

  /** As a power cut does. If the `kept` writes after the lost ones have reached the disk, that leaves a hole. */
  loseLatestWrites(count, kept = 0) {
    const undone = this.#unsynced.splice(-count - kept)
    for (const { replaced } of undone.toReversed()) this.#put(replaced.reverse())
    for (const { rows } of undone.slice(count)) this.#put(rows)
    this.#unsynced = []
  }

  damage(random) {
    const rows = [...this.rows].filter(([, value]) => value.length > 0)
    if (rows.length === 0) return
    const [key, value] = random.pick(rows)
    const damaged = Buffer.from(value)
    damaged[random.between(0, value.length - 1)] ^= 1 << random.between(0, 7)
    this.rows.set(key, damaged)
  }

  #write(rows) {
    if (this.isFull) throw new Error('No space left on device')
    this.#unsynced = [...this.#unsynced.slice(1 - UNSYNCED_WRITES_MAX), { rows, replaced: this.#put(rows) }]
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
    const countMax = from[0] === TABLE.job || from[0] === TABLE.failed ? this.scannedJobsMax : Infinity
    for (const key of [...this.rows.keys()].filter((key) => key >= from && key < to).sort()) {
      rows.push({ key, value: this.rows.get(key) })
      bytes += key.length + this.rows.get(key).length
      if (bytes >= bytesMax || rows.length >= countMax) return { rows, isComplete: false }
    }
    return { rows, isComplete: true }
  }
}
