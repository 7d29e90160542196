// Creating a job, and changing one with `upsert`, `create` or `update`.
import { type Command, givesWholeJob } from '../../../model/command'
import {
  type Changes,
  changesSchedule,
  type Content,
  type Definition,
  isSameContent,
  isSameDefinition,
  isSameSchedule,
  isSameWait,
  recurs,
} from '../../../model/definition'
import { runKey } from '../../../model/events'
import { Rejection } from '../../../model/rejection'
import { fireTimeOf } from '../../../model/schedule'
import { isCancelledByDependency } from '../links'
import type { Job } from '../state'
import type { Step } from '../step'
import { wakeCalendarWaits } from './calendar-waits'
import { beginWait, recheckCancelledWait } from './dependencies'
import { checkedJob, type GivenJob, newJob, refuseExtraType, setDefinition } from './given-jobs'
import { runsLeft } from './job-times'
import { recordSkippedSpan } from './misfires'
import { decideBeforeEdit, isNextRunOverdue, openNext, planNextRun } from './occurrences'
import type { AnswerEvent, OpRule } from './op-rule'
import { cancelRun } from './runs'
import { dueOccurrenceTime, type Start, startAfterEdit, startOfNewSchedule } from './starts'
import { correctsType, moveRunsToNewType } from './type-corrections'

/** A command's effect on a job that exists, before anything is changed. */
interface Edit extends GivenJob {
  op: Command['op']
  job: Job
  /** The definition and the content are what the job has already. */
  isSame: boolean
  /** An update names a delay, or a job schedules itself again. That means "from now", even with the same delay as before. */
  restartsDelay: boolean
  sentAt: number
}

interface EditCase {
  when(edit: Edit): boolean
  apply(step: Step, edit: Edit): AnswerEvent
}

/** The first case that fits decides. */
const EDIT_CASES: EditCase[] = [
  {
    // `create` never replaces a job.
    when: ({ op, isSame }) => op === 'create' && !isSame,
    apply() {
      throw new Rejection('conflict', 'a different job with this id exists already')
    },
  },
  {
    // The same job again changes nothing, unless the job was cancelled: then it is scheduled anew.
    when: ({ job, isSame, restartsDelay }) => isSame && !restartsDelay && !wasCancelled(job),
    apply: () => 'job.unchanged',
  },
  {
    // A job that a failure upstream has cancelled takes an update, such as its number of children, and is judged again.
    when: ({ op, job, definition, restartsDelay }) =>
      op === 'update' && isCancelledByDependency(job) && !restartsDelay && isSameSchedule(definition, job.definition),
    apply(step, edit) {
      refuseExtraType(step, edit.definition)
      setDefinition(edit.job, edit)
      step.workingSet.park(edit.job, edit.content)
      recheckCancelledWait(step, edit.job)
      return 'job.updated'
    },
  },
  {
    // A job that has had all of its `max_runs` takes the change, and stays finished.
    when: ({ job, definition }) =>
      job.ending !== null && keepsRunCount(job, definition) && runsLeft({ ...job, definition }) <= 0,
    apply(step, { job, definition, content }) {
      setDefinition(job, { definition, content })
      step.workingSet.park(job, content)
      return 'job.updated'
    },
  },
  {
    // Any other finished job starts again.
    when: ({ job }) => job.ending !== null,
    apply(step, edit) {
      reschedule(step, edit, false)
      return 'job.scheduled'
    },
  },
  {
    // A changed upsert of a one-off job is a new job under the old id, so its delay, or its "now", counts afresh.
    when: ({ op, definition, restartsDelay }) => restartsDelay || (op === 'upsert' && !recurs(definition)),
    apply(step, edit) {
      reschedule(step, edit, false)
      return 'job.updated'
    },
  },
  {
    // Otherwise the job keeps its next time, unless its schedule has changed.
    when: () => true,
    apply(step, edit) {
      reschedule(step, edit, isSameSchedule(edit.definition, edit.job.definition))
      return 'job.updated'
    },
  },
]

export const EDIT_OP: OpRule = {
  acceptsFinished: (job, op) => givesWholeJob(op) || isCancelledByDependency(job),
  reads: (reads, job) => reads.addRunRows(job, ({ isCalendarWait }) => isCalendarWait === true),
  apply(step, job, { op, changes, isFromItself = false }, sentAt) {
    const isUpdate = op === 'update'
    const oldContent = step.workingSet.content(job)
    const base = isUpdate ? { definition: job.definition, content: oldContent } : undefined
    const { definition, content } = checkedJob(step, job.id, changes, base, job.definition)
    const edit: Edit = {
      op,
      job,
      definition,
      content,
      isSame: isSameDefinition(definition, job.definition) && isSameContent(content, oldContent),
      restartsDelay: isUpdate
        ? definition.delayMs !== null && changesSchedule(changes, job.definition)
        : isFromItself && op === 'upsert' && !recurs(definition),
      sentAt,
    }
    return { event: EDIT_CASES.find((editCase) => editCase.when(edit))!.apply(step, edit), job }
  },
}

