import { isAudited } from './chores'
import { isBehind } from './occurrences'
import type { Job, Position } from './state'
import type { Step } from './step'
import type { Task } from './tasks'

/** What must be read, beyond the jobs' heads, before a step can decide. */
export interface Needs {
  /** By sequence number. */
  rows: Map<number, Position>
  parked: Set<string>
}

/** Adds what a task may need, and returns about how many bytes that is. The usual start and success need nothing. */
export function addNeeds(needs: Needs, step: Step, job: Job, task: Task): number {
  const before = needs.rows.size + needs.parked.size
  if (needsContent(step, job, task)) {
    if (job.contentAt) needs.rows.set(job.contentAt.sequence, job.contentAt)
    else needs.parked.add(job.id)
  }
  for (const run of job.next ? [...job.runs, job.next] : job.runs) {
    if (run.position && mayMove(task, run.scheduledTime, run.position)) {
      needs.rows.set(run.position.sequence, run.position)
    }
  }
  return (needs.rows.size + needs.parked.size - before) * job.contentBytes
}

function needsContent(step: Step, job: Job, task: Task): boolean {
  if (task.kind === 'command' || task.kind === 'read' || task.kind === 'rewind') return true
  const mustPlan = job.definition.cron !== null && isBehind(step, job)
  // A late success would leave the waiting retry's row with nothing to do but hold the content.
  const mayPark = job.next === null && job.contentAt !== null && !step.isDispatched(job.contentAt)
  return mustPlan || mayPark
}

function mayMove(task: Task, scheduledTime: number, position: Position): boolean {
  switch (task.kind) {
    case 'report': {
      const { event, scheduled_time } = task.report
      return scheduled_time === scheduledTime && (event === 'attempt.failed' || event === 'attempt.snoozed')
    }
    case 'lapse':
      return task.lease.sequence === position.sequence
    case 'missed':
      return task.position.sequence === position.sequence
    case 'audit':
      return isAudited(position, task.through)
    case 'rewind':
      return true
    default:
      return false
  }
}
