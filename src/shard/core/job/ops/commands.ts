// What all commands share: conditions, repeats, and the event that answers them.

import { type Command, givesWholeJob, type Op } from '../../../../model/command'
import { sanitize } from '../../../../model/field-readers'
import { invalidField, notFound, Rejection } from '../../../../model/rejection'
import { whyForbidden } from '../access'
import type { Context } from '../context'
import { emit } from '../events'
import type { SentCommand } from '../inputs'
import { type Job, nextRunOf } from '../job'
import type { Effect } from '../links/calls'
import { BACKFILL_OP } from './backfill'
import { CALLBACK_OP } from './callback'
import { CANCEL_OP, DELETE_OP } from './cancel'
import { followTies, formerJobOf, isHarmlessRefusal } from './command-ties'
import { createDebouncedJob, DEBOUNCE_OP } from './debounce'
import { createJob, EDIT_OP } from './edit'
import type { Answer, OpRule } from './op'
import { PAUSE_OP, RESUME_OP } from './pause'
import { findRepeat, rememberApplied, rememberRefused } from './repeats'
import { DISMISS_OP, RETRY_OP } from './retry'
import { TRIGGER_OP } from './trigger'

const OP_RULES: Record<Op, OpRule> = {
  upsert: EDIT_OP,
  create: EDIT_OP,
  update: EDIT_OP,
  debounce: DEBOUNCE_OP,
  cancel: CANCEL_OP,
  delete: DELETE_OP,
  pause: PAUSE_OP,
  resume: RESUME_OP,
  trigger: TRIGGER_OP,
  backfill: BACKFILL_OP,
  retry: RETRY_OP,
  dismiss: DISMISS_OP,
  callback: CALLBACK_OP,
}

export function applyCommand(stored: Job | null, sent: SentCommand, context: Context): Answer | Rejection {
  const { command, commandId, sentAt, actor } = sent
  const forbidden = whyForbidden(stored, command, context)
  // Without the job, so that the refusal tells the sender nothing about it.
  if (forbidden) return reject(null, sent, forbidden, context)
  if (command instanceof Rejection) return reject(stored, sent, command, context)
  const repeat = findRepeat(stored, command, context)
  const former = formerJobOf(stored)

  let answer: Answer = { event: 'job.unchanged', job: stored }
  try {
    if (repeat instanceof Rejection) throw repeat
    if (!repeat) answer = perform(stored, command, sentAt, context)
  } catch (error) {
    if (!(error instanceof Rejection)) throw error
    if (!repeat) rememberRefused(command, error, context)
    if (isHarmlessRefusal(stored, command, error, context)) {
      followTies(stored, former, { command, effect: 'settled', sentAt }, context)
    }
    return reject(stored, sent, error, context)
  }
  const { event, job, scheduledTime } = answer
  if (!repeat) rememberApplied(job!, command, context)
  // A repeat counts only for the call that it is part of. By itself it may be a late copy.
  if (!repeat || command.sentWith) {
    const effect = repeat ? 'settled' : effectOf(stored, answer)
    followTies(job, former, { command, effect, sentAt }, context)
  }
  // A deploy may upsert a million unchanged jobs. Only those that have a command id get an event.
  if (event !== 'job.unchanged' || commandId !== null) {
    const scheduled_time = scheduledTime ?? (job ? nextRunOf(job)?.scheduledTime : undefined)
    emit(event, job, { scheduled_time, command_id: commandId ?? undefined, actor }, context)
  }
  return answer
}

function effectOf(stored: Job | null, { event }: Answer): Effect {
  if (!stored) return 'created'
  return event === 'job.unchanged' ? 'unchanged' : 'changed'
}

function perform(job: Job | null, command: Command, sentAt: number, context: Context): Answer {
  const { op, ifVersion } = command
  if (!job && !givesWholeJob(op)) throw notFound(context.jobId)
  if (ifVersion !== null && ifVersion !== (job?.version ?? 0)) {
    const actual = job ? `has version ${job.version}` : 'does not exist'
    throw invalidField('if_version', `is ${ifVersion}, but the job ${actual}`, 'conflict')
  }
  if (!job) {
    const create = op === 'debounce' ? createDebouncedJob : createJob
    return { event: 'job.scheduled', job: create(command, sentAt, context) }
  }

  const rule = OP_RULES[op]
  if (job.ending && !rule.acceptsFinished?.(job, op)) {
    throw new Rejection('conflict', `the job has finished already: it is ${job.ending.status}`)
  }
  const answer = rule.apply(job, command, context, sentAt)
  if (answer.event !== 'job.unchanged') job.version++
  return answer
}

function reject(
  job: Job | null,
  { commandId, sentBy, source, actor }: SentCommand,
  rejection: Rejection,
  context: Context,
): Rejection {
  const { events, refusals } = context.output
  const sender = sentBy === undefined ? '' : ` (a follow-up of the job ${JSON.stringify(sentBy)})`
  const error = sanitize(rejection.message + sender)
  const command_id = commandId === null ? undefined : sanitize(commandId)
  emit('command.rejected', job, { code: rejection.code, error, sent_by: sentBy, command_id, actor }, context)
  refusals.push({ event: events.at(-1)!, field: rejection.field, source, allowedTypes: context.allowedTypes })
  return rejection
}
