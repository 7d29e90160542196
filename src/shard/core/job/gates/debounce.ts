import { awaitsRetry, type Hold, nextRunOf } from '../job'
import type { Gate } from './gate'

const DEBOUNCE_HOLD: Hold = { reason: 'debounce' }

/**
 * A debounced job's next run waits for its earlier runs, or a slow run with old data could finish after a newer one.
 * A retry with old data is not worth that wait, and is cancelled.
 */
export const debounceGate: Gate = {
  judge(job, run) {
    if (job.debouncedSince === null) return null
    if (run.stage === 'next') return job.runs.length > 1 ? DEBOUNCE_HOLD : null
    return awaitsRetry(run) && nextRunOf(job) ? { outcome: 'cancelled', code: 'debounced' } : null
  },
}
