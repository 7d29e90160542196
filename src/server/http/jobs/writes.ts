import { randomUUID } from 'node:crypto'
import { ACTOR_HEADER, REQUEST_HEADER, TYPES_HEADER, VIEW_HEADER } from '../../../protocol/commands'
import type { Outcome } from '../../../shard/core/tasks'
import { messageOf } from '../../../support/logger'
import { withTrace } from '../../../support/telemetry/trace-context'
import { noOwner, type Problem } from '../answers'
import type { Backend } from '../backend'
import type { Sender } from '../sender'

// Every write is a command on the jobs topic, like any other producer's.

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
  { actor, allowedTypes, trace }: Sender,
  { waitMs, wantsView }: { waitMs: number; wantsView: boolean },
): Promise<(Outcome | null)[]> {
  const requestIds = commands.map(() => randomUUID())
  // Listening starts first: the shard can apply a command before its producer hears that it was written.
  const outcomes = requestIds.map((requestId) => ownership.shards[shard]!.outcomeOf(requestId, waitMs))
  const shared = [
    { name: ACTOR_HEADER, value: actor },
    ...(allowedTypes === null ? [] : [{ name: TYPES_HEADER, value: allowedTypes }]),
    ...(wantsView ? [{ name: VIEW_HEADER, value: '1' }] : []),
  ]
  const records = commands.map(({ jobId, value }, index) => ({
    key: jobId,
    value,
    headers: withTrace([{ name: REQUEST_HEADER, value: requestIds[index]! }, ...shared], trace),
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
