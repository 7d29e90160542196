import { setTimeout as sleep } from 'node:timers/promises'
import { progressOf } from './progress'
import { STALL_MS } from './rig'

/** Which jobs were seen, and how late. Fails on one that is early. */
export class Tally {
  count = 0
  repeats = 0

  constructor(jobs) {
    this.lateness = new Float32Array(jobs).fill(NaN)
  }

  add(index, lateMs) {
    if (!(lateMs >= 0)) throw new Error(`job ${index} ran ${-lateMs} ms early`)
    if (!Number.isNaN(this.lateness[index])) return void this.repeats++
    this.lateness[index] = lateMs
    this.count++
  }

  /** Counts what a worker's process says that it has handled. */
  listenTo(worker) {
    return worker.on('message', (pairs) => {
      if (!Array.isArray(pairs)) return
      for (let at = 0; at < pairs.length; at += 2) this.add(pairs[at], pairs[at + 1])
    })
  }

  async reach(count = this.lateness.length) {
    for (let seen = -1, grewAt; this.count < count; await sleep(5)) {
      if (this.count > seen) [seen, grewAt] = [this.count, Date.now()]
      if (Date.now() - grewAt > STALL_MS) throw new Error(`only ${this.count} of ${count} jobs ran`)
      progressOf('handled', this.count, count)
    }
  }

  /** Returns every job's lateness, and fails unless each was seen just once. */
  check(what) {
    const { count, repeats, lateness } = this
    if (count === lateness.length && repeats === 0) return lateness
    throw new Error(`${count} of ${lateness.length} jobs were ${what}, and ${repeats} more than once`)
  }
}
