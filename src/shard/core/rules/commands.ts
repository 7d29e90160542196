import { type Command, givesWholeJob } from '../../../model/command'
import {
  changesSchedule,
  type Content,
  defineJob,
  type Definition,
  contentOf,
  isSameContent,
  isSameDefinition,
  isSameSchedule,
  recurs,
} from '../../../model/definition'
import { runKey, type ServerEventName } from '../../../model/events'
import { sanitize } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { MISFIRE_AFTER_MS } from '../../../model/live-config'
import { invalidField, notFound, Rejection } from '../../../model/rejection'
import { laneName } from '../../../model/target'
import { TIME_MAX } from '../../../model/time/time'
import type { Job } from '../state'
import type { Step } from '../step'
import type { CommandTask, Outcome } from '../tasks'
import { viewOf } from '../view'
import { contentBytes } from '../working-set'
import { fireTimeOf, recurrenceOf, runsLeft } from './job-times'
import { recordSkippedSpan } from './misfires'
import { isNextRunOverdue, startWaitingRuns, decideBeforeEdit, openNext, planNextRun } from './occurrences'
import { backfill, pause, resume, retry, trigger } from './operator-commands'
import { cancelRun, finishIfIdle, pushRecent } from './runs'

// What commands do. Each function checks all that can refuse a command before it changes anything.

type Answer = Exclude<Extract<ServerEventName, `job.${string}`>, 'job.exhausted'>

const OUTCOMES: Record<Answer, Exclude<Outcome['kind'], 'rejected'>> = {
  'job.scheduled': 'created',
  'job.updated': 'changed',
  'job.cancelled': 'changed',
  'job.paused': 'changed',
  'job.resumed': 'changed',
  'job.unchanged': 'unchanged',
}

/** A schedule's first time, and the one that its job starts with. */
interface Start {
  firstTime: number | null
  scheduledTime: number | null
}

/** The event that answers a command, the job, and the run that it was about if that is not the next. */
type Done = [answer: Answer, job: Job, scheduledTime?: number]

export function applyCommand(step: Step, known: Job | null, task: CommandTask): void {
  const { command, commandId, requestId } = task
  try {
    if (command instanceof Rejection) throw command
    const isRepeat = known !== null && commandId !== null && known.commandIds.includes(commandId)
    const [answer, job, scheduledTime]: Done = isRepeat ? ['job.unchanged', known] : perform(step, known, command, task)
    startWaitingRuns(step, job)
    if (commandId !== null && !isRepeat) {
      pushRecent(job.commandIds, commandId)
      step.workingSet.save(job)
    }
    // A deploy that upserts a million unchanged jobs hears nothing back, unless it asks to.
    if (answer !== 'job.unchanged' || commandId !== null) {
      step.emit(answer, job, {
        scheduled_time: scheduledTime ?? job.next?.scheduledTime,
        command_id: commandId ?? undefined,
      })
    }
    if (requestId !== null) {
      step.output.answers.set(requestId, {
        kind: OUTCOMES[answer],
        version: job.version,
        job: task.wantsView ? viewOf(step, job) : undefined,
      })
    }
  } catch (error) {
    if (!(error instanceof Rejection)) throw error
    reject(step, known, task, error)
  }
}

function reject(step: Step, job: Job | null, { jobId, commandId, requestId }: CommandTask, rejection: Rejection): void {
  const details = {
    code: rejection.code,
    error: sanitize(rejection.message),
    command_id: commandId === null ? undefined : sanitize(commandId),
  }
  if (job) step.emit('command.rejected', job, details)
  else {
    step.output.events.push({
      event: 'command.rejected',
      job_id: sanitize(jobId),
      at: step.now,
      event_id: step.newEventId(),
      ...details,
    })
  }
  if (requestId !== null) step.output.answers.set(requestId, { kind: 'rejected', rejection })
}

function perform(step: Step, job: Job | null, command: Command, { jobId, sentAt }: CommandTask): Done {
  const { op, changes, ifVersion } = command
  if (!job && !givesWholeJob(op)) throw notFound(jobId)
  if (ifVersion !== null && ifVersion !== (job?.version ?? 0)) {
    throw invalidField(
      'if_version',
      `is ${ifVersion}, but the job ${job ? `has version ${job.version}` : 'does not exist'}`,
      'conflict',
    )
  }
  if (!job) return ['job.scheduled', create(step, jobId, defineJob(jobId, changes), changes, sentAt)]
  const takesFinished =
    givesWholeJob(op) ||
    op === 'retry' ||
    (job.ending?.status !== 'CANCELLED' && (op === 'trigger' || op === 'backfill'))
  if (job.ending && !takesFinished) {
    throw new Rejection('conflict', `the job has finished already: it is ${job.ending.status}`)
  }
  if (givesWholeJob(op) || op === 'update') return edit(step, job, command, sentAt)

  const done = intervene(step, job, command)
  if (done[0] !== 'job.unchanged') job.version++
  step.workingSet.save(job)
  return done
}

