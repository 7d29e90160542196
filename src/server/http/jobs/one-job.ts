import { allowsType, jobOfOtherType } from '../../../model/access'
import type { CommandDocument, Op } from '../../../model/command'
import { readJobId } from '../../../model/field-readers'
import { invalidField, type Rejection } from '../../../model/rejection'
import { encodeCommand, routeOf } from '../../../protocol/commands'
import { shardOf } from '../../../protocol/partition'
import { type HttpAnswer, jobPath } from '../../../support/http-call'
import { ServerLeft } from '../../membership/departures'
import { accepted, answerOf, noOwner, ok, problemOf, refusal } from '../answers'
import type { Backend } from '../backend'
import { forward } from '../peers'
import type { Sender } from '../sender'
import { WAIT_MS } from '../timeouts'
import { whyUnanswered } from './unanswered'
import { applyHere, failureOf, withJobId } from './writes'

// Reads and changes any job: here if this server owns its shard, and else through the server that does.

const READS_AT_ONCE = 100

export async function readJob(backend: Backend, jobId: string, sender: Sender): Promise<HttpAnswer> {
  const { shards } = backend.ownership
  const index = shardOf(readJobId(jobId), shards.length)
  if (shards[index]!.role !== 'owner') {
    const call = { method: 'GET', path: jobPath(jobId) }
    return forward(backend, index, sender, call).catch((error: unknown) =>
      error instanceof ServerLeft ? readJob(backend, jobId, sender) : problemOf(noOwner(index)),
    )
  }
  const outcome = await shards[index]!.read(jobId, WAIT_MS)
  const job = outcome?.kind === 'rejected' ? undefined : outcome?.job
  if (job && !allowsType(sender.allowedTypes, job.type)) return problemOf(refusal(jobOfOtherType(jobId)))
  return outcome ? answerOf(outcome) : problemOf(await whyUnanswered(backend, index))
}

/** Calls `read` for a few of the jobs at a time. */
export async function readEach<Found>(
  jobIds: Iterable<string>,
  read: (jobId: string) => Promise<Found>,
): Promise<Map<string, Found>> {
  const [unread, found] = [[...jobIds], new Map<string, Found>()]
  while (unread.length > 0) {
    await Promise.all(unread.splice(-READS_AT_ONCE).map(async (jobId) => found.set(jobId, await read(jobId))))
  }
  return found
}

/**
 * A parent does not count a child whose sender may not use the parent's type. The child's shard cannot know that, so the
 * server that gets the command looks first.
 */
export async function whyParentIsForbidden(
  backend: Backend,
  parent: string,
  sender: Sender,
): Promise<Rejection | null> {
  if (sender.allowedTypes === null || sender.isForwarded) return null
  const { status } = await readJob(backend, parent, sender)
  return status === 403 ? invalidField('parent', jobOfOtherType(parent).message, 'forbidden') : null
}

export async function writeJob(
  backend: Backend,
  op: Op,
  jobId: string,
  { values, payload }: CommandDocument,
  sender: Sender,
): Promise<HttpAnswer> {
  if ((values.op ?? op) !== op) throw invalidField('op', `must be left out, or be "${op}", on this route`)
  const command = { jobId, value: encodeCommand(jobId, { values: { ...values, op }, payload }, Date.now()) }
  const rejection = typeof values.parent === 'string' && (await whyParentIsForbidden(backend, values.parent, sender))
  if (rejection) throw rejection
  const { shards } = backend.ownership
  const index = shardOf(jobId, shards.length)
  try {
    if (shards[index]!.role !== 'owner') {
      const { method, suffix } = routeOf(op)
      const path = op === 'create' ? '/jobs' : jobPath(jobId) + suffix
      return await forward(backend, index, sender, { method, path, body: withJobId(command) })
    }
    const [outcome] = await applyHere(backend, index, [command], sender, { waitMs: WAIT_MS, wantsView: true })
    if (!outcome) return accepted(jobId)
    // A repeated `command_id` can outlast its job.
    return outcome.kind === 'unchanged' && !outcome.job ? ok({ job_id: jobId }) : answerOf(outcome)
  } catch (error) {
    return problemOf({ ...failureOf(error, index), job_id: jobId })
  }
}
