import { recurs } from '../../../../model/definition'
import { runKey } from '../../../../model/events'
import { Rejection } from '../../../../model/rejection'
import { expiryOf } from '../../../../model/schedule'
import { SECOND_MS } from '../../../../model/time/duration'
import { isFailure } from '../attempts/history'
import type { Context } from '../context'
import type { Job, Run } from '../job'
import { type Gate, judgedTimeOf, justAfter } from './gate'

/** A worker may have started an attempt just in time. Its report gets this long to arrive. */
const START_REPORT_GRACE_MS = 5000

/** No attempt starts after a run's `expire_after`. A run that has had a failed attempt has then failed. */
export const expiryGate: Gate = {
  judge(job, run, context) {
    const expiresAt = deadlineOf(job, run)
    if (expiresAt === null || (run.dueAt <= expiresAt && !hasPassed(run, expiresAt, context))) return null
    const failure = job.history.findLast((attempt) => attempt.scheduledTime === run.scheduledTime && isFailure(attempt))
    const hasFailed = run.attempt > run.attemptsBefore + 1 || (run.attemptsBefore > 0 && failure !== undefined)
    const error = (hasFailed && failure?.error) || `no attempt could start by ${new Date(expiresAt).toISOString()}`
    return { outcome: hasFailed ? 'failed' : 'skipped', code: 'expired', error }
  },

  wakeup(job) {
    let first = Infinity
    for (const run of job.runs) {
      if (run.state.is !== 'running') first = Math.min(first, deadlineOf(job, run) ?? Infinity)
    }
    return first < Infinity
      ? { lane: 'deadline', at: justAfter(first, SECOND_MS), againMs: START_REPORT_GRACE_MS }
      : null
  },
}

function deadlineOf({ definition, isPaused }: Job, { terms, stage, scheduledTime }: Run): number | null {
  if (terms) return terms.expiresAt
  // Resuming a recurring job skips all that came due while it was paused.
  return stage === 'next' && isPaused && recurs(definition) ? null : expiryOf(definition, scheduledTime)
}

function hasPassed(run: Run, expiresAt: number, context: Context): boolean {
  if (judgedTimeOf(run, context) <= expiresAt) return false
  if (run.state.is === 'queued') {
    const heardBy = expiresAt + START_REPORT_GRACE_MS
    return context.now >= heardBy && context.hasInputsUpTo('reports', heardBy)
  }
  // An earlier attempt may have succeeded after all.
  return run.formerTokens.length === 0 || context.front?.run === run || context.hasInputsUpTo('reports', expiresAt)
}

export function hasExpired({ definition }: Pick<Job, 'definition'>, scheduledTime: number, now: number): boolean {
  return (expiryOf(definition, scheduledTime) ?? Infinity) < now
}

export function refuseExpiredRun(job: Job, scheduledTime: number, { now }: Context): void {
  if (!hasExpired(job, scheduledTime, now)) return
  const advice = 'schedule the job anew, with a later time or a longer expire_after'
  throw new Rejection('conflict', `the run ${runKey(job.id, scheduledTime)} has expired: ${advice}`)
}
