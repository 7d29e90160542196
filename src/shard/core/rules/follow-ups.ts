import { Command, readCommand } from '../../../model/command'
import { parseCommandDocument, refuseOversizedCommand } from '../../../model/command-document'
import { Report } from '../../../model/events'
import { splitFollowUps } from '../../../model/follow-ups'
import { Rejection, invalidField, notFound } from '../../../model/rejection'
import { ReadSet } from '../read-set'
import { Job, Run } from '../state'
import { Step } from '../step'
import { addCommandReads, applyOrReject } from './commands'
import { failAtOnce, succeedRun } from './runs'

/** What `succeedWithFollowUps` may read, beside the run's row. */
export function addFollowUpReads(reads: ReadSet, job: Job, json: string): void {
  for (const { jobId, text } of splitFollowUps(json)) {
    if (jobId === job.id) addCommandReads(reads, jobId, job, readOwnCommand(jobId, text))
  }
}

/**
 * Ends a run with a worker's success. Its follow-ups are sent in the same transaction, so exactly once. Those for the job
 * itself are applied at once: if it schedules itself again, no waiter may take it for ended, and no cancel may miss it.
 */
export function succeedWithFollowUps(step: Step, job: Job, run: Run, report: Report): void {
  if (report.follow_ups === undefined) return succeedRun(step, job, run, report)
  const refusal = refusalOf(step, step.core.due.typeAt(run.position))
  if (refusal) {
    if (report.token !== step.tokenOf(run.position)) step.abort(job, run)
    return failAtOnce(step, job, run, refusal.code, refusal.error, report)
  }
  succeedRun(step, job, run, report)

  // A run for "now" must not get the key of the one that has just ended.
  const sentAt = step.now === run.scheduledTime ? step.now + 1 : step.now
  for (const { jobId, text } of splitFollowUps(report.follow_ups)) {
    if (jobId === job.id) applyOwnCommand(step, job, text, sentAt)
    else step.output.outbox.send([jobId], { kind: 'followUp', command: text, sentBy: job.id, sentAt: step.now })
  }
}

function refusalOf({ core }: Step, type: string): { code: string; error: string } | null {
  if (core.allowsFollowUps(type)) return null
  const error = `the worker sent follow-ups, and the servers' --allow-follow-ups does not name the type ${type}`
  return { code: 'forbidden_follow_up', error }
}

function readOwnCommand(jobId: string, text: string): Command | Rejection {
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

function applyOwnCommand(step: Step, job: Job, text: string, sentAt: number): void {
  const given = readOwnCommand(job.id, text)
  const isDeleted = step.workingSet.isDeleted(job)
  const commandId = given instanceof Rejection ? null : given.commandId
  const command = isDeleted ? notFound(job.id) : given
  applyOrReject(step, isDeleted ? null : job, {
    jobId: job.id,
    command,
    commandId,
    sentAt,
    requestId: null,
    sentBy: job.id,
    source: { value: Buffer.from(text), headers: [] },
  })
}
