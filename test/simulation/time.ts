const READS_MAX = 100_000

/** Virtual time. Events run in order of time and then of scheduling, and every promise settles between two of them. */
export class Time {
  elapsedMs = 0
  /** Latest first. */
  #events = []
  #readCount = 0

  /** Code that keeps looking at a clock that stands still is spinning, and would otherwise hang the test. */
  read() {
    // The code that catches the error may read the clock too. Only if it goes on spinning does every read throw.
    const isSpinning = ++this.#readCount === READS_MAX || this.#readCount >= 2 * READS_MAX
    if (isSpinning) throw (this.spin ??= new Error(`something spins at ${this.elapsedMs} ms`))
    return this.elapsedMs
  }

  after(delayMs, callback) {
    const event = { atMs: this.elapsedMs + Math.max(Math.ceil(delayMs), 0), callback }
    let index = this.#events.length
    while (index > 0 && this.#events[index - 1].atMs <= event.atMs) index--
    this.#events.splice(index, 0, event)
    return () => {
      const index = this.#events.lastIndexOf(event)
      if (index >= 0) this.#events.splice(index, 1)
    }
  }

  async run(durationMs) {
    const untilMs = this.elapsedMs + durationMs
    // A tick that is asked for inside a promise callback comes after all other promise callbacks.
    const settle = () => new Promise((resolve) => process.nextTick(resolve))
    await undefined
    await settle()
    while (this.#events.at(-1)?.atMs <= untilMs) {
      const { atMs, callback } = this.#events.pop()
      this.elapsedMs = atMs
      this.#readCount = 0
      callback()
      await settle()
      if (this.spin) throw this.spin
    }
    this.elapsedMs = untilMs
  }
}
