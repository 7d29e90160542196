import type { Hold } from '../job'
import type { Gate } from './gate'

export const PAUSE_HOLD: Hold = { reason: 'paused' }

export const pauseGate: Gate = (job, run) => (job.isPaused && !run.isTriggered ? PAUSE_HOLD : null)
