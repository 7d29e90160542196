import type { CommandDocument, Op } from '../../../model/command'
import { readJobId } from '../../../model/field-readers'
import { invalidField } from '../../../model/rejection'
import { encodeCommand, routeOf } from '../../../protocol/commands'
import { shardOf } from '../../../protocol/partition'
import { callHttp, type HttpAnswer, type HttpCall, jobPath } from '../../../support/http-call'
import { traceHeaders } from '../../../support/telemetry/trace-context'
import { ServerLeft } from '../../membership/departures'
import { accepted, answerOf, noOwner, ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { PEER_TIMEOUT_MS, WAIT_MS } from '../timeouts'
import { whyUnanswered } from './unanswered'
import { applyHere, type Caller, failureOf, withJobId } from './writes'

// Reads and changes any job: here if this server owns its shard, and else through the server that does.

/**
 * Marks a forwarded request. It is never forwarded again, so servers that disagree about an owner cannot form a loop.
 */
export const FORWARDED_HEADER = 'duewheel-forwarded'

export async function readJob(backend: Backend, jobId: string, caller: Caller): Promise<HttpAnswer> {
  const { shards } = backend.ownership
  const index = shardOf(readJobId(jobId), shards.length)
  if (shards[index]!.role !== 'owner') {
    const call = { method: 'GET', path: jobPath(jobId) }
    return forward(backend, index, caller, call).catch((error: unknown) =>
      error instanceof ServerLeft ? readJob(backend, jobId, caller) : problemOf(noOwner(index)),
    )
  }
  const outcome = await shards[index]!.read(jobId, WAIT_MS)
  return outcome ? answerOf(outcome) : problemOf(await whyUnanswered(backend, index))
}

export async function writeJob(
  backend: Backend,
  op: Op,
  jobId: string,
  { values, payload }: CommandDocument,
  caller: Caller,
): Promise<HttpAnswer> {
  if ((values.op ?? op) !== op) throw invalidField('op', `must be left out, or be "${op}", on this route`)
  const command = { jobId, value: encodeCommand(jobId, { values: { ...values, op }, payload }, Date.now()) }
  const { shards } = backend.ownership
  const index = shardOf(jobId, shards.length)
  try {
    if (shards[index]!.role !== 'owner') {
      const { method, suffix } = routeOf(op)
      const path = op === 'create' ? '/jobs' : jobPath(jobId) + suffix
      return await forward(backend, index, caller, { method, path, body: withJobId(command) })
    }
    const [outcome] = await applyHere(backend, index, [command], {
      waitMs: WAIT_MS,
      wantsView: true,
      trace: caller.trace,
    })
    if (!outcome) return accepted(jobId)
    // A repeated `command_id` can outlast its job.
    return outcome.kind === 'unchanged' && !outcome.job ? ok({ job_id: jobId }) : answerOf(outcome)
  } catch (error) {
    return problemOf({ ...failureOf(error, index), job_id: jobId })
  }
}

async function forward(
  { ownership, token }: Backend,
  shard: number,
  { isForwarded, trace }: Caller,
  call: Pick<HttpCall, 'method' | 'path' | 'body'>,
): Promise<HttpAnswer> {
  const url = ownership.ownerUrl(shard)
  if (isForwarded || url === undefined) return problemOf(noOwner(shard))
  const headers = { [FORWARDED_HEADER]: '1', 'content-type': 'application/json', ...traceHeaders(trace) }
  const answered = callHttp(url, { ...call, headers, token, timeoutMs: PEER_TIMEOUT_MS })
  const answer = await ownership.departures.unlessLeft(url, answered)
  // The caller's token was valid here, so passing the 401 on would wrongly blame that token.
  if (answer.status === 401) {
    return problemOf({ ...noOwner(shard), detail: `the server at ${url} has another token` })
  }
  return {
    ...answer,
    headers: Object.fromEntries(
      ['content-type', 'location', 'retry-after'].map((name) => [name, answer.headers[name]]),
    ),
  }
}