function intervene(step: Step, job: Job, command: Command): Done {
  switch (command.op) {
    case 'pause':
      return job.isPaused ? ['job.unchanged', job] : (pause(step, job), ['job.paused', job])
    case 'resume':
      return job.isPaused ? (resume(step, job), ['job.resumed', job]) : ['job.unchanged', job]
    case 'trigger':
      return ['job.updated', job, trigger(step, job, command)]
    case 'backfill':
      return [backfill(step, job, command.range!) > 0 ? 'job.updated' : 'job.unchanged', job]
    case 'retry':
      return ['job.updated', job, retry(step, job, command)]
    default:
      return ['job.cancelled', cancel(step, job)]
  }
}

function edit(step: Step, job: Job, { op, changes }: Command, sentAt: number): Done {
  const current = step.workingSet.content(job)
  const definition = defineJob(job.id, changes, op === 'update' ? job.definition : undefined)
  const content = contentOf(definition, changes, op === 'update' ? current : undefined)
  const isSame = isSameDefinition(definition, job.definition) && isSameContent(content, current)
  if (op === 'create' && !isSame) throw new Rejection('conflict', 'a different job with this id exists already')

  const revives = job.ending?.status === 'CANCELLED' || job.isStopped
  // An update that names a delay means "from now", even if it is the same delay as before.
  const restarts = op === 'update' && definition.delayMs !== null && changesSchedule(changes, job.definition)
  if (isSame && !revives && !restarts) return ['job.unchanged', job]
  if (job.ending && keepsRunCount(job, definition) && runsLeft({ ...job, definition }) <= 0) {
    // It has had all of its runs, so it takes the change and stays finished.
    Object.assign(job, {
      definition,
      version: job.version + 1,
      contentBytes: Math.max(job.contentBytes, contentBytes(content)),
    })
    step.workingSet.park(job, content)
    step.workingSet.save(job)
    return ['job.updated', job]
  }
  const answer = job.ending ? 'job.scheduled' : 'job.updated'
  // A changed upsert is a new job under the old id, so its delay, or its "now", counts afresh.
  const countsAfresh = restarts || (op === 'upsert' && !recurs(definition))
  const keepsTime = !job.ending && !countsAfresh && isSameSchedule(definition, job.definition)
  redefine(step, job, definition, content, restart(step, job, definition, keepsTime, sentAt))
  return [answer, job]
}

/** `max_runs` counts afresh for another rhythm, for a job that was cancelled, and for a finished one with a new start. */
function keepsRunCount({ definition: old, ending, isStopped }: Job, { cron, everyMs, startAt }: Definition): boolean {
  if (isStopped || cron !== old.cron || everyMs !== old.everyMs) return false
  return !ending || (recurs(old) && startAt === old.startAt)
}

function create(step: Step, id: string, definition: Definition, changes: Command['changes'], sentAt: number): Job {
  const content = contentOf(definition, changes)
  const start = refuseIfNever(startFrom({ id, definition, createdAt: sentAt }, sentAt, step.now), definition)
  refuseExtraType(step, definition)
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
  begin(step, job, start, content)
  return job
}

function begin(step: Step, job: Job, { firstTime, scheduledTime }: Start, content: Content): void {
  if (firstTime !== null && scheduledTime !== null) recordSkippedSpan(step, job, firstTime, scheduledTime)
  planNextRun(step, job, scheduledTime, content)
}

function redefine(step: Step, job: Job, definition: Definition, content: Content, start: Start): void {
  const { scheduledTime } = start
  refuseExtraType(step, definition)
  const keepsRuns = recurs(job.definition)
  const hasRun = job.endedRuns.some((run) => run.scheduledTime === scheduledTime && !run.wasCancelled)
  const openTimes = [...job.runs.map((run) => run.scheduledTime), ...job.waiting, dueTime(step, job)]
  if (scheduledTime !== null && (hasRun || openTimes.includes(scheduledTime))) {
    throw new Rejection(
      'conflict',
      `the run ${runKey(job.id, scheduledTime)} has been dispatched already: give the job a new time or a new id`,
    )
  }

  const wasExhausted = keepsRuns && !job.next && !job.ending && !job.isStopped
  if (job.next?.position && dueTime(step, job) !== null) openNext(step, job, job.next.scheduledTime, job.next.position)
  const unjudged = unjudgedTime(step, job)
  if (unjudged !== null) {
    const mayComeAgain = recurs(definition) ? (scheduledTime ?? Infinity) <= unjudged : scheduledTime === unjudged
    if (!mayComeAgain) decideBeforeEdit(step, job, unjudged)
  }
  const replaced = keepsRuns ? [] : job.runs.splice(0)
  Object.assign(job, {
    runCount: keepsRunCount(job, definition) ? job.runCount : 0,
    definition,
    ending: null,
    isStopped: false,
    version: job.version + 1,
    contentBytes: Math.max(job.contentBytes, contentBytes(content)),
  })
  if (wasExhausted && (scheduledTime === null || runsLeft(job) <= 0)) {
    // That it has no more runs to come has been said already.
    step.workingSet.park(job, content)
    step.workingSet.save(job)
  } else {
    begin(step, job, start, content)
  }
  for (const run of replaced) cancelRun(step, job, run)
}

