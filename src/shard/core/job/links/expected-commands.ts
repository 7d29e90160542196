// A waiter can expect a command for the job that it waits for: see model/sent-together.ts. Until that has come, the job
// answers that it is missing. Its next command then has the waiters ask again, so it need not know who expects which.
//
// A parent asks its children in the same way, as if they were in its `after` until they have answered. The answer comes
// behind the child's news for the parent, so the count is then up to date.

import type { Command } from '../../../../model/command'
import { endedCount } from '../../../../model/dependencies'
import type { Context } from '../context'
import type { Job } from '../job'
import { receiptName } from '../ops/repeats'
import type { Dependencies, Dependency, ExpectedCommand } from './types'

/** A job that has been sent again since then lacks nothing. That is how a refused or lost command is put right. */
export function lacksCommand(job: Job, { commandId, since }: ExpectedCommand, { receipts }: Context): boolean {
  if (job.commandIds.includes(commandId) || Math.max(job.createdAt, job.links?.givenAt ?? 0) > since) return false
  const receipt = receipts.get(receiptName(job.id, commandId))
  return receipt === null || receipt.refusal?.isMoot === false
}

export function isChildEntry({ definition }: Job, { jobId }: Dependency): boolean {
  return !definition.after?.includes(jobId)
}

/** By child. A parent that is not partway through a round has no count that could be out of date, and expects nothing. */
export function expectedOfChildren(
  job: Job,
  old: Dependencies | null,
  afterCommands: Command['afterCommands'],
  { commandAt }: Context,
): [string, ExpectedCommand][] {
  const isOfChild = ([jobId]: [string, unknown]): boolean => !job.definition.after?.includes(jobId)
  const isPartway = old !== null || (job.links !== null && endedCount(job.links.children) > 0)
  if (!afterCommands || !isPartway) return []
  return [...afterCommands].filter(isOfChild).map(([jobId, commandId]) => [jobId, { commandId, since: commandAt }])
}
