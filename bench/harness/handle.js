// The handlers that every system runs, in its worker's process. Each tells the benchmark how late it started.
const { setTimeout: sleep } = require('node:timers/promises')

const SEND_INTERVAL_MS = 20
const REAL_HANDLER_MS = 1000

let pairs = []

function send() {
  process.send(pairs)
  pairs = []
}

function noteStart({ index, due }) {
  if (pairs.push(index, Date.now() - due) === 2) setTimeout(send, SEND_INTERVAL_MS)
}

/** `logger.log` is the system's own way for a handler to log. */
const HANDLERS = {
  async real(payload, logger) {
    noteStart(payload)
    logger.log(`sending invoice ${payload.index}`)
    await sleep(REAL_HANDLER_MS)
  },
  empty: noteStart,
}

module.exports = { HANDLERS }
