// Gets a batch's valid commands to their shards.
import type { BatchResult } from '../../../model/batch'
import type { LinkedJob } from '../../../model/cycles'
import { wavesOf } from '../../../model/waves'
import { shardOf } from '../../../protocol/partition'
import type { Outcome } from '../../../shard/core/tasks'
import { systemClock } from '../../../support/clock'
import { groupBy } from '../../../support/group-by'
import { noOwner, type Problem, refusal } from '../answers'
import type { Backend } from '../backend'
import { readEach, readJob } from '../jobs/one-job'
import { applyHere, type EncodedCommand, failureOf, withJobId } from '../jobs/writes'
import { askPeer } from '../peers'
import { forwardingHeaders, type Sender } from '../sender'
import { WAIT_MS } from '../timeouts'

const BATCH_WAIT_MS = 12_000
/** This many cost less than finding out which are needed. */
const FEW_WAVES = 4
const NOT_SENT: Problem = {
  code: 'not_ready',
  detail: 'this was not sent, since it must follow other commands of the batch: send it again',
}

export interface BatchCommand extends EncodedCommand {
  links: LinkedJob | null
}

/** A wave is sent only if Kafka has all of those before it, and the caller has not been kept waiting for too long. */
export async function sendBatch<Command extends BatchCommand>(
  backend: Backend,
  commands: readonly Command[],
  sender: Sender,
): Promise<Map<Command, BatchResult>> {
  const results = new Map<Command, BatchResult>()
  // The server that has forwarded a batch has made its waves already.
  const waves = sender.isForwarded ? [commands] : await wavesOfBatch(backend, commands, sender)
  const deadlineMs = systemClock.uptimeMs() + BATCH_WAIT_MS
  let mayGoOn = true
  for (const wave of waves) {
    const byShard = groupBy(wave, ({ jobId }) => shardOf(jobId, backend.ownership.shards.length))
    const sending = Array.from(byShard, async ([shard, entries]) => {
      const outcomes = mayGoOn
        ? await sendToShard(backend, shard, entries, sender).catch((error: unknown) =>
            unavailable(entries, failureOf(error, shard)),
          )
        : unavailable(entries, NOT_SENT)
      entries.forEach((entry, index) => results.set(entry, outcomes[index]!))
    })
    await Promise.all(sending)
    mayGoOn &&=
      systemClock.uptimeMs() < deadlineMs && wave.every((entry) => results.get(entry)!.outcome !== 'unavailable')
  }
  return results
}

/** A wave takes a commit, so a long chain of new jobs would be slow. Jobs that do not exist yet need no waves. */
async function wavesOfBatch<Command extends BatchCommand>(
  backend: Backend,
  commands: readonly Command[],
  sender: Sender,
): Promise<(readonly Command[])[]> {
  const jobIdOf = ({ jobId }: Command): string => jobId
  const waves = wavesOf(commands, jobIdOf)
  if (waves.length <= FEW_WAVES) return waves
  const inBatch = new Set(commands.map(jobIdOf))
  const named = new Set(commands.flatMap(({ links }) => links?.after?.filter((jobId) => inBatch.has(jobId)) ?? []))
  const deadlineMs = systemClock.uptimeMs() + WAIT_MS
  const isNew = await readEach(
    named,
    async (jobId) => systemClock.uptimeMs() < deadlineMs && (await readJob(backend, jobId, sender)).status === 404,
  )
  return wavesOf(commands, jobIdOf, (jobId) => !isNew.get(jobId))
}

async function sendToShard(
  backend: Backend,
  shard: number,
  entries: BatchCommand[],
  sender: Sender,
): Promise<BatchResult[]> {
  const { ownership } = backend
  if (ownership.shards[shard]!.role === 'owner') {
    const outcomes = await applyHere(backend, shard, entries, sender, { waitMs: BATCH_WAIT_MS, wantsView: false })
    return entries.map(({ jobId }, index) => resultOf(jobId, outcomes[index] ?? null))
  }
  const url = ownership.ownerUrl(shard)
  if (sender.isForwarded || url === undefined) return unavailable(entries, noOwner(shard))
  return askPeer(backend, url, {
    method: 'POST',
    path: '/internal/batch',
    headers: forwardingHeaders(sender),
    body: `[${entries.map(withJobId).join()}]`,
  })
}

function resultOf(job_id: string, outcome: Outcome | null): BatchResult {
  if (!outcome) return { job_id, outcome: 'accepted' }
  if (outcome.kind === 'rejected') return { job_id, outcome: 'rejected', ...refusal(outcome.rejection) }
  return { job_id, outcome: outcome.kind, version: outcome.version }
}

function unavailable(entries: readonly BatchCommand[], problem: Problem): BatchResult[] {
  return entries.map(({ jobId }) => ({ job_id: jobId, outcome: 'unavailable', ...problem }))
}
