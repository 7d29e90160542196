// Finds the rule for each task. Before any rule, the job's head is brought up to date with what has been dispatched.
import { notFound, Rejection } from '../../../model/rejection'
import type { Fault, Suspect } from '../quarantine'
import type { ReadSet } from '../read-set'
import type { Job } from '../state'
import type { Step } from '../step'
import type { ReadTask, Task } from '../tasks'
import { viewOf } from '../view'
import { MISSED_RULE, OVERSIZED_RULE, UNPACED_RULE, UNWRITABLE_RULE } from './blocked-rows'
import { BULK_RULE } from './bulk'
import { CALENDAR_CHORE_RULE, CLOSED_RULE } from './calendar-waits'
import { AUDIT_RULE, EXPIRE_RULE, FORGET_RULE } from './chores'
import { COMMAND_RULE } from './commands'
import { DEADLINE_RULE, EXPIRED_ROW_RULE } from './deadlines'
import { releaseDebouncedRun } from './debounce'
import { ERASE_RULE } from './deletion'
import { CHILDREN_RULE, DEPENDENCY_RULE, MISSING_RULE, settleWait } from './dependencies'
import { announceChange, NOTIFY_RULE, stateOf, SUBSCRIBE_RULE, UNLINK_RULE } from './dependents'
import { addSyncReads, PLAN_RULE, startWaitingRuns, syncWithDispatch, syncWithSchedule } from './occurrences'
import { setAside } from './operator-commands'
import { sendAnswer } from './questions'
import { LAPSE_RULE, REPORT_RULE } from './reports'
import { REDRIVE_RULE } from './retries'
import { REWIND_RULE } from './rewind'
import type { Rule } from './rule'

const READ_RULE: Rule<ReadTask> = {
  reads(reads, job) {
    if (job) reads.addContent(job)
  },
  apply(step, job, { jobId, requestId }) {
    step.output.answers.set(
      requestId,
      job
        ? { kind: 'unchanged', version: job.version, job: viewOf(step, job) }
        : { kind: 'rejected', rejection: notFound(jobId) },
    )
  },
}

const RULES: { [Kind in Task['kind']]: Rule<Task & { kind: Kind }> } = {
  command: COMMAND_RULE,
  report: REPORT_RULE,
  read: READ_RULE,
  redrive: REDRIVE_RULE,
  bulk: BULK_RULE,
  lapse: LAPSE_RULE,
  missed: MISSED_RULE,
  oversized: OVERSIZED_RULE,
  unpaced: UNPACED_RULE,
  unwritable: UNWRITABLE_RULE,
  closed: CLOSED_RULE,
  expired: EXPIRED_ROW_RULE,
  plan: PLAN_RULE,
  audit: AUDIT_RULE,
  expire: EXPIRE_RULE,
  forget: FORGET_RULE,
  rewind: REWIND_RULE,
  calendar: CALENDAR_CHORE_RULE,
  deadline: DEADLINE_RULE,
  erase: ERASE_RULE,
  subscribe: SUBSCRIBE_RULE,
  notify: NOTIFY_RULE,
  unlink: UNLINK_RULE,
  dependency: DEPENDENCY_RULE,
  children: CHILDREN_RULE,
  missing: MISSING_RULE,
}

function ruleFor({ kind }: Task): Rule<Task> {
  return RULES[kind]
}

/** Declares all that `applyTask` may read for this task. */
export function addTaskReads(reads: ReadSet, job: Job | null, task: Task, step: Step): void {
  ruleFor(task).reads(reads, job, task, step)
  if (!job) return
  addSyncReads(reads, job, step)
  if (task.kind !== 'report') reads.addCronCost(job.definition.cron)
  if (step.core.quarantine.suspects.has(job.id)) {
    // Setting the job aside moves all of its rows.
    reads.addContent(job)
    reads.addRunRows(job)
  }
}

/** Returns the fault if a rule throws. The step must then be dropped. */
export function applyTask(step: Step, task: Task): Fault | null {
  const { quarantine } = step.core
  const { jobId } = task
  const job = step.workingSet.job(jobId)
  const suspect = quarantine.suspects.get(jobId)
  const [stateBefore, parentBefore] = [stateOf(job), job?.definition.parent ?? null]
  step.reopenedAt = step.now
  let faultyTask: Task | null = null
  try {
    if (job && suspect?.pausesJob && !suspect.skipsAll) setAside(step, job, suspect.error)
    if (suspect && quarantine.skips(suspect, task)) {
      skipTask(step, job, task, suspect)
      return null
    }
    if (job) {
      syncWithDispatch(step, job)
      if (task.kind === 'command' || task.kind === 'bulk' || task.kind === 'plan') syncWithSchedule(step, job)
      startWaitingRuns(step, job)
    }
    faultyTask = task
    ruleFor(task).apply(step, job, task)
    // A finished job has no runs to start, and an `expire` chore may just have deleted it.
    const changed = job ?? step.workingSet.job(jobId)
    if (changed && !changed.ending) {
      startWaitingRuns(step, changed)
      releaseDebouncedRun(step, changed)
      settleWait(step, changed)
    }
    if (changed) announceChange(step, changed, stateBefore, parentBefore)
    if (quarantine.paused.size > 0 && !job?.isPaused) quarantine.paused.delete(jobId)
    return null
  } catch (error) {
    return { jobId, error, task: faultyTask }
  }
}

function skipTask(step: Step, job: Job | null, task: Task, { error }: Suspect): void {
  const rejection = new Rejection('internal_error', `a fault in duewheel stopped this: ${error}`)
  if (task.kind === 'command') COMMAND_RULE.apply(step, job, { ...task, command: rejection })
  if (task.kind === 'read') step.output.answers.set(task.requestId, { kind: 'rejected', rejection })
  if (task.kind === 'lapse') step.core.leases.end(task.lease.sequence)
  // Its worker would otherwise hold the whole partition up. The audit dispatches the run again.
  if (task.kind === 'report') sendAnswer(step, task.report, 'decline')
}
