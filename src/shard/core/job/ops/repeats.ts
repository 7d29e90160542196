// A command that is sent again with the same `command_id` changes nothing.
//
// A job has its latest command ids, so the usual command stores nothing more. An id gets a receipt, which is a row of its
// own, only if the job cannot keep it for long enough.

import type { Command } from '../../../../model/command'
import { LIMITS } from '../../../../model/limits'
import { invalidField, type Rejection, type RejectionCode } from '../../../../model/rejection'
import { stableFraction } from '../../../../support/stable-hash'
import type { Context } from '../context'
import type { Job } from '../job'

/**
 * These depend on the job as it was, so a repeat might be applied: a `delete` that found nothing would find the job that
 * was scheduled after it. Other refusals end when an operator has seen to their cause, and a repeat is then wanted.
 */
const REMEMBERED_REFUSALS: RejectionCode[] = ['not_found', 'conflict', 'invalid_field']

/** No id has a zero byte. */
export function receiptName(jobId: string, commandId: string): string {
  return `${jobId}\0${commandId}`
}

/** Whether a command with this id has been applied, or a Rejection if this very command has been refused. */
export function findRepeat(job: Job | null, command: Command, { receipts, jobId }: Context): boolean | Rejection {
  const { commandId } = command
  if (commandId === null) return false
  if (job?.commandIds.includes(commandId)) return true
  const receipt = receipts.get(receiptName(jobId, commandId))
  if (!receipt?.refusal) return receipt !== null
  const { code, fingerprint } = receipt.refusal
  // A sender may correct a refused command, as by giving a newer `if_version`, and keep its id.
  if (fingerprint !== fingerprintOf(command)) return false
  return invalidField(
    'command_id',
    `this command has been refused before, as ${code}: give it a new id to have it judged again`,
    code,
  )
}

export function rememberApplied(job: Job, { commandId }: Command, { receipts, settings, now }: Context): void {
  const { commandIds } = job
  const addReceipt = (id: string): void => receipts.set(receiptName(job.id, id), { refusal: null })
  if (commandId !== null) {
    if (commandIds.push(commandId) > LIMITS.remembered) addReceipt(commandIds.shift()!)
    const keptForMs = Math.min((job.ending?.expiresAt ?? Infinity) - now, settings.retentionMs)
    if (keptForMs < LIMITS.receiptMs) addReceipt(commandId)
  }
  if (job.isRemoved) commandIds.forEach(addReceipt)
}

export function rememberRefused(command: Command, { code }: Rejection, { receipts, jobId }: Context): void {
  if (command.commandId === null || !REMEMBERED_REFUSALS.includes(code)) return
  receipts.set(receiptName(jobId, command.commandId), {
    refusal: { code, fingerprint: fingerprintOf(command) },
  })
}

/** Each sending of a command can have a trace of its own, and other commands beside it. */
function fingerprintOf(command: Command): number {
  return stableFraction(
    JSON.stringify({ ...command, sentWith: undefined, changes: { ...command.changes, trace: undefined } }),
  )
}
