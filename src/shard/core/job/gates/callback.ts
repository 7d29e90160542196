import type { CallbackWait } from '../../../../model/job-view'
import { TIME_MAX } from '../../../../model/time/time'
import type { Run } from '../job'
import type { Gate } from './gate'

/** Holds a run whose handler waits for a callback. attempts/callbacks.ts begins and ends that wait. */
export const callbackGate: Gate = {
  judge(_, run) {
    if (run.callbackTimeoutMs === null) return null
    const explain = (): CallbackWait => ({
      reason: 'callback',
      scheduled_time: new Date(run.scheduledTime).toISOString(),
      since: new Date(run.dueAt).toISOString(),
      until: new Date(callbackDeadlineOf(run)).toISOString(),
    })
    return { reason: 'callback', keepsPlace: true, explain }
  },

  /** A paused job's wait times out only once the job is resumed. */
  wakeup({ runs, isPaused }) {
    let at = Infinity
    for (const run of isPaused ? [] : runs) at = Math.min(at, callbackDeadlineOf(run))
    return at < Infinity ? { lane: 'callback', at, againMs: 0 } : null
  },
}

/** Infinity unless the run waits for a callback. */
export function callbackDeadlineOf({ dueAt, callbackTimeoutMs }: Run): number {
  return callbackTimeoutMs === null ? Infinity : Math.min(dueAt + callbackTimeoutMs, TIME_MAX)
}
