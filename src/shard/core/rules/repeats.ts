// A command that is sent again with the same `command_id` changes nothing.
//
// A job's head has its latest command ids, so the usual command stores nothing more. An id gets a receipt, which is a row
// of its own, only if the head cannot keep it for long enough.
import type { Command } from '../../../model/command'
import { LIMITS } from '../../../model/limits'
import { invalidField, type Rejection, type RejectionCode } from '../../../model/rejection'
import { stableFraction } from '../../../support/stable-hash'
import type { ReadSet } from '../read-set'
import { receiptName } from '../receipts'
import type { Job } from '../state'
import type { Step } from '../step'

/**
 * These depend on the job as it was, so a repeat might be applied: a `delete` that found nothing would find the job that
 * was scheduled after it. Other refusals end when an operator has seen to their cause, and a repeat is then wanted.
 */
const REMEMBERED_REFUSALS: RejectionCode[] = ['not_found', 'conflict', 'invalid_field']

export function addRepeatReads(reads: ReadSet, jobId: string, job: Job | null, { commandId }: Command): void {
  if (commandId !== null && !job?.commandIds.includes(commandId)) reads.receipts.add(receiptName(jobId, commandId))
}

/** Whether a command with this id has been applied. Throws a Rejection if this very command has been refused. */
export function isRepeat({ workingSet }: Step, jobId: string, job: Job | null, command: Command): boolean {
  const { commandId } = command
  if (commandId === null) return false
  if (job?.commandIds.includes(commandId)) return true
  const receipt = workingSet.receipts.get(jobId, commandId)
  if (!receipt) return false
  const { refusal } = receipt
  if (refusal === null) return true
  // A sender may correct a refused command, as by giving a newer `if_version`, and keep its id.
  if (refusal.fingerprint !== fingerprintOf(command)) return false
  const cause = `this command has been refused before, as ${refusal.code}: give it a new id to have it judged again`
  throw invalidField('command_id', cause, refusal.code)
}

export function rememberApplied({ workingSet, core, now }: Step, job: Job, { commandId }: Command): void {
  const { commandIds } = job
  const { receipts } = workingSet
  if (commandId !== null) {
    if (commandIds.push(commandId) > LIMITS.remembered) receipts.add(job.id, commandIds.shift()!)
    const keptForMs = Math.min((job.ending?.expiresAt ?? Infinity) - now, core.settings.retentionMs)
    if (keptForMs < LIMITS.receiptMs) receipts.add(job.id, commandId)
    workingSet.save(job)
  }
  if (workingSet.isDeleted(job)) for (const id of commandIds) receipts.add(job.id, id)
}

export function rememberRefused({ workingSet }: Step, jobId: string, command: Command, { code }: Rejection): void {
  if (command.commandId === null || !REMEMBERED_REFUSALS.includes(code)) return
  workingSet.receipts.add(jobId, command.commandId, { code, fingerprint: fingerprintOf(command) })
}

/** Each sending of a command can have a trace of its own. */
function fingerprintOf(command: Command): number {
  return stableFraction(JSON.stringify({ ...command, changes: { ...command.changes, trace: undefined } }))
}
