import { recurs, viewOfDefinition } from '../../model/definition'
import { HEADERS_KIND } from '../../model/field-kinds'
import { keyOfJobId } from '../../model/job-id'
import type { AttemptView, JobView } from '../../model/job-view'
import { LIMITS } from '../../model/limits'
import { childrenOf, isCancelledByDependency, viewOfWait } from './links'
import { viewOfCalendarWait } from './rules/calendar-waits'
import { attemptsGiven } from './rules/history'
import type { Attempt, Job, Run } from './state'
import type { Step } from './step'

function iso(time: number | null | undefined): string | null {
  return time == null ? null : new Date(time).toISOString()
}

export function viewOf(step: Step, job: Job): JobView {
  const { payload, headers } = step.workingSet.content(job)
  const run = job.runs.at(-1)
  const lease = run && step.core.leases.get(run.position.sequence)
  const hasNotRun = !recurs(job.definition) && job.next !== null
  const view: JobView = {
    job_id: job.id,
    key: keyOfJobId(job.id),
    status: step.statusOf(job),
    waiting_for: viewOfWait(job) ?? viewOfCalendarWait(step, job),
    end_code: job.ending && job.ending.status !== 'SUCCEEDED' ? (job.endedRuns.at(-1)?.code ?? null) : null,
    ...viewOfDefinition(job.definition),
    schedule_cancelled: job.isStopped,
    cancelled_by_dependency: isCancelledByDependency(job),
    waiters: job.links?.waiterIds.slice(0, LIMITS.waitersShown) ?? [],
    dependencies: job.definition.after && job.wait!.after.map(({ jobId, state }) => ({ job_id: jobId, state })),
    child_counts: job.definition.children === null ? null : { ...childrenOf(job) },
    headers: HEADERS_KIND.show(headers),
    scheduled_time: iso((run ?? job.next ?? job.endedRuns.at(-1))?.scheduledTime),
    next_scheduled_time: iso(job.next?.scheduledTime),
    next_run_at: iso(step.nextRunAt(job)),
    attempts: run ? attemptsGiven(step, run) : hasNotRun ? 0 : (job.endedRuns.at(-1)?.attempts ?? 0),
    runs: job.runCount,
    lock_until: iso(lease && step.now + lease.timer.at - step.uptimeMs),
    owner: run?.start?.owner ?? null,
    progress: run?.start?.progress ?? null,
    version: job.version,
    created_at: new Date(job.createdAt).toISOString(),
    history: [...job.history.map(endedAttempt), ...job.runs.flatMap(runningAttempt)],
    payload: payload.toString(),
  }
  const heldBack = [...job.runs, job.next].find(
    (run) => run?.position?.isInKeyQueue && run.position.place!.orderAt <= step.now,
  )?.position
  if (heldBack && !view.waiting_for) step.core.keyScheduler.explainWait(view, step.core.due.typeAt(heldBack), heldBack)
  return view
}

function endedAttempt(ended: Attempt): AttemptView {
  const { scheduledTime, attempt, owner, startedAt, finishedAt, outcome, error, stack, logs, result } = ended
  return {
    scheduled_time: new Date(scheduledTime).toISOString(),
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

function runningAttempt({ scheduledTime, attempt, start }: Run): AttemptView[] {
  if (!start) return []
  const unknownYet = { finished_at: null, outcome: null, error: null, stack: null, result: null }
  return [
    {
      scheduled_time: new Date(scheduledTime).toISOString(),
      attempt,
      owner: start.owner,
      started_at: iso(start.at),
      logs: start.logs?.split('\n') ?? [],
      result_dropped: false,
      handed_back: false,
      ...unknownYet,
    },
  ]
}
