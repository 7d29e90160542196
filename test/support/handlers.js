const { appendFileSync, statSync } = require('node:fs')
const { setTimeout: sleep } = require('node:timers/promises')

/** Handlers for worker processes. The payload says what the job does. */
module.exports = {
  async work({ payload, attempt, signal }) {
    const { failures = 0, sleepMs = 0, blockMs = 0, kills } = payload ?? {}
    if (kills) {
      appendFileSync(kills.file, '.')
      if (statSync(kills.file).size <= kills.count) process.kill(process.pid, 'SIGKILL')
    }
    if (blockMs > 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs)
    if (sleepMs > 0) await sleep(sleepMs, undefined, { signal })
    if (attempt <= failures) throw new Error(`attempt ${attempt} failed`)
  },
}
