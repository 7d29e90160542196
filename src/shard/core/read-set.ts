import { recurs } from '../../model/definition'
import { runKey } from '../../model/events'
import { Rejection } from '../../model/rejection'
import { isAudited, timeToForget } from './rules/chores'
import { isMissedTime, isFromBeforeOutage } from './rules/misfires'
import { isNextRunOverdue } from './rules/occurrences'
import type { Job, RowPosition } from './state'
import type { Step } from './step'
import type { Task } from './tasks'

/** A guess, for a failed run whose job is gone. */
const UNKNOWN_ROW_BYTES = 16 * 1024

/** The events of a thousand runs are not read, but must fit in the step too. */
const MANY_RUNS_BYTES = 256 * 1024

/** Parsing an expression and finding its next time costs as much CPU as reading this much, for each character. */
const CRON_BYTES_PER_CHARACTER = 100

/** What must be read, beyond the jobs' heads, before a step can decide. */
export interface ReadSet {
  /** By sequence number. */
  rows: Map<number, RowPosition>
  parked: Set<string>
  /** By run key. They need not exist. */
  failedRuns: Map<string, { jobId: string; scheduledTime: number }>
}

/** Adds what a task may need, and returns about how many bytes that is. The usual start and success need nothing. */
export function addNeeds(needs: ReadSet, step: Step, job: Job | null, task: Task): number {
  const before = needs.rows.size + needs.parked.size + needs.failedRuns.size
  for (const scheduledTime of failedTimes(job, task)) {
    needs.failedRuns.set(runKey(task.jobId, scheduledTime), { jobId: task.jobId, scheduledTime })
  }
  if (!job) return task.kind === 'forget' || task.kind === 'redrive' ? UNKNOWN_ROW_BYTES : cronCost(job, task)
  // A job that is about to be set aside has all its rows moved.
  const isSuspect = step.core.quarantine.suspects.has(job.id)
  if (isSuspect || needsContent(step, job, task)) {
    if (job.contentAt) needs.rows.set(job.contentAt.sequence, job.contentAt)
    else needs.parked.add(job.id)
  }
  for (const run of job.next ? [...job.runs, job.next] : job.runs) {
    if (run.position && (isSuspect || mayMove(task, run.scheduledTime, run.position))) {
      needs.rows.set(run.position.sequence, run.position)
    }
  }
  return (
    (needs.rows.size + needs.parked.size + needs.failedRuns.size - before) * job.contentBytes +
    (touchesManyRuns(step, job, task) ? MANY_RUNS_BYTES : 0) +
    cronCost(job, task)
  )
}

function cronCost(job: Job | null, task: Task): number {
  if (task.kind === 'report') return 0
  const given = task.kind === 'command' && !(task.command instanceof Rejection) ? task.command.changes.cron : null
  return ((given ?? job?.definition.cron)?.length ?? 0) * CRON_BYTES_PER_CHARACTER
}

function touchesManyRuns(step: Step, job: Job, task: Task): boolean {
  const { definition, waiting, next } = job
  if (task.kind === 'missed' || (task.kind === 'plan' && next && isMissedTime(step, job, next.scheduledTime))) {
    return definition.misfire === 'all'
  }
  const op = task.kind === 'command' && !(task.command instanceof Rejection) && task.command.op
  return op === 'backfill' || (op === 'cancel' && waiting.length > 0)
}

const NONE: number[] = []

function failedTimes(job: Job | null, task: Task): number[] {
  if (task.kind === 'forget') return [timeToForget(task)]
  if (task.kind === 'redrive') return [task.scheduledTime]
  if (!job || task.kind !== 'command' || task.command instanceof Rejection || task.command.op !== 'retry') return NONE
  const { scheduledTime } = task.command
  return scheduledTime === undefined
    ? [...job.endedRuns, job.lastFailure].flatMap((run) => run?.scheduledTime ?? [])
    : [scheduledTime]
}

function needsContent(step: Step, job: Job, task: Task): boolean {
  if (
    task.kind === 'command' ||
    task.kind === 'read' ||
    task.kind === 'rewind' ||
    task.kind === 'redrive' ||
    task.kind === 'missed' ||
    task.kind === 'oversized'
  ) {
    return true
  }
  const isMissed =
    task.kind === 'plan' && job.next?.position != null && isFromBeforeOutage(step.core, job.next.position)
  const mustPlan = recurs(job.definition) && (isMissed || isNextRunOverdue(step, job))
  // A late success would leave the waiting retry's row with nothing to do but hold the content.
  const mayPark = job.next === null && job.contentAt !== null && !step.isDispatched(job.contentAt)
  return mustPlan || mayPark || job.waiting.length > 0
}

function mayMove(task: Task, scheduledTime: number, position: RowPosition): boolean {
  switch (task.kind) {
    case 'report': {
      const { event, scheduled_time } = task.report
      return scheduled_time === scheduledTime && (event === 'attempt.failed' || event === 'attempt.snoozed')
    }
    case 'lapse':
      return task.lease.sequence === position.sequence
    case 'missed':
    case 'oversized':
      return task.position.sequence === position.sequence
    case 'audit':
      return isAudited(position, task.through)
    case 'rewind':
      return true
    case 'command':
      return !(task.command instanceof Rejection) && ['pause', 'resume', 'trigger'].includes(task.command.op)
    default:
      return false
  }
}