function cancel(step: Step, job: Job): Job {
  const unstarted = [...job.waiting.splice(0), ...(job.next ? [job.next.scheduledTime] : [])]
  job.next = null
  job.isPaused = false
  job.isStopped = recurs(job.definition)
  if (job.runs.length === 0) finishIfIdle(step, job, 'CANCELLED')
  for (const run of job.runs) cancelRun(step, job, run)
  // A dispatched row that only holds the content would keep its lane, and the type's place under the limit of types.
  if (job.contentAt) step.workingSet.park(job, step.workingSet.content(job))
  for (const scheduledTime of unstarted) {
    pushRecent(job.endedRuns, { scheduledTime, attempts: 0, wasCancelled: true })
    step.emit('run.cancelled', job, { scheduled_time: scheduledTime })
  }
  return job
}

/** A recurring job's occurrence that is due, and waits only for its turn. An edit leaves it alone. */
function dueTime(step: Step, { next, definition }: Job): number | null {
  return recurs(definition) && next?.position && next.scheduledTime <= step.commandsUpTo ? next.scheduledTime : null
}

/** An occurrence that came due before the command, and whose verdict still waits for inputs. A new schedule keeps it. */
function unjudgedTime(step: Step, job: Job): number | null {
  const { next } = job
  if (!next || next.position || !isNextRunOverdue(step, job)) return null
  return fireTimeOf(job, next.scheduledTime) <= step.commandsUpTo ? next.scheduledTime : null
}

function restart(step: Step, job: Job, definition: Definition, keepsTime: boolean, sentAt: number): Start {
  const redefined = { ...job, definition }
  const due = dueTime(step, job)
  const kept =
    keepsTime && due === null ? (job.next ?? (recurs(definition) ? null : job.runs[0]))?.scheduledTime : undefined
  if (kept !== undefined) return { scheduledTime: kept, firstTime: kept }
  if (keepsTime && due !== null) return startFrom(redefined, due, due)
  if (!recurs(definition)) return refuseIfNever(startFrom(redefined, sentAt, step.now), definition)
  // A sender whose clock is behind must not bring back occurrences that have run. A rewound job knows which have.
  const runs = [...job.runs, ...job.endedRuns.filter(({ wasCancelled }) => !wasCancelled)]
  const times = [...runs.map(({ scheduledTime }) => scheduledTime), ...job.waiting].filter(
    (time) => job.frontier === null || time <= step.now,
  )
  const start = startFrom(redefined, Math.max(sentAt, due ?? 0, ...times), step.now)
  // Moving `end_at` to now is a way to let a job's open runs end, and no more begin.
  return job.ending || definition.endAt === null ? refuseIfNever(start, definition) : start
}

/** If a command is read long after it was sent, its job starts with the latest occurrence since, not with them all. */
function startFrom(job: Pick<Job, 'id' | 'definition' | 'createdAt'>, from: number, now: number): Start {
  const { runAt, delayMs, misfire } = job.definition
  const recurrence = recurrenceOf(job)
  const firstTime = recurrence ? recurrence.next(from) : (runAt ?? from + (delayMs ?? 0))
  const isLongAgo = recurrence && firstTime !== null && misfire === null && firstTime < now - MISFIRE_AFTER_MS
  return { firstTime, scheduledTime: isLongAgo ? recurrence.latest(firstTime, now) : firstTime }
}

function refuseIfNever(start: Start, { cron, everyMs, endAt }: Definition): Start {
  if (start.firstTime !== null && start.firstTime <= TIME_MAX) return start
  if (endAt !== null) throw invalidField('end_at', 'leaves the job no time at which to run')
  throw invalidField(cron !== null ? 'cron' : everyMs ? 'every' : 'delay', 'never comes due from now on')
}

function refuseExtraType({ core: { due } }: Step, { type, target }: Definition): void {
  if (due.names.has(laneName(type, target)) || due.names.size < LIMITS.types) return
  throw invalidField('type', `would be one more than the limit of ${LIMITS.types} types and targets`, 'too_many_types')
}
