import { decodeEntry, encodeEntry } from '../../../src/backup/entries'
import { planRestore } from '../../../src/backup/restore/plan'
import { writeNamespace } from '../../../src/backup/restore/write-namespace'
import { MomentTaker } from '../../../src/backup/save/moment-taker'
import { JSON_ONLY } from '../../../src/protocol/encoding/encoding'
import { sleep } from '../../../src/support/clock'
import { SimulatedLog } from '../log'

const RETRY_MS = 200

/** A followed backup, on a machine that is slow at times, loses requests, and is killed. */
export class SimulatedBackup {
  /** Each with the time at which it was begun, as `startedAt`, and its chain's `entries`. */
  moments = []
  #entries = []
  #taker = null
  #isStopped = false

  constructor(world) {
    const { random, time, broker } = world
    this.world = world
    // Delays that differ widely have each partition read at another time.
    const delayMs = () => (random.chance(0.2) ? random.between(20, 300) : world.latencyMs())
    const link = {
      poll: (callback) => time.after(delayMs(), () => (broker.isAway ? link.poll(callback) : callback())),
      later: (callback) => time.after(RETRY_MS, callback),
      request: async (action) => {
        await new Promise((resolve) => time.after(delayMs(), resolve))
        if (broker.isAway || random.chance(world.odds.timeout)) throw new Error('REQUEST_TIMED_OUT')
        return action()
      },
    }
    const { names, namespaceId, tombstoneRetentionMs } = world
    const clock = {
      now: () => world.now(),
      uptimeMs: () => time.read(),
      after: (ms, callback) => time.after(ms, callback),
    }
    const log = new SimulatedLog(broker, link, world)
    this.source = { log, names, namespaceId, config: world, tombstoneRetentionMs, clock, avro: JSON_ONLY }
    this.following = this.#follow()
  }

  /** Resolves once it has a moment that was begun after this call. */
  async stop() {
    this.#isStopped = true
    await this.following
  }

  /** Writes a moment into a broker's topics, with no delay. `onRequest` can throw. */
  async restore(broker, namespaceId, { at, entries: stored }, onRequest = () => {}) {
    const { world } = this
    const entries = async function* (kinds) {
      for (const bytes of stored) yield* [decodeEntry(bytes, kinds) ?? []].flat()
    }
    const link = { now: () => world.now(), request: async (action) => (onRequest(), action()) }
    const plan = await planRestore(entries, at)
    await writeNamespace({ log: new SimulatedLog(broker, link, world), names: world.names, namespaceId }, plan, entries)
    return plan
  }

  async #follow() {
    const { world, source } = this
    const save = async (entry) => void this.#entries.push(Buffer.from(encodeEntry(entry)))
    for (let wholeCount = 0, isLast = false; !isLast;) {
      await sleep(world.random.pick([0, 100, 600]), undefined, source.clock)
      if (!this.#taker || world.random.chance(0.15)) {
        this.#taker?.close()
        this.#entries.length = wholeCount
        this.#taker = new MomentTaker(source, save, wholeCount > 0 ? this.moments.at(-1) : null)
      }
      const [startedAt, wasStopped] = [world.now(), this.#isStopped]
      try {
        this.moments.push({ ...(await this.#taker.take()), startedAt, entries: this.#entries })
        wholeCount = this.#entries.length
        isLast = wasStopped
      } catch (error) {
        if (error.name === 'BrokenChain') {
          this.#taker.close()
          ;[this.#taker, this.#entries, wholeCount] = [null, [], 0]
        } else if (error.message !== 'REQUEST_TIMED_OUT' && error.name !== 'MomentPostponed') throw error
      }
    }
    this.#taker.close()
  }
}
