// A chore is a stored note to look at some jobs at a later time. It only says which jobs, so a stale chore does no
// harm. apply.ts says where the rule for each kind of chore is.
import type { Entry } from '../queue/lanes/lane'
import type { Budget, Timetable } from '../queue/lanes/timetable'
import { type Chore, type ChoreKind, type ChoreLane, compareSortKeys, type DueRow, type RowPosition } from '../state'
import type { CoreState, Step } from '../step'
import type { ChoreTask } from '../tasks'
import { ifJobExists, type Rule } from './rule'
import { redispatch } from './runs'

const JOBS_PER_CHORE = 100
const NO_LANE = 0

/** For a chore that has to remember a sequence number, and no place. */
export function sequenceOnly(sequence: number): RowPosition {
  return { lane: NO_LANE, fireAt: 0, sequence }
}

export function choreBytes({ jobIds }: Chore): number {
  return jobIds.reduce((sum, id) => sum + id.length + 16, 64)
}

/** Takes chores that are due out of the timetable. */
export function takeChores(
  { chores, queuedRuns }: CoreState,
  budget: Budget,
  isOpen: (lane: string) => boolean,
  mustWait: (entry: Entry<Chore>) => boolean,
): ChoreTask[] {
  const tasks: ChoreTask[] = []
  for (const [{ name }, entries] of chores.take(budget, isOpen, mustWait)) {
    for (const { position, row } of entries) {
      chores.remove(position)
      queuedRuns.noteChoreTaken(position)
      const kind = name.split(' ')[0] as ChoreKind
      for (const [index, subject] of row.jobIds.entries()) {
        const sequence = row.sequences[index]
        const through = sequence === undefined ? row.through : sequenceOnly(sequence)
        const jobId = kind === 'forget' || kind === 'erase' ? subject.slice(0, subject.lastIndexOf('@')) : subject
        tasks.push({ kind, lane: name as ChoreLane, jobId, through, subject })
      }
    }
  }
  return tasks
}

/** Puts the chores that a step's rules have asked for into the timetable. */
export function addChores(chores: Timetable<Chore>, { newChores }: Step): void {
  for (const { lane, at, through, jobIds } of newChores.values()) {
    for (let start = 0; start < jobIds.length; start += JOBS_PER_CHORE) {
      addChoreRow(chores, lane, at, { jobIds: jobIds.slice(start, start + JOBS_PER_CHORE), through, sequences: [] })
    }
  }
}

function addChoreRow(chores: Timetable<Chore>, lane: ChoreLane, at: number, row: Chore): RowPosition {
  const position = chores.reserve(lane, at)
  chores.add({ position, row, bytes: choreBytes(row) })
  return position
}

/** Has rows that were just dispatched audited at that time, unless they have all left the queue by then. */
export function addAudits({ core, now }: Step, type: string, entries: readonly Entry<DueRow>[], at: number): void {
  for (let start = 0; start < entries.length; start += JOBS_PER_CHORE) {
    const slice = entries.slice(start, start + JOBS_PER_CHORE)
    const jobIds = slice.map(({ row }) => row.jobId)
    const chore = slice[0]!.position.place
      ? { jobIds, through: null, sequences: slice.map(({ position }) => position.sequence) }
      : { jobIds, through: slice.at(-1)!.position, sequences: [] }
    core.queuedRuns.add(type, slice, addChoreRow(core.chores, `audit ${type}`, at, chore), now)
  }
}

/** A paced execution holds its key and a place in the window, so it is given up long before its topic drops it. */
export function addPacedAudits(step: Step, type: string, entries: readonly Entry<DueRow>[], retentionMs: number): void {
  const { keyScheduler } = step.core
  const byWait = new Map<number, Entry<DueRow>[]>()
  for (const entry of entries) {
    const isInFlight = keyScheduler.inFlight.get(entry.position.sequence) !== undefined
    const patienceMs = isInFlight
      ? keyScheduler.windowOf(type).patienceMs(entry.row.timeoutMs, step.uptimeMs)
      : Infinity
    const waitMs = Math.ceil(Math.min(patienceMs, retentionMs))
    if (!byWait.get(waitMs)?.push(entry)) byWait.set(waitMs, [entry])
  }
  for (const [waitMs, sameWait] of byWait) addAudits(step, type, sameWait, step.now + waitMs)
}

/** Deletes a finished job whose retention has ended. */
export const EXPIRE_RULE = ifJobExists<ChoreTask>({
  reads() {},
  apply(step, job) {
    if (job.ending && job.ending.expiresAt <= step.now) step.workingSet.delete(job)
  },
})

/** Dispatches a run again if no worker has started it by the time that its execution may have left the topic. */
export const AUDIT_RULE = ifJobExists<ChoreTask>({
  reads: (reads, job, { through }) => reads.addRunRows(job, (position) => isAudited(position, through)),
  apply(step, job, { through }) {
    for (const run of job.runs) if (!run.start && isAudited(run.position, through)) redispatch(step, job, run)
  },
})

/**
 * Deletes a failed run whose retention has ended. The retention may have been raised since the chore was made, or the
 * run may have failed again. The run is then kept until its new time, unless its job has expired: without the job it
 * cannot be retried.
 */
export const FORGET_RULE: Rule<ChoreTask> = {
  reads: (reads, job, task) => reads.addFailedRun(task.jobId, job, timeInSubject(task)),
  apply(step, job, task) {
    const failed = step.workingSet.failedRun(task.jobId, timeInSubject(task))
    if (!failed) return
    const jobExpiresAt = job ? (job.ending?.expiresAt ?? Infinity) : 0
    const expiresAt = Math.min(failed.failedAt + step.core.settings.failedRetentionMs, jobExpiresAt)
    if (expiresAt <= step.now) step.workingSet.saveFailedRun(task.jobId, timeInSubject(task), null)
    else step.addChore('forget', expiresAt, task.subject)
  },
}

export function timeInSubject({ jobId, subject }: ChoreTask): number {
  return Number(subject.slice(jobId.length + 1))
}

function isAudited(position: RowPosition, through: RowPosition | null): boolean {
  if (position.place) return position.sequence === through?.sequence
  return position.lane === through?.lane && compareSortKeys(position, through) <= 0
}
