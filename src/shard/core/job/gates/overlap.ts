import { recurs } from '../../../../model/definition'
import { LIMITS } from '../../../../model/limits'
import { overlapAction } from '../../../../model/time/policies'
import { type Hold, type Job, runsOf } from '../job'
import type { Gate } from './gate'

export const OVERLAP_HOLD: Hold = { reason: 'overlap' }

/** Holds a run that the job has no room for. Once an occurrence is due, schedule/overlap.ts decides what becomes of it. */
export const overlapGate: Gate = {
  judge(job, run) {
    if (run.stage === 'pending') return hasRoom(job) ? null : OVERLAP_HOLD
    return run.stage === 'next' && recurs(job.definition) && overlapActionFor(job) !== 'start' ? OVERLAP_HOLD : null
  },
}

export type OverlapAction = ReturnType<typeof overlapAction>

export function overlapActionFor(job: Job): OverlapAction {
  const [open, pending] = [runsOf(job, 'open'), runsOf(job, 'pending')]
  return overlapAction(job.definition.overlap ?? 'allow', open.length, pending.length, LIMITS.openRuns)
}

/** Whether a pending or a retried run may open. Half of the limit is kept free for the schedule's own runs. */
export function hasRoom({ definition, runs, debouncedSince }: Job): boolean {
  const openMax = definition.overlap === null && debouncedSince === null ? LIMITS.openRuns / 2 : 1
  return runs[openMax - 1]?.stage !== 'open'
}
