import { roughDuration } from '../../../model/time/duration'
import { noOwner, type Problem } from '../answers'
import type { Backend } from '../backend'
import { allReports } from '../cluster/cluster'

/** A transaction open for less time than this is probably just a busy producer, not the cause of the wait. */
const OPEN_TRANSACTION_MIN_MS = 1000

/** Why a shard gave no answer in time. A read waits for all commands that were sent before it. */
export async function whyUnanswered(backend: Backend, shard: number): Promise<Problem> {
  const { ownership, names } = backend
  const health =
    ownership.shards[shard]!.role === 'owner'
      ? ownership.shards[shard]!.health()
      : (await allReports(backend)).find(({ url }) => url === ownership.ownerUrl(shard))?.report?.shards[shard]
  const { offsets = 0, ageMs = 0, openTransactionMs = 0 } = health?.vitals?.commandLag ?? {}
  if (offsets === 0) return noOwner(shard)
  const detail =
    openTransactionMs >= OPEN_TRANSACTION_MIN_MS
      ? `a producer has had a transaction open on partition ${shard} of ${names.jobs} for at least ${roughDuration(openTransactionMs)}, which hides the commands after it`
      : `shard ${shard} has ${offsets.toLocaleString('en-US')} commands to apply first, sent up to ${roughDuration(ageMs)} ago`
  return { code: 'command_lag', detail: `${detail}, so the answer could be out of date` }
}
