const { setTimeout: sleep } = require('node:timers/promises')
const { handle } = require('../harness/handle')

const handlerMs = Number(process.env.BENCH_HANDLER_MS)

// The channel to the benchmark must not keep a stopped worker alive.
process.channel.unref()

module.exports = {
  bench({ payload }) {
    handle(payload)
    return handlerMs > 0 ? sleep(handlerMs) : undefined
  },
}
