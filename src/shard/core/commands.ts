import type { Command } from '../../model/command'
import {
  changesSchedule,
  type Content,
  define,
  type Definition,
  fill,
  isSameContent,
  isSameDefinition,
  isSameSchedule,
} from '../../model/definition'
import { runKey, type ServerEventName } from '../../model/events'
import { sinkable } from '../../model/fields'
import { LIMITS } from '../../model/limits'
import { invalidField, notFound, Rejection } from '../../model/rejection'
import { Cron } from '../../schedule/cron'
import { TIME_MAX } from '../../schedule/time'
import { contentBytes } from './ledger'
import { latestInsteadOf, notePassedOver } from './misfires'
import { openRun, plan } from './occurrences'
import { cancelRun, finishIfIdle, remember } from './runs'
import type { Job } from './state'
import type { Step } from './step'
import type { CommandTask, Outcome } from './tasks'
import { viewOf } from './view'

// What commands do. Each function checks all that can refuse a command before it changes anything.

type Answer = Extract<ServerEventName, `job.${string}`>

const OUTCOMES: Record<Answer, Exclude<Outcome['kind'], 'rejected'>> = {
  'job.scheduled': 'created',
  'job.updated': 'changed',
  'job.cancelled': 'changed',
  'job.unchanged': 'unchanged',
}

/** A schedule's first time, and the one that its job starts with. */
interface Start {
  firstTime: number
  scheduledTime: number
}

export function applyCommand(step: Step, known: Job | null, task: CommandTask): void {
  const { command, commandId, requestId } = task
  try {
    if (command instanceof Rejection) throw command
    const isRepeat = known !== null && commandId !== null && known.commandIds.includes(commandId)
    const [answer, job] = isRepeat ? (['job.unchanged', known] as const) : perform(step, known, command, task)
    if (commandId !== null && !isRepeat) {
      remember(job.commandIds, commandId)
      step.ledger.save(job)
    }
    // A deploy that upserts a million unchanged jobs hears nothing back, unless it asks to.
    if (answer !== 'job.unchanged' || commandId !== null) {
      step.emit(answer, job, { scheduled_time: job.next?.scheduledTime, command_id: commandId ?? undefined })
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
    error: sinkable(rejection.message),
    command_id: commandId === null ? undefined : sinkable(commandId),
  }
  if (job) step.emit('command.rejected', job, details)
  else {
    step.output.events.push({
      event: 'command.rejected',
      job_id: sinkable(jobId),
      at: step.now,
      event_id: step.newEventId(),
      ...details,
    })
  }
  if (requestId !== null) step.output.answers.set(requestId, { kind: 'rejected', rejection })
}

function perform(
  step: Step,
  job: Job | null,
  { op, changes, ifVersion }: Command,
  { jobId, sentAt }: CommandTask,
): [Answer, Job] {
  if (!job && (op === 'update' || op === 'cancel')) throw notFound(jobId)
  if (ifVersion !== null && ifVersion !== (job?.version ?? 0)) {
    throw invalidField(
      'if_version',
      `is ${ifVersion}, but the job ${job ? `has version ${job.version}` : 'does not exist'}`,
      'conflict',
    )
  }
  if (!job) return ['job.scheduled', create(step, jobId, define(changes), fill(changes), sentAt)]
  if (job.ending && (op === 'update' || op === 'cancel')) {
    throw new Rejection('conflict', `the job has finished already: it is ${job.ending.status}`)
  }
  if (op === 'cancel') return ['job.cancelled', cancel(step, job)]

  const current = step.ledger.content(job)
  const definition = define(changes, op === 'update' ? job.definition : undefined)
  const content = fill(changes, op === 'update' ? current : undefined)
  const isSame = isSameDefinition(definition, job.definition) && isSameContent(content, current)
  if (op === 'create' && !isSame) throw new Rejection('conflict', 'a different job with this id exists already')

  const revives = job.ending?.status === 'CANCELLED'
  // An update that names a delay means "from now", even if it is the same delay as before.
  const restarts = op === 'update' && definition.delayMs !== null && changesSchedule(changes, job.definition)
  if (isSame && !revives && !restarts) return ['job.unchanged', job]
  const answer = job.ending ? 'job.scheduled' : 'job.updated'
  // A changed upsert is a new job under the old id, so its delay, or its "now", counts afresh.
  const countsAfresh = restarts || (op === 'upsert' && definition.cron === null)
  const keepsTime = !job.ending && !countsAfresh && isSameSchedule(definition, job.definition)
  redefine(step, job, definition, content, restart(step, job, definition, keepsTime, sentAt))
  return [answer, job]
}

function create(step: Step, id: string, definition: Definition, content: Content, sentAt: number): Job {
  const { scheduledTime, firstTime } = startFrom(definition, sentAt, step.now)
  refuseExtraType(step, definition.type)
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
  }
  notePassedOver(step, job, firstTime, scheduledTime)
  plan(step, job, scheduledTime, content)
  return job
}

