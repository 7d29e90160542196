const { randomUUID } = require('node:crypto')
const { appendFileSync, statSync } = require('node:fs')
const { setTimeout: sleep } = require('node:timers/promises')

/** Handlers for worker processes. The payload says what the job does. */
module.exports = {
  async work({ type, payload, attempt, signal, followUp }) {
    const { failures = 0, sleepMs = 0, blockMs = 0, hangs, kills, followsUp } = payload ?? {}
    if (kills) {
      appendFileSync(kills.file, '.')
      if (statSync(kills.file).size <= kills.count) process.kill(process.pid, 'SIGKILL')
    }
    if (blockMs > 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs)
    if (hangs) await new Promise(() => {})
    if (sleepMs > 0) await sleep(sleepMs, undefined, { signal })
    if (attempt <= failures) throw new Error(`attempt ${attempt} failed`)
    if (!followsUp) return undefined
    const token = randomUUID()
    followUp({ jobId: `${type}-follow-up-${token}`, commandId: `follow-up-${token}`, type })
    return token
  },
}
