import type { Hold } from '../job'
import type { Gate } from './gate'

const PAUSE_HOLD: Hold = { reason: 'paused' }

export const pauseGate: Gate = {
  judge(job, run) {
    return job.isPaused && !run.isTriggered ? PAUSE_HOLD : null
  },
}