export function createJob(step: Step, id: string, changes: Changes, sentAt: number): Job {
  const given = checkedJob(step, id, changes)
  const job = newJob(id, given, sentAt)
  const start = startOfNewSchedule(job, sentAt, step.now)
  refuseExtraType(step, job.definition)
  job.earliestTime = start.scheduledTime!
  beginWait(step, job, false)
  planStart(step, job, start, given.content)
  return job
}

/** Gives the job its new definition and its next run. A recurring job's open runs go on; a one-off job's is cancelled. */
function reschedule(step: Step, edit: Edit, keepsTime: boolean): void {
  const { job, definition, content, sentAt } = edit
  const start = startAfterEdit(step, job, definition, keepsTime, sentAt)
  refuseExtraType(step, definition)
  const wasRecurring = recurs(job.definition)
  const isCorrection = correctsType(job, definition)
  const keepsOnlyRun = !wasRecurring && !recurs(definition) && job.runs[0]?.scheduledTime === start.scheduledTime
  if (isCorrection && keepsOnlyRun && !job.next && isSameWait(definition, job.definition)) {
    setDefinition(job, edit)
    step.workingSet.park(job, content)
    return moveRunsToNewType(step, job, content)
  }
  refuseUsedRunKey(step, job, start.scheduledTime)

  const hadNoMoreRuns = wasRecurring && !job.next && !job.ending && !job.isStopped
  keepDueOccurrence(step, job, definition, start.scheduledTime)
  const replacedRuns = wasRecurring ? [] : job.runs.splice(0)
  if (!keepsRunCount(job, definition)) job.runCount = 0
  const wasFinished = job.ending !== null
  job.ending = null
  job.isStopped = false
  if (!keepsTime) job.debouncedSince = null
  setDefinition(job, edit)
  beginWait(step, job, !wasFinished || edit.op === 'update')
  if (job.wait) job.debouncedSince = null

  // Planning would publish a second `job.exhausted` for a job that still has no more runs.
  const stillHasNoMoreRuns = hadNoMoreRuns && (start.scheduledTime === null || runsLeft(job) <= 0)
  if (stillHasNoMoreRuns) step.workingSet.park(job, content)
  else planStart(step, job, start, content)
  for (const run of replacedRuns) cancelRun(step, job, run)
  if (isCorrection) moveRunsToNewType(step, job, content)
  else if (job.runs.length > 0) wakeCalendarWaits(step, job)
}

/** A job whose `run_at` has expired or was skipped is CANCELLED too, but scheduling it anew could only skip it again. */
function wasCancelled({ ending, isStopped, endedRuns, definition }: Job): boolean {
  const wasSkipped = endedRuns.some((run) => run.scheduledTime === definition.runAt && !run.wasCancelled)
  return isStopped || (ending?.status === 'CANCELLED' && !wasSkipped)
}

/** An occurrence that came due before the command belongs to the old definition, so the edit must not take it away. */
function keepDueOccurrence(step: Step, job: Job, definition: Definition, newTime: number | null): void {
  const { next } = job
  if (!next) return
  if (next.position) {
    if (dueOccurrenceTime(step, job) !== null) openNext(step, job, next.scheduledTime, next.position)
    return
  }
  // It has no row, since its overlap policy still waits for inputs.
  if (!isNextRunOverdue(step, job) || fireTimeOf(job, next.scheduledTime) > step.commandsUpTo) return
  const newScheduleHasIt = recurs(definition)
    ? (newTime ?? Infinity) <= next.scheduledTime
    : newTime === next.scheduledTime
  if (!newScheduleHasIt) decideBeforeEdit(step, job, next.scheduledTime)
}

function planStart(step: Step, job: Job, { firstTime, scheduledTime }: Start, content: Content): void {
  if (firstTime !== null && scheduledTime !== null) recordSkippedSpan(step, job, firstTime, scheduledTime)
  planNextRun(step, job, scheduledTime, content)
}

/** `max_runs` counts afresh after a new `cron` or `every`, after a cancel, and when a finished job gets a new start. */
function keepsRunCount({ definition: old, ending, isStopped }: Job, { cron, every, startAt }: Definition): boolean {
  if (isStopped || cron !== old.cron || JSON.stringify(every) !== JSON.stringify(old.every)) return false
  return !ending || (recurs(old) && startAt === old.startAt)
}

function refuseUsedRunKey(step: Step, job: Job, time: number | null): void {
  if (time === null) return
  const hasRun = job.endedRuns.some((run) => run.scheduledTime === time && !run.wasCancelled)
  const openTimes = [...job.runs.map((run) => run.scheduledTime), ...job.waiting, dueOccurrenceTime(step, job)]
  if (!hasRun && !openTimes.includes(time)) return
  throw new Rejection(
    'conflict',
    `the run ${runKey(job.id, time)} has been dispatched already: give the job a new time or a new id`,
  )
}
