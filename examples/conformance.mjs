// The handler for `duewheel conformance -- duewheel worker conformance.mjs`.
import { setTimeout as sleep } from 'node:timers/promises'
import { PermanentError, snooze, waitForCallback } from 'duewheel'

export default {
  async conformance(job) {
    const { jobId, attempt, signal } = job
    const { action, value, until, ms, times } = job.payload
    if (action === 'fail' && attempt === 1) throw new Error('planned')
    if (action === 'reject') throw new PermanentError('planned')
    if (action === 'snooze' && Date.now() < until) return snooze('1s')
    if (action === 'wait') return job.callback ?? waitForCallback('1h')
    if (action === 'save') {
      await job.step('say', () => console.log('started', jobId))
      if (attempt > 1) return job.lastCheckpoint
      await job.checkpoint(value)
      throw new Error('planned')
    }
    for (let count = 0; action === 'advance' && count < times; count++) {
      await sleep(ms)
      await job.checkpoint(count)
    }
    if (action === 'sleep') {
      console.log('started', jobId)
      await sleep(ms, null, { signal }).catch(() => console.log('stopped', jobId))
    }
    return value
  },
}
