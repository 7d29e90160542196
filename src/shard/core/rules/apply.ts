import { notFound, Rejection } from '../../../model/rejection'
import type { Fault, Suspect } from '../quarantine'
import type { Job } from '../state'
import type { Step } from '../step'
import type { Task } from '../tasks'
import { viewOf } from '../view'
import { applyChore, forgetFailure } from './chores'
import { applyCommand } from './commands'
import {
  syncWithDispatch,
  syncWithSchedule,
  failOversized,
  startWaitingRuns,
  planWhenDue,
  replaceMissed,
} from './occurrences'
import { redrive, setAside } from './operator-commands'
import { applyLapse, applyReport } from './reports'

// Applies one task to its job.

/** Returns the fault if a rule throws. The step must then be dropped. */
export function applyTask(step: Step, task: Task): Fault | null {
  const { quarantine } = step.core
  const { jobId } = task
  const job = step.workingSet.job(jobId)
  const suspect = quarantine.suspects.get(jobId)
  let faultyTask: Task | null = null
  try {
    if (job && suspect?.pausesJob && !suspect.skipsAll) setAside(step, job, suspect.error)
    if (suspect && quarantine.skips(suspect, task)) {
      skipTask(step, job, task, suspect)
      return null
    }
    if (job) {
      syncWithDispatch(step, job)
      if (task.kind === 'command' || task.kind === 'plan') syncWithSchedule(step, job)
      startWaitingRuns(step, job)
    }
    faultyTask = task
    perform(step, job, task)
    // An expired job is gone by now.
    if (job && !job.ending) startWaitingRuns(step, job)
    if (quarantine.paused.size > 0 && !job?.isPaused) quarantine.paused.delete(jobId)
    return null
  } catch (error) {
    return { jobId, error, task: faultyTask }
  }
}

function perform(step: Step, job: Job | null, task: Task): void {
  if (task.kind === 'command') return applyCommand(step, job, task)
  if (task.kind === 'report') return applyReport(step, job, task.report)
  if (task.kind === 'lapse') return applyLapse(step, job, task.lease)
  if (task.kind === 'forget') return forgetFailure(step, job, task)
  if (task.kind === 'redrive') return redrive(step, job, task)
  if (task.kind === 'read') {
    step.output.answers.set(
      task.requestId,
      job
        ? { kind: 'unchanged', version: job.version, job: viewOf(step, job) }
        : { kind: 'rejected', rejection: notFound(task.jobId) },
    )
    return
  }
  if (!job) return
  if (task.kind === 'missed') return replaceMissed(step, job, task.position)
  if (task.kind === 'oversized') return failOversized(step, job, task.position)
  if (task.kind === 'plan') return planWhenDue(step, job)
  applyChore(step, job, task)
}

function skipTask(step: Step, job: Job | null, task: Task, { error }: Suspect): void {
  const rejection = new Rejection('internal_error', `a fault in duewheel stopped this: ${error}`)
  if (task.kind === 'command') applyCommand(step, job, { ...task, command: rejection })
  if (task.kind === 'read') step.output.answers.set(task.requestId, { kind: 'rejected', rejection })
  if (task.kind === 'lapse') step.core.leases.end(task.lease.sequence)
}
