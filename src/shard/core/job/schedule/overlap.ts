// What becomes of an occurrence that comes due while earlier runs of its job have not ended.

import type { Command } from '../../../../model/command'
import { recurs } from '../../../../model/definition'
import { LIMITS } from '../../../../model/limits'
import { recurrenceOf } from '../../../../model/schedule'
import type { Context } from '../context'
import { endRun } from '../end-run'
import { latestRunOf } from '../events'
import { hasComeDue } from '../gates/gate'
import { overlapActionFor } from '../gates/overlap'
import { type Job, nextRunOf, type Run, runsOf, tokenOf } from '../job'
import { skipOccurrence } from './misfires'
import { admitNext } from './next-run'

/** The policy must know of every command and every ending from before the occurrence was due. */
export function mayApplyOverlapPolicy(job: Job, next: Run, context: Context): boolean {
  return hasComeDue(job, next, context) && context.hasInputsUpTo('reports', next.dueAt)
}

/**
 * Skips, queues or opens the job's next run. Other occurrences that are overdue would be skipped too, so with
 * `skipsAllOverdue` one event stands for them all. Returns the last occurrence that it has dealt with.
 */
export function applyOverlapPolicy(job: Job, next: Run, skipsAllOverdue: boolean, context: Context): number {
  const { scheduledTime } = next
  const action = overlapActionFor(job)
  if (action !== 'skip') {
    if (action === 'replace') for (const run of runsOf(job, 'open')) endRun(job, run, { outcome: 'cancelled' }, context)
    admitNext(job, next, action === 'wait' ? 'pending' : 'open')
    return scheduledTime
  }

  const knownUpTo = Math.min(context.commandsUpTo, context.reportsUpTo) - (job.definition.spreadMs ?? 0)
  const last = recurrenceOf(job)!.latest(scheduledTime, Math.max(scheduledTime, skipsAllOverdue ? knownUpTo : 0))
  const rest = last > scheduledTime ? `; so were all up to ${new Date(last).toISOString()}` : ''
  const error = `it was skipped, since ${job.runs.length - 1} earlier runs had not ended${rest}`
  const nextRunAt = skipsAllOverdue ? recurrenceOf(job)!.next(last) : null
  skipOccurrence(job, scheduledTime, { outcome: 'skipped', code: 'overlap', error, nextRunAt }, context)
  return last
}

/**
 * Whether a command must wait for reports, because it would count open runs that those may have ended. `mayChangeFirst`
 * says that an earlier input of the step is about the job too. That may resume the job, and so make an occurrence overdue.
 */
export function countsOpenRuns(job: Job, { op }: Command, mayChangeFirst: boolean, now: number): boolean {
  if (!latestRunOf(job)) return false
  if (mayChangeFirst && recurs(job.definition)) return true
  const next = nextRunOf(job)
  const mayBeRefused = job.definition.overlap !== null || runsOf(job, 'open').length >= LIMITS.openRuns - 1
  const isOverdue = next !== undefined && !job.isPaused && (tokenOf(next) !== null || next.dueAt <= now)
  return mayBeRefused && (op === 'trigger' || op === 'retry' || isOverdue)
}
