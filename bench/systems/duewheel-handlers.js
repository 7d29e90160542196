const { setTimeout: sleep } = require('node:timers/promises')
const { HANDLERS } = require('../harness/handle')

const handle = HANDLERS[process.env.BENCH_HANDLER]
const handlerMs = Number(process.env.BENCH_HANDLER_MS)

// The channel to the benchmark must not keep a stopped worker alive.
process.channel.unref()

/** A timer can be late, so the benchmark is told how long the handlers really took. */
let busyMs = 0
if (handlerMs > 0) setInterval(() => process.send({ busyMs }), 100).unref()

async function work() {
  const startedAtMs = performance.now()
  await sleep(handlerMs)
  busyMs += performance.now() - startedAtMs
}

module.exports = {
  bench(job) {
    const handled = handle(job.payload, job)
    return handlerMs > 0 ? work() : handled
  },
}
