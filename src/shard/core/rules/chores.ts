import type { Entry } from '../indexes/lane'
import type { Budget, Timetable } from '../indexes/timetable'
import { type Chore, type ChoreKind, type ChoreLane, compareSortKeys, type Job, type RowPosition } from '../state'
import type { Step } from '../step'
import type { ChoreTask } from '../tasks'
import { rewind } from './occurrences'
import { redispatch } from './runs'

// Work that follows behind dispatch. A chore only says "look at this job", so one that is stale does no harm.

const JOBS_PER_CHORE = 100

export function choreBytes({ jobIds }: Chore): number {
  return jobIds.reduce((sum, id) => sum + id.length + 16, 64)
}

/** Takes chores that are due out of the timetable. */
export function takeChores(
  chores: Timetable<Chore>,
  budget: Budget,
  isOpen: (lane: string) => boolean,
  mustWait: (entry: Entry<Chore>) => boolean,
): ChoreTask[] {
  const tasks: ChoreTask[] = []
  for (const [{ name }, entries] of chores.take(budget, isOpen, mustWait)) {
    for (const { position, row } of entries) {
      chores.remove(position)
      const kind = name.split(' ')[0] as ChoreKind
      for (const subject of row.jobIds) {
        const jobId = kind === 'forget' ? subject.slice(0, subject.lastIndexOf('@')) : subject
        tasks.push({ kind, lane: name as ChoreLane, jobId, through: row.through, subject })
      }
    }
  }
  return tasks
}

/** Puts what a step wants to be reminded of into the timetable. */
export function addChores(chores: Timetable<Chore>, { newChores }: Step): void {
  for (const { lane, at, through, jobIds } of newChores.values()) {
    for (let start = 0; start < jobIds.length; start += JOBS_PER_CHORE) {
      const row = { jobIds: jobIds.slice(start, start + JOBS_PER_CHORE), through }
      chores.add({
        position: chores.reserve(lane, at),
        row,
        bytes: choreBytes(row),
      })
    }
  }
}

export function applyChore(step: Step, job: Job, { kind, through }: ChoreTask): void {
  if (kind === 'expire' && job.ending && job.ending.expiresAt <= step.now) step.workingSet.delete(job)
  if (kind === 'rewind') rewind(step, job)
  if (kind !== 'audit') return
  for (const run of job.runs) if (!run.start && isAudited(run.position, through)) redispatch(step, job, run)
}

export function timeToForget({ jobId, subject }: ChoreTask): number {
  return Number(subject.slice(jobId.length + 1))
}

/**
 * The retention may have been raised since the chore was made, or the run may have failed again. The run is then kept
 * until its new time, unless its job has expired: without the job it cannot be retried.
 */
export function forgetFailure(step: Step, job: Job | null, task: ChoreTask): void {
  const failed = step.workingSet.failedRun(task.jobId, timeToForget(task))
  if (!failed) return
  const expiresAt = Math.min(
    failed.failedAt + step.core.settings.failedRetentionMs,
    job ? (job.ending?.expiresAt ?? Infinity) : 0,
  )
  if (expiresAt <= step.now) step.workingSet.saveFailedRun(task.jobId, timeToForget(task), null)
  else step.choreSubjects('forget', expiresAt).push(task.subject)
}

export function isAudited(position: RowPosition, through: RowPosition | null): boolean {
  return position.lane === through?.lane && compareSortKeys(position, through) <= 0
}
