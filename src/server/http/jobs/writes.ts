import { randomUUID } from 'node:crypto'
import { REQUEST_HEADER, VIEW_HEADER } from '../../../protocol/commands'
import type { Outcome } from '../../../shard/core/tasks'
import { messageOf } from '../../../support/logger'
import { type Trace, withTrace } from '../../../support/telemetry/trace-context'
import { noOwner, type Problem } from '../answers'
import type { Backend } from '../backend'

// Every write is a command on the jobs topic, like any other producer's.

/** Where a write comes from. */
export interface Caller {
  /** True if another server has forwarded the request. */
  isForwarded: boolean
  trace: Trace | null
}

export interface EncodedCommand {
  jobId: string
  value: string
}

/**
 * Sends commands to a shard that this server owns. An outcome is null if Kafka has the command, but the shard did not
 * report applying it within `waitMs`.
 */
export async function applyHere(
  { ownership, log, names }: Backend,
  shard: number,
  commands: readonly EncodedCommand[],
  { waitMs, wantsView, trace }: { waitMs: number; wantsView: boolean; trace: Trace | null },
): Promise<(Outcome | null)[]> {
  const requestIds = commands.map(() => randomUUID())
  // Listening starts first: the shard can apply a command before its producer hears that it was written.
  const outcomes = requestIds.map((requestId) => ownership.shards[shard]!.outcomeOf(requestId, waitMs))
  const records = commands.map(({ jobId, value }, index) => ({
    key: jobId,
    value,
    headers: withTrace(
      [{ name: REQUEST_HEADER, value: requestIds[index]! }, ...(wantsView ? [{ name: VIEW_HEADER, value: '1' }] : [])],
      trace,
    ),
  }))
  await log.append({ topic: names.jobs, partition: shard, records })
  return Promise.all(outcomes)
}

/** Adds `job_id` to the command's JSON, for forwarding to another server. */
export function withJobId({ jobId, value }: EncodedCommand): string {
  return `{"job_id":${JSON.stringify(jobId)},${value.slice(1)}`
}

export function failureOf(error: unknown, shard: number): Problem {
  if ((error as NodeJS.ErrnoException).code === 'ECONNREFUSED') return noOwner(shard)
  return { code: 'outcome_unknown', detail: `the command may or may not take effect: ${messageOf(error)}` }
}