function redefine(
  step: Step,
  job: Job,
  definition: Definition,
  content: Content,
  { scheduledTime, firstTime }: Start,
): void {
  refuseExtraType(step, definition.type)
  const keepsRuns = job.definition.cron !== null
  const hasRun = job.endedRuns.some((run) => run.scheduledTime === scheduledTime && !run.wasCancelled)
  const isOpen = job.runs.some((run) => run.scheduledTime === scheduledTime) || dueTime(step, job) === scheduledTime
  if (isOpen || hasRun) {
    throw new Rejection(
      'conflict',
      `the run ${runKey(job.id, scheduledTime)} has been dispatched already: give the job a new time or a new id`,
    )
  }

  if (job.next?.position && dueTime(step, job) !== null) openRun(step, job, job.next.scheduledTime, job.next.position)
  const replaced = keepsRuns ? [] : job.runs.splice(0)
  Object.assign(job, {
    definition,
    ending: null,
    version: job.version + 1,
    contentBytes: Math.max(job.contentBytes, contentBytes(content)),
  })
  notePassedOver(step, job, firstTime, scheduledTime)
  plan(step, job, scheduledTime, content)
  for (const run of replaced) cancelRun(step, job, run)
}

function cancel(step: Step, job: Job): Job {
  const { next } = job
  job.version++
  job.next = null
  if (next) remember(job.endedRuns, { scheduledTime: next.scheduledTime, attempts: 0, wasCancelled: true })
  if (job.runs.length === 0) finishIfIdle(step, job, 'CANCELLED')
  for (const run of job.runs) cancelRun(step, job, run)
  if (next) step.emit('run.cancelled', job, { scheduled_time: next.scheduledTime })
  return job
}

/** A recurring job's occurrence that is due, and waits only for its turn. An edit leaves it alone. */
function dueTime(step: Step, { next, definition }: Job): number | null {
  return definition.cron !== null && next?.position && next.scheduledTime <= step.now ? next.scheduledTime : null
}

function restart(step: Step, job: Job, definition: Definition, keepsTime: boolean, sentAt: number): Start {
  const due = dueTime(step, job)
  const kept = keepsTime && due === null ? (job.next ?? job.runs[0])?.scheduledTime : undefined
  if (kept !== undefined) return { scheduledTime: kept, firstTime: kept }
  if (keepsTime && due !== null) return startFrom(definition, due, due)
  if (definition.cron === null) return startFrom(definition, sentAt, step.now)
  // A sender whose clock is behind must not bring back occurrences that have run. A rewound job knows which have.
  const runs = [...job.runs, ...job.endedRuns.filter(({ wasCancelled }) => !wasCancelled)]
  const times = runs
    .map(({ scheduledTime }) => scheduledTime)
    .filter((time) => job.frontier === null || time <= step.now)
  return startFrom(definition, Math.max(sentAt, due ?? 0, ...times), step.now)
}

/** If a command is read long after it was sent, its job starts with the latest occurrence since, not with them all. */
function startFrom({ runAt, delayMs, cron, timezone }: Definition, from: number, now: number): Start {
  const parsed = cron === null ? null : Cron.parse(cron, timezone)
  const firstTime = parsed ? parsed.next(from) : (runAt ?? from + (delayMs ?? 0))
  if (firstTime === null || firstTime > TIME_MAX) {
    throw invalidField(cron === null ? 'delay' : 'cron', 'does not come due before the year 10000')
  }
  return { firstTime, scheduledTime: parsed ? latestInsteadOf(parsed, firstTime, now) : firstTime }
}

function refuseExtraType({ memory: { due } }: Step, type: string): void {
  if (due.names.has(type) || due.names.size < LIMITS.types) return
  throw invalidField('type', `would be one more than the limit of ${LIMITS.types} types`, 'too_many_types')
}
