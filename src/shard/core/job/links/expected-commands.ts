// A waiter can expect a command for the job that it waits for: see model/sent-together.ts. Until that has come, the job
// answers that it is missing. Its next command then has the waiters ask again, so it need not know who expects which.

import type { Context } from '../context'
import type { Job } from '../job'
import { receiptName } from '../ops/repeats'
import type { ExpectedCommand } from './types'

/** A job that has been sent again since then lacks nothing. That is how a refused or lost command is put right. */
export function lacksCommand(job: Job, { commandId, since }: ExpectedCommand, { receipts }: Context): boolean {
  if (job.commandIds.includes(commandId) || Math.max(job.createdAt, job.links?.givenAt ?? 0) > since) return false
  const receipt = receipts.get(receiptName(job.id, commandId))
  // A command that found no job has left no old outcome in place.
  return receipt === null || (receipt.refusal !== null && receipt.refusal.code !== 'not_found')
}
