import { tieCommands } from '../../../../model/call-ties'
import { type Command, givesWholeJob, readCommand } from '../../../../model/command'
import { parseCommandDocument, refuseOversizedCommand } from '../../../../model/command-document'
import { recurs } from '../../../../model/definition'
import type { Report } from '../../../../model/events'
import { splitFollowUps } from '../../../../model/follow-ups'
import { invalidField, notFound, Rejection } from '../../../../model/rejection'
import type { Context } from '../context'
import { emit } from '../events'
import { type Job, nextRunOf, type Run, typeOfRun } from '../job'
import { applyCommand } from '../ops/commands'
import { failAtOnce, succeedAttempt } from './outcomes'

/**
 * Ends a run with a worker's success. Its follow-ups are sent in the same transaction, so exactly once. Those for the job
 * itself are applied at once: if it schedules itself again, no waiter may take it for ended, and no cancel may miss it.
 */
export function succeedWithFollowUps(job: Job, run: Run, report: Report, context: Context): void {
  const followUps = report.follow_ups === undefined ? [] : splitFollowUps(report.follow_ups)
  if (followUps.some(({ jobId }) => jobId !== job.id) && !context.allowsFollowUps(typeOfRun(job, run))) {
    const error = `the worker sent follow-ups for other jobs, and the servers' --allow-follow-ups does not name the type ${typeOfRun(job, run)}`
    return failAtOnce(job, run, 'forbidden_follow_up', error, context, report)
  }

  succeedAttempt(job, run, report, context)
  const { now, output, allowedTypes } = context
  // A run for "now" must not get the key of the one that has just ended.
  const sentAt = now === run.scheduledTime ? now + 1 : now
  const hasDebouncedRun = job.debouncedSince !== null && nextRunOf(job) !== undefined
  const texts = tieCommands(
    followUps.map((followUp) => ({ ...followUp, goesFirst: followUp.jobId === job.id })),
    () => context.settings.idPrefix + context.nextSequence(),
  )
  for (const [index, { jobId }] of followUps.entries()) {
    const text = texts[index]!
    if (jobId === job.id) applyOwnCommand(job, text, sentAt, hasDebouncedRun, context)
    else output.outbox.send([jobId], { kind: 'followUp', command: text, sentBy: job.id, sentAt: now, allowedTypes })
  }
}

export function readOwnCommand(jobId: string, text: string): Command | Rejection {
  try {
    refuseOversizedCommand(Buffer.byteLength(text))
    const command = readCommand(jobId, parseCommandDocument(text))
    // Only the driver can tell whether a target is allowed.
    if (command.changes.target) throw invalidField('target', 'a job cannot turn itself into a message: use another id')
    return { ...command, isFromItself: true }
  } catch (error) {
    if (error instanceof Rejection) return error
    throw error
  }
}

function applyOwnCommand(job: Job, text: string, sentAt: number, hasDebouncedRun: boolean, context: Context): void {
  const command = readOwnCommand(job.id, text)
  const commandId = command instanceof Rejection ? null : command.commandId
  const sent = { command, commandId, sentAt, sentBy: job.id, source: { value: Buffer.from(text), headers: [] } }
  if (job.isRemoved) return void applyCommand(null, { ...sent, command: notFound(job.id) }, context)
  if (!(command instanceof Rejection) && (givesWholeJob(command.op) || command.op === 'update')) {
    // The debounced run has the later payload, and would have replaced the follow-up's run had it come a moment later.
    if (hasDebouncedRun) {
      return commandId === null ? undefined : emit('job.unchanged', job, { command_id: commandId }, context)
    }
    const { changes } = command
    if (changes.parent === undefined && !recurs(changes)) changes.parent = job.definition.parent
  }
  applyCommand(job, sent, context)
}
