import { recurs, viewOfDefinition } from '../../../model/definition'
import { keyOfJobId } from '../../../model/job-id'
import type { AttemptView, JobView, RunOutcome } from '../../../model/job-view'
import { LIMITS } from '../../../model/limits'
import { fireTimeOf, recurrenceOf } from '../../../model/schedule'
import { overdueReasonOf } from './alerts/open-runs'
import { isFailure } from './attempts/history'
import type { Context } from './context'
import { isEnding } from './gates/gate'
import { judge } from './gates/gates'
import { admitNext } from './schedule/next-run'
import { latestRunOf, statusOf } from './events'
import {
  type Attempt,
  attemptsGiven,
  type EndedRun,
  DUE,
  type Job,
  newRun,
  nextRunOf,
  putRun,
  type Run,
  runsLeft,
  tokenOf,
} from './job'
import { childrenOf, isCancelledByDependency } from './links/outcomes'
import { outlookOf } from './outlook'
import { waitOf } from './waits'

function iso(time: number | null | undefined): string | null {
  return time == null ? null : new Date(time).toISOString()
}

/**
 * For a job that is only being read: shows what its next input will find, without ending or publishing anything. Dispatch
 * does not touch a job, and why a run is held is not stored.
 */
export function bringUpToDateForView(job: Job, context: Context): void {
  const next = nextRunOf(job)
  if (next && tokenOf(next) !== null) {
    admitNext(job, next, 'open')
    const time = runsLeft(job) > 0 ? (recurrenceOf(job)?.next(next.scheduledTime) ?? null) : null
    if (time !== null) putRun(job, newRun('next', time), 'next').dueAt = fireTimeOf(job, time)
  }
  for (const run of job.runs.filter((run) => tokenOf(run) === null)) {
    const verdict = judge(job, run, context)
    if (!isEnding(verdict)) run.state = verdict ? { is: 'held', by: verdict } : DUE
  }
}

/** The caller fills in the payload and the headers, once it has read them. `lockUntil` is the end of a running attempt's lease. */
export function viewOf(job: Job, lockUntil: number | undefined, context: Context): JobView {
  const { definition, ending, endedRuns } = job
  const [run, next] = [latestRunOf(job), nextRunOf(job)]
  const start = run?.state.is === 'running' ? run.state.start : null
  const hasNotRun = !recurs(definition) && next !== undefined
  const { nextStartAt, passedOver } = outlookOf(job, context)
  const overdueSince = job.alerts?.overdueSince ?? null
  return {
    job_id: job.id,
    key: keyOfJobId(job.id),
    status: statusOf(job),
    waiting_for: waitOf(job, context),
    end_code: ending && ending.status !== 'SUCCEEDED' ? endCodeOf(job) : null,
    ...viewOfDefinition(definition),
    schedule_cancelled: job.isScheduleCancelled,
    cancelled_by_dependency: isCancelledByDependency(job),
    waiters: job.links?.waiterIds.slice(0, LIMITS.waitersShown) ?? [],
    dependencies: definition.after && job.dependencies!.after.map(({ jobId, state }) => ({ job_id: jobId, state })),
    child_counts: definition.children === null ? null : { ...childrenOf(job) },
    headers: {},
    scheduled_time: iso((run ?? next ?? endedRuns.at(-1))?.scheduledTime),
    next_scheduled_time: iso(next?.scheduledTime),
    next_run_at: iso(nextStartAt),
    will_not_start: passedOver && { scheduled_time: iso(passedOver.scheduledTime)!, code: passedOver.code },
    last_run: viewOfLastRun(job),
    overdue:
      overdueSince === null ? null : { scheduled_time: iso(overdueSince)!, reason: overdueReasonOf(job, context) },
    attempts: run ? attemptsGiven(run) : hasNotRun ? 0 : (endedRuns.at(-1)?.attempts ?? 0),
    runs: job.runCount,
    lock_until: iso(lockUntil),
    owner: start?.owner ?? null,
    progress: start?.progress ?? null,
    checkpoint: run?.saved?.checkpoint?.value ?? null,
    version: job.version,
    created_at: iso(job.createdAt)!,
    history: [...job.history.map(viewOfAttempt), ...job.runs.flatMap(viewOfRunningAttempt)],
    payload: 'null',
  }
}

/** That of the run which has decided the job's status, if the job still remembers it. */
function endCodeOf({ endedRuns, lastRun, isScheduleCancelled }: Job): string | null {
  const decides = ({ scheduledTime }: EndedRun): boolean =>
    !lastRun || isScheduleCancelled || scheduledTime === lastRun.scheduledTime
  return endedRuns.findLast(decides)?.code ?? null
}

function viewOfLastRun(job: Job): JobView['last_run'] {
  const counted = job.endedRuns.filter(({ wasCancelled, attempts, code }) => !wasCancelled || attempts > 0 || code)
  const last = counted.sort((left, right) => left.scheduledTime - right.scheduledTime).at(-1)
  if (!last) return null
  return { scheduled_time: iso(last.scheduledTime)!, outcome: outcomeOf(job, last), code: last.code ?? null }
}

function outcomeOf(
  { history, lastFailure }: Job,
  { scheduledTime, wasCancelled, attempts, code }: EndedRun,
): RunOutcome {
  if (wasCancelled) return 'cancelled'
  if (attempts === 0) return 'skipped'
  const tried = history.filter((attempt) => attempt.scheduledTime === scheduledTime)
  if (code === 'expired') {
    return lastFailure?.scheduledTime === scheduledTime || tried.some(isFailure) ? 'failed' : 'skipped'
  }
  // Format 1 kept no code.
  return code || (tried.length > 0 && tried.at(-1)!.outcome !== 'succeeded') ? 'failed' : 'succeeded'
}

function viewOfAttempt(ended: Attempt): AttemptView {
  const { scheduledTime, attempt, owner, startedAt, finishedAt, outcome, error, stack, logs, result } = ended
  return {
    scheduled_time: iso(scheduledTime)!,
    attempt,
    owner,
    started_at: iso(startedAt),
    finished_at: iso(finishedAt),
    outcome,
    error,
    stack,
    logs: logs?.split('\n') ?? [],
    result_dropped: ended.isResultDropped,
    handed_back: ended.wasHandedBack,
    result,
  }
}

function viewOfRunningAttempt({ scheduledTime, attempt, state }: Run): AttemptView | [] {
  if (state.is !== 'running') return []
  const { owner, at, logs } = state.start
  const unknownYet = { finished_at: null, outcome: null, error: null, stack: null, result: null }
  const known = {
    scheduled_time: iso(scheduledTime)!,
    attempt,
    owner,
    started_at: iso(at),
    logs: logs?.split('\n') ?? [],
  }
  return { ...known, result_dropped: false, handed_back: false, ...unknownYet }
}
