// The handler for `duewheel conformance -- duewheel worker conformance.mjs`.
import { setTimeout as sleep } from 'node:timers/promises'
import { PermanentError, snooze } from 'duewheel'

export default {
  async conformance({ jobId, attempt, signal, payload: { action, value, until, ms } }) {
    if (action === 'fail' && attempt === 1) throw new Error('planned')
    if (action === 'reject') throw new PermanentError('planned')
    if (action === 'snooze' && Date.now() < until) return snooze('1s')
    if (action === 'sleep') {
      console.log('started', jobId)
      await sleep(ms, null, { signal }).catch(() => console.log('stopped', jobId))
    }
    return value
  },
}
