// Most jobs run once and succeed at the first attempt. Reading and rewriting their heads would be most of a server's
// work, so such a success is settled from memory and stored as a small row of its own. Whatever reads the head later
// reads that row too, and `applyStoredSuccess` then gives the same job that `endRun` would have stored.
//
// That holds only while the head is as it was at the dispatch. So any other task about the job, such as a cancel, a
// failure or a start with no result in the same step, sends the job down the usual path for good.
import type { Report } from '../../model/events'
import { tokenInReport } from './job/attempts/reports'
import type { CoreState } from './persist/core-state'
import type { Quarantine } from './quarantine'
import type { QueuedRun } from './queue/queued-runs'
import type { Step } from './step'
import type { Task } from './tasks'

const CHILD_SUCCEEDED = { event: 'changed', from: 'unfinished', to: 'succeeded' } as const

export interface QuickSuccess {
  run: QueuedRun
  start: Report | undefined
  report: Report | undefined
}

/** Splits a step's groups of tasks into the quick successes, and the tasks that need their jobs' heads. */
export function findQuickSuccesses(
  core: CoreState,
  groups: Task[][],
  quarantine: Quarantine,
): { successes: QuickSuccess[]; rest: Task[][] } {
  const byJobId = new Map<string, QuickSuccess>()
  const others: Task[] = []
  for (const task of groups.flat()) {
    const run = quarantine.suspects.has(task.jobId) ? null : untouchedRunOf(core, task)
    if (!run || task.kind !== 'report') {
      others.push(task)
      continue
    }
    let success = byJobId.get(run.jobId)
    if (!success) byJobId.set(run.jobId, (success = { run, start: undefined, report: undefined }))
    if (task.report.event === 'attempt.succeeded') success.report ??= task.report
    else if (!success.report) success.start ??= task.report
  }
  if (byJobId.size === 0) return { successes: [], rest: groups }

  for (const { jobId } of others) byJobId.delete(jobId)
  const successes = [...byJobId.values()].filter(({ report }) => report)
  return { successes, rest: groups.map((tasks) => tasks.filter(({ jobId }) => !byJobId.get(jobId)?.report)) }
}

/** The run that the task starts or reports a success of, if that run may take the quick path. */
function untouchedRunOf({ settings, queuedRuns }: CoreState, task: Task): QueuedRun | null {
  // A forwarded report moves the checkpoint of its origin, which the usual path does in order.
  if (task.kind !== 'report' || task.origin) return null
  // A success row has no room for these.
  if (task.report.follow_ups ?? task.report.logs ?? task.report.result_dropped) return null
  const { event, job_id, scheduled_time } = task.report
  if (event !== 'attempt.started' && event !== 'attempt.succeeded') return null
  const run = queuedRuns.get(tokenInReport(task.report, settings))
  const isItsRun = run?.isUntouched && run.jobId === job_id && run.scheduledTime === scheduled_time
  return isItsRun ? run : null
}

export function settleQuickSuccesses(step: Step, successes: readonly QuickSuccess[]): void {
  const { core, now } = step
  const expiresAt = now + core.settings.retentionMs
  for (const { run, start, report } of successes) {
    const { started_at, owner = start?.owner, at: finishedAt = now, duration_ms, result } = report!
    const startedAt = started_at ?? (start && (start.started_at ?? start.at ?? now))
    const { type } = run.audit
    step.successes.set(run.sequence, {
      owner: owner ?? null,
      startedAt: startedAt ?? null,
      finishedAt,
      result: result ?? null,
      expiresAt,
    })
    step.output.events.push({
      event: 'run.succeeded',
      job_id: run.jobId,
      type,
      status: 'SUCCEEDED',
      at: now,
      scheduled_time: run.scheduledTime,
      attempt: 1,
      event_id: core.settings.idPrefix + core.nextSequence(),
      owner,
      started_at: startedAt,
      duration_ms: duration_ms ?? (startedAt === undefined ? undefined : Math.max(finishedAt - startedAt, 0)),
      result,
    })
    step.addChore('expire', expiresAt, run.jobId)
    if (run.parent !== null) step.output.outbox.tellParent(run.parent, run.jobId, CHILD_SUCCEEDED)
    core.jobCounts.countQuickSuccess(type)
    core.queuedRuns.remove(run)
    core.keyScheduler.noteReport(run.sequence, start ?? report!)
    core.keyScheduler.noteEnded(run.sequence)
  }
}
