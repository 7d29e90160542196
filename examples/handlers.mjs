// duewheel worker --brokers localhost:9092 examples/handlers.mjs
import { PermanentError } from 'duewheel'

export default {
  async email({ payload, runKey }) {
    if (!payload?.to) throw new PermanentError('the payload has no "to"')
    // A handler can run twice. Give the run key to whatever must happen only once.
    console.log(`sending to ${payload.to}, with the idempotency key ${runKey}`)
    return { sent: true }
  },
}
