// Runs that are overdue and have not ended, and what they wait for.

import { OVERDUE_REASONS, type OverdueReason } from '../../../../model/overdue'
import { isPaced } from '../../../../model/type-settings'
import type { Context } from '../context'
import { isEnding } from '../gates/gate'
import { judge } from '../gates/gates'
import { type Job, type Run, typeOfRun } from '../job'
import { announceOverdue, deadlineOf, unannouncedRunsOf } from './alerts'

export function alertOnOverdueRuns(job: Job, context: Context): void {
  const knownUpTo = Math.min(context.commandsUpTo, context.reportsUpTo)
  for (const run of unannouncedRunsOf(job)) {
    if (deadlineOf(job, run) <= knownUpTo) announceOverdue(job, run, reasonOfRun(job, run, context), context)
  }
}

/** Why a job that has an `overdueSince` is overdue. */
export function overdueReasonOf(job: Job, context: Context): OverdueReason {
  const { overdueSince, missed } = job.alerts!
  const run = job.runs.find(({ scheduledTime }) => scheduledTime === overdueSince)
  return run ? reasonOfRun(job, run, context) : missed!.reason
}

function reasonOfRun(job: Job, run: Run, context: Context): OverdueReason {
  if (run.state.is === 'running') return 'running'
  if (context.isPaused(typeOfRun(job, run))) return 'paused'
  if (run.state.is === 'queued') return 'worker'
  const verdict = judge(job, run, context)
  const hold = verdict && !isEnding(verdict) ? verdict.reason : null
  if (hold === 'debounce') return 'overlap'
  if (hold !== null && hold in OVERDUE_REASONS) return hold as OverdueReason
  if (run.dueAt > context.now) return run.retriedAt === null ? 'turn' : 'retry'
  // Without pacing there are no turns: a due run goes as soon as its type has a topic.
  const config = context.typeConfigOf(typeOfRun(job, run))
  return (config && isPaced(config)) || job.definition.target ? 'turn' : 'worker'
}
