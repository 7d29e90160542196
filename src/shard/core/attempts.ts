// An attempt lives beside its dispatched run, in memory, and not in its job's head. Reading and rewriting heads would
// otherwise be most of a server's work.
//
// - A start or a heartbeat changes only the attempt's lease. The rules see it when they next load the job.
// - The success of a job's only run is stored as a small row of its own. Whatever reads the head later reads that row
//   too, and `applyStoredSuccess` then gives the same job that `endRun` would have stored.
//
// Any other ending goes through the rules. So does a success once the rules have changed the job, as for a command or a
// checkpoint, and a success that may be overdue.

import { allowsType } from '../../model/access'
import type { Report } from '../../model/events'
import { splitLaneName } from '../../model/target'
import { isSignOfLife, tokenInReport } from './job/attempts/reports'
import { type Job, tokenOf } from './job/job'
import { currentTerms } from './job/terms'
import type { CoreState } from './persist/core-state'
import { removeAlertChore } from './persist/alert-chore'
import { markRunning } from './persist/load'
import { isOnlyRun } from './persist/row-plan'
import type { StoredHead } from './persist/stored'
import type { Quarantine } from './quarantine'
import type { Lease } from './queue/leases'
import { knownRunOf } from './queue/queue-state'
import type { DispatchedRun } from './queue/queued-runs'
import type { Step } from './step'
import type { ReportTask, Task } from './tasks'

const CHILD_SUCCEEDED = { event: 'changed', from: 'unfinished', to: 'succeeded' } as const

/** A report, and the run in memory that it is about. */
export interface KnownReport {
  task: ReportTask
  run: DispatchedRun
}

/** Splits a step's groups of tasks. A job that has any task which needs its head keeps all of its tasks, in their order. */
export function findKnownReports(
  core: CoreState,
  groups: Task[][],
  { suspects }: Quarantine,
): { reports: KnownReport[]; rest: Task[][] } {
  const reports: KnownReport[] = []
  const others: Task[] = []
  for (const task of groups.flat()) {
    const run = task.kind === 'report' && !suspects.has(task.jobId) ? runThatNeedsNoHead(core, task.report) : null
    if (run) reports.push({ task: task as ReportTask, run })
    else others.push(task)
  }
  if (reports.length === 0) return { reports, rest: groups }

  const needsHead = new Set(others.map(({ jobId }) => jobId))
  return {
    reports: reports.filter(({ run }) => !needsHead.has(run.jobId)),
    rest: groups.map((tasks) => tasks.filter(({ jobId }) => needsHead.has(jobId))),
  }
}

function runThatNeedsNoHead(core: CoreState, report: Report): DispatchedRun | null {
  const run = knownRunOf(core, tokenInReport(report, core.settings))
  if (run?.jobId !== report.job_id || run.scheduledTime !== report.scheduled_time) return null
  if (!allowsType(report.allowed_types, run.type)) return null
  if (isSignOfLife(report)) return report.checkpoint === undefined ? run : null
  if (report.event !== 'attempt.succeeded' || !run.isOnlyRun || report.follow_ups) return null
  if (run.alertChore && run.alertChore.fireAt <= core.due.now) return null
  const needsStoredLogs = report.logs === undefined && core.leases.get(run.sequence)?.hasLogs
  return needsStoredLogs ? null : run
}

export function applyKnownReports(step: Step, reports: readonly KnownReport[]): void {
  const { core } = step
  for (const { task, run } of reports) {
    const { origin, report } = task
    // Reports that need heads may be deferred, so these must not move the offset past them. A repeat does no harm.
    if (origin && origin.offset <= (core.checkpoint.forwarded[origin.source] ??= -1)) continue
    const lease = core.leases.get(run.sequence)
    const hasEnded = !lease && !core.queuedRuns.get(run.sequence)
    if (hasEnded) continue
    if (!isSignOfLife(report)) {
      settleSuccess(step, run, lease, report)
      continue
    }
    if (!lease) core.jobCounts.move(run.type, 'queued', 'running')
    noteSignOfLife(step, run, report)
  }
}

/**
 * For a start or a heartbeat of a job whose head has been read, as when its run was dispatched before a takeover.
 * Returns whether the report is about a current attempt.
 */
export function applySignOfLife(step: Step, job: Job & Pick<StoredHead, 'alertChore'>, report: Report): boolean {
  const [sequence, scheduledTime] = [tokenInReport(report, step.settings), report.scheduled_time]
  const run = job.runs.find((run) => tokenOf(run) === sequence && run.scheduledTime === scheduledTime)
  if (!run) return false
  const { lane, timeoutMs } = run.terms ?? currentTerms(job, scheduledTime)
  const { type, topic } = splitLaneName(lane)
  if (topic !== undefined) return false
  const { id: jobId, definition } = job
  const known = {
    sequence,
    jobId,
    scheduledTime,
    type,
    timeoutMs,
    parent: definition.parent,
    alertChore: job.alertChore,
  }
  markRunning(run, noteSignOfLife(step, { ...known, isOnlyRun: isOnlyRun(job, run) }, report), report.logs)
  return true
}

function noteSignOfLife(step: Step, run: DispatchedRun, report: Report): Lease {
  const { queuedRuns, keyScheduler, leases } = step.core
  queuedRuns.remove(run.sequence)
  keyScheduler.noteReport(run.sequence, report)
  return leases.hear(run, report, step)
}

function settleSuccess(step: Step, run: DispatchedRun, lease: Lease | undefined, report: Report): void {
  const { core, now } = step
  const { sequence, jobId, type } = run
  const { started_at = lease?.startedAt, owner = lease?.owner ?? undefined, at: finishedAt = now, result } = report
  const expiresAt = now + core.settings.retentionMs
  step.successes.set(sequence, {
    owner: owner ?? null,
    startedAt: started_at ?? null,
    finishedAt,
    result: result ?? null,
    expiresAt,
    logs: report.logs ?? core.leases.newLogsOf(sequence),
    isResultDropped: report.result_dropped ?? false,
  })
  step.output.events.push({
    event: 'run.succeeded',
    job_id: jobId,
    type,
    status: 'SUCCEEDED',
    at: now,
    scheduled_time: run.scheduledTime,
    attempt: 1,
    event_id: core.settings.idPrefix + core.nextSequence(),
    owner,
    started_at,
    duration_ms: report.duration_ms ?? (started_at === undefined ? undefined : Math.max(finishedAt - started_at, 0)),
    result,
    result_dropped: report.result_dropped,
  })
  step.addChore('expire', expiresAt, jobId)
  removeAlertChore(core, run.alertChore)
  if (run.parent !== null) step.output.outbox.tellParent(run.parent, jobId, CHILD_SUCCEEDED)
  core.jobCounts.move(type, lease ? 'running' : 'queued', 'succeeded')
  if (lease) core.leases.end(sequence)
  else core.queuedRuns.remove(sequence)
  core.keyScheduler.noteReport(sequence, report)
  core.keyScheduler.noteEnded(sequence)
}
