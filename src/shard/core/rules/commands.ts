// What all commands share: conditions, repeats, and the event and the outcome that answer them.
import { type Command, givesWholeJob, type Op } from '../../../model/command'
import { sanitize } from '../../../model/field-readers'
import { invalidField, notFound, Rejection } from '../../../model/rejection'
import type { ReadSet } from '../read-set'
import type { Job } from '../state'
import type { Step } from '../step'
import type { CommandTask, Outcome } from '../tasks'
import { viewOf } from '../view'
import { createDebouncedJob, DEBOUNCE_OP } from './debounce'
import { DELETE_OP } from './deletion'
import { createJob, EDIT_OP } from './edits'
import { startWaitingRuns } from './occurrences'
import type { Answer, AnswerEvent, OpRule } from './op-rule'
import { BACKFILL_OP, CANCEL_OP, PAUSE_OP, RESUME_OP, TRIGGER_OP } from './operator-commands'
import { addRepeatReads, isRepeat, rememberApplied, rememberRefused } from './repeats'
import { DISMISS_OP, RETRY_OP } from './retries'
import type { Rule } from './rule'

/** What each op does to a job that exists. */
const OP_RULES: Record<Op, OpRule> = {
  upsert: EDIT_OP,
  create: EDIT_OP,
  update: EDIT_OP,
  cancel: CANCEL_OP,
  pause: PAUSE_OP,
  resume: RESUME_OP,
  trigger: TRIGGER_OP,
  backfill: BACKFILL_OP,
  retry: RETRY_OP,
  dismiss: DISMISS_OP,
  debounce: DEBOUNCE_OP,
  delete: DELETE_OP,
}

const OUTCOMES: Record<AnswerEvent, Exclude<Outcome['kind'], 'rejected'>> = {
  'job.scheduled': 'created',
  'job.updated': 'changed',
  'job.cancelled': 'changed',
  'job.deleted': 'changed',
  'job.paused': 'changed',
  'job.resumed': 'changed',
  'job.unchanged': 'unchanged',
}

/** What a command needs of its task. A bulk operation has no record, and gives only this. */
type SentCommand = Pick<
  CommandTask,
  'jobId' | 'command' | 'commandId' | 'sentAt' | 'requestId' | 'sentBy' | 'source'
> & {
  wantsView?: boolean
}

export const COMMAND_RULE: Rule<CommandTask> = {
  reads: (reads, job, { jobId, command }) => addCommandReads(reads, jobId, job, command),
  apply: applyOrReject,
}

export function applyOrReject(step: Step, job: Job | null, task: SentCommand): void {
  try {
    applyCommand(step, job, task)
  } catch (error) {
    if (!(error instanceof Rejection)) throw error
    reject(step, job, task, error)
  }
}

export function addCommandReads(reads: ReadSet, jobId: string, job: Job | null, command: Command | Rejection): void {
  // Even a rejected command needs the content, since its job's schedule is first brought up to date.
  if (job) reads.addContent(job)
  if (command instanceof Rejection) return
  addRepeatReads(reads, jobId, job, command)
  reads.addCronCost(command.changes.cron)
  reads.addMessagesCost((command.changes.after ?? job?.definition.after)?.length ?? 0)
  if (job) OP_RULES[command.op].reads?.(reads, job, command)
}

/** Throws a Rejection if the command is refused. */
export function applyCommand(step: Step, stored: Job | null, task: SentCommand): void {
  const { jobId, command } = task
  if (command instanceof Rejection) throw command
  if (isRepeat(step, jobId, stored, command)) {
    return stored ? sendAnswer(step, task, { event: 'job.unchanged', job: stored }) : sendAnswerWithoutJob(step, task)
  }
  let answer: Answer
  try {
    answer = perform(step, stored, command, task)
  } catch (error) {
    if (error instanceof Rejection) rememberRefused(step, jobId, command, error)
    throw error
  }
  startWaitingRuns(step, answer.job)
  rememberApplied(step, answer.job, command)
  sendAnswer(step, task, answer)
}

function sendAnswer(step: Step, task: SentCommand, { event, job, scheduledTime }: Answer): void {
  const { commandId, requestId } = task
  // A deploy may upsert a million unchanged jobs. Only those that have a command id get an event.
  if (event !== 'job.unchanged' || commandId !== null) {
    step.emit(event, job, {
      scheduled_time: scheduledTime ?? job.next?.scheduledTime,
      command_id: commandId ?? undefined,
    })
  }
  if (requestId !== null) {
    step.output.answers.set(requestId, {
      kind: OUTCOMES[event],
      version: job.version,
      job: task.wantsView ? viewOf(step, job) : undefined,
    })
  }
}

/** For a repeat whose job has been deleted, or has passed its retention. */
function sendAnswerWithoutJob(step: Step, { jobId, commandId, requestId }: SentCommand): void {
  step.output.events.push({
    event: 'job.unchanged',
    job_id: jobId,
    at: step.now,
    event_id: step.newEventId(),
    command_id: commandId!,
  })
  if (requestId !== null) step.output.answers.set(requestId, { kind: 'unchanged', version: 0 })
}

function perform(step: Step, job: Job | null, command: Command, { jobId, sentAt }: SentCommand): Answer {
  const { op, changes, ifVersion } = command
  if (!job && !givesWholeJob(op)) throw notFound(jobId)
  if (ifVersion !== null && ifVersion !== (job?.version ?? 0)) {
    const actual = job ? `has version ${job.version}` : 'does not exist'
    throw invalidField('if_version', `is ${ifVersion}, but the job ${actual}`, 'conflict')
  }
  if (!job && op === 'debounce') {
    return { event: 'job.scheduled', job: createDebouncedJob(step, jobId, command, sentAt) }
  }
  if (!job) return { event: 'job.scheduled', job: createJob(step, jobId, changes, sentAt) }

  const rule = OP_RULES[op]
  if (job.ending && !rule.acceptsFinished?.(job, op)) {
    throw new Rejection('conflict', `the job has finished already: it is ${job.ending.status}`)
  }
  const answer = rule.apply(step, job, command, sentAt)
  if (answer.event !== 'job.unchanged') {
    job.version++
    step.workingSet.save(job)
  }
  return answer
}

function reject(
  step: Step,
  job: Job | null,
  { jobId, commandId, requestId, sentBy, source }: SentCommand,
  rejection: Rejection,
): void {
  const sender = sentBy === undefined ? '' : ` (a follow-up of the job ${JSON.stringify(sentBy)})`
  const details = {
    code: rejection.code,
    error: sanitize(rejection.message + sender),
    sent_by: sentBy,
    command_id: commandId === null ? undefined : sanitize(commandId),
  }
  if (job) {
    step.emit('command.rejected', job, details)
  } else {
    step.output.events.push({
      event: 'command.rejected',
      job_id: sanitize(jobId),
      at: step.now,
      event_id: step.newEventId(),
      ...details,
    })
  }
  step.output.refusals.push({ event: step.output.events.at(-1)!, field: rejection.field, source })
  if (requestId !== null) step.output.answers.set(requestId, { kind: 'rejected', rejection })
}
