import { type Command, givesWholeJob } from '../../../model/command'
import {
  type Changes,
  changesSchedule,
  type Content,
  contentOf,
  defineJob,
  type Definition,
  isSameContent,
  isSameDefinition,
  isSameSchedule,
  recurs,
} from '../../../model/definition'
import { runKey } from '../../../model/events'
import { LIMITS } from '../../../model/limits'
import { invalidField, notPaced, Rejection } from '../../../model/rejection'
import { laneName } from '../../../model/target'
import type { Job } from '../state'
import type { Step } from '../step'
import { contentBytes } from '../working-set'
import { fireTimeOf, runsLeft } from './job-times'
import { recordSkippedSpan } from './misfires'
import { decideBeforeEdit, isNextRunOverdue, openNext, planNextRun } from './occurrences'
import type { AnswerEvent, OpRule } from './op-rule'
import { isPacedLane } from './paced-runs'
import { cancelRun } from './runs'
import { dueOccurrenceTime, type Start, startAfterEdit, startOfNewSchedule } from './starts'

// Creating a job, and changing one with `upsert`, `create` or `update`.

/** A command's effect on a job that exists, before anything is changed. */
interface Edit {
  op: Command['op']
  job: Job
  definition: Definition
  content: Content
  /** The definition and the content are what the job has already. */
  isSame: boolean
  /** An update names a delay. That means "from now", even if it is the same delay as before. */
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
    when: ({ job, isSame, restartsDelay }) =>
      isSame && !restartsDelay && job.ending?.status !== 'CANCELLED' && !job.isStopped,
    apply: () => 'job.unchanged',
  },
  {
    // A job that has had all of its `max_runs` takes the change, and stays finished.
    when: ({ job, definition }) =>
      job.ending !== null && keepsRunCount(job, definition) && runsLeft({ ...job, definition }) <= 0,
    apply(step, { job, definition, content }) {
      setDefinition(job, definition, content)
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
  acceptsFinished: (_, op) => givesWholeJob(op),
  apply(step, job, { op, changes }, sentAt) {
    const isUpdate = op === 'update'
    const oldContent = step.workingSet.content(job)
    const definition = defineJob(job.id, changes, isUpdate ? job.definition : undefined)
    const content = contentOf(definition, changes, isUpdate ? oldContent : undefined)
    refuseUnpacedPriority(step, definition, changes)
    const edit: Edit = {
      op,
      job,
      definition,
      content,
      isSame: isSameDefinition(definition, job.definition) && isSameContent(content, oldContent),
      restartsDelay: isUpdate && definition.delayMs !== null && changesSchedule(changes, job.definition),
      sentAt,
    }
    return { event: EDIT_CASES.find((editCase) => editCase.when(edit))!.apply(step, edit), job }
  },
}

export function createJob(step: Step, id: string, changes: Changes, sentAt: number): Job {
  const definition = defineJob(id, changes)
  const content = contentOf(definition, changes)
  const start = startOfNewSchedule({ id, definition, createdAt: sentAt }, sentAt, step.now)
  refuseExtraType(step, definition)
  refuseUnpacedPriority(step, definition, changes)
  const job: Job = {
    id,
    definition,
    version: 1,
    createdAt: sentAt,
    next: null,
    runs: [],
    contentAt: null,
    ending: null,
    contentBytes: contentBytes(content),
    endedRuns: [],
    history: [],
    commandIds: [],
    passedOver: [],
    frontier: null,
    isPaused: false,
    isStopped: false,
    runCount: 0,
    waiting: [],
    earliestTime: start.scheduledTime!,
    lastFailure: null,
  }
  planStart(step, job, start, content)
  return job
}

/** Gives the job its new definition and its next run. A recurring job's open runs go on; a one-off job's is cancelled. */
function reschedule(step: Step, { job, definition, content, sentAt }: Edit, keepsTime: boolean): void {
  const start = startAfterEdit(step, job, definition, keepsTime, sentAt)
  refuseExtraType(step, definition)
  refuseUsedRunKey(step, job, start.scheduledTime)

  const wasRecurring = recurs(job.definition)
  const hadNoMoreRuns = wasRecurring && !job.next && !job.ending && !job.isStopped
  keepDueOccurrence(step, job, definition, start.scheduledTime)
  const replacedRuns = wasRecurring ? [] : job.runs.splice(0)
  if (!keepsRunCount(job, definition)) job.runCount = 0
  job.ending = null
  job.isStopped = false
  setDefinition(job, definition, content)

  // Planning would publish a second `job.exhausted` for a job that still has no more runs.
  const stillHasNoMoreRuns = hadNoMoreRuns && (start.scheduledTime === null || runsLeft(job) <= 0)
  if (stillHasNoMoreRuns) step.workingSet.park(job, content)
  else planStart(step, job, start, content)
  for (const run of replacedRuns) cancelRun(step, job, run)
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

function setDefinition(job: Job, definition: Definition, content: Content): void {
  job.definition = definition
  job.contentBytes = Math.max(job.contentBytes, contentBytes(content))
}

function planStart(step: Step, job: Job, { firstTime, scheduledTime }: Start, content: Content): void {
  if (firstTime !== null && scheduledTime !== null) recordSkippedSpan(step, job, firstTime, scheduledTime)
  planNextRun(step, job, scheduledTime, content)
}

/** `max_runs` counts afresh after a new `cron` or `every`, after a cancel, and when a finished job gets a new start. */
function keepsRunCount({ definition: old, ending, isStopped }: Job, { cron, everyMs, startAt }: Definition): boolean {
  if (isStopped || cron !== old.cron || everyMs !== old.everyMs) return false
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

/** A job keeps its priority if its type stops being paced, so only a command that sets one is refused. */
function refuseUnpacedPriority({ core }: Step, { type, priority }: Definition, changes: Changes): void {
  if (priority !== null && changes.priority && !isPacedLane(core, type)) throw notPaced('priority', type)
}

function refuseExtraType({ core: { due } }: Step, { type, target }: Definition): void {
  if (due.names.has(laneName(type, target)) || due.names.size < LIMITS.types) return
  throw invalidField('type', `would be one more than the limit of ${LIMITS.types} types and targets`, 'too_many_types')
}
