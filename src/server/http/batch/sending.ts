// Gets a batch's valid commands to their shards.
import type { BatchResult } from '../../../model/batch'
import { LIMITS } from '../../../model/limits'
import { shardOf } from '../../../protocol/partition'
import type { Outcome } from '../../../shard/core/tasks'
import { groupBy } from '../../../support/group-by'
import { noOwner, type Problem, refusal } from '../answers'
import type { Backend } from '../backend'
import { applyHere, type EncodedCommand, failureOf, withJobId } from '../jobs/writes'
import { askPeer } from '../peers'
import { forwardingHeaders, type Sender } from '../sender'

const BATCH_WAIT_MS = 12_000

export async function sendBatch<Command extends EncodedCommand>(
  backend: Backend,
  commands: readonly Command[],
  sender: Sender,
): Promise<Map<Command, BatchResult>> {
  const results = new Map<Command, BatchResult>()
  const byShard = groupBy(commands, ({ jobId }) => shardOf(jobId, backend.ownership.shards.length))
  const sending = Array.from(byShard, async ([shard, entries]) => {
    const outcomes = await sendToShard(backend, shard, entries, sender).catch((error: unknown) =>
      unavailable(entries, failureOf(error, shard)),
    )
    entries.forEach((entry, index) => results.set(entry, outcomes[index]!))
  })
  await Promise.all(sending)
  return results
}

async function sendToShard(
  backend: Backend,
  shard: number,
  entries: EncodedCommand[],
  sender: Sender,
): Promise<BatchResult[]> {
  const { ownership } = backend
  if (ownership.shards[shard]!.role === 'owner') {
    const outcomes = await applyHere(backend, shard, entries, sender, { waitMs: BATCH_WAIT_MS, wantsView: false })
    return entries.map(({ jobId }, index) => resultOf(jobId, outcomes[index] ?? null))
  }
  const url = ownership.ownerUrl(shard)
  if (sender.isForwarded || url === undefined) return unavailable(entries, noOwner(shard))
  const results: BatchResult[] = []
  for (const body of bodiesOf(entries)) {
    const call = { method: 'POST', path: '/internal/batch', headers: forwardingHeaders(sender), body }
    results.push(...(await askPeer<BatchResult[]>(backend, url, call)))
  }
  return results
}

/** Ids and `sent_with` have been added, so the commands may no longer fit in one request. */
function* bodiesOf(entries: readonly EncodedCommand[]): Generator<string> {
  let [texts, bytes] = [[] as string[], 1]
  for (const text of entries.map(withJobId)) {
    const textBytes = Buffer.byteLength(text) + 1
    if (bytes + textBytes > LIMITS.batchBytes) {
      yield `[${texts.join()}]`
      ;[texts, bytes] = [[], 1]
    }
    texts.push(text)
    bytes += textBytes
  }
  yield `[${texts.join()}]`
}

function resultOf(job_id: string, outcome: Outcome | null): BatchResult {
  if (!outcome) return { job_id, outcome: 'accepted' }
  if (outcome.kind === 'rejected') return { job_id, outcome: 'rejected', ...refusal(outcome.rejection) }
  return { job_id, outcome: outcome.kind, version: outcome.version }
}

function unavailable(entries: readonly EncodedCommand[], problem: Problem): BatchResult[] {
  return entries.map(({ jobId }) => ({ job_id: jobId, outcome: 'unavailable', ...problem }))
}
