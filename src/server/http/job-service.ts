import { randomUUID } from 'node:crypto'
import type { CommandDocument, Op } from '../../model/command'
import { readJobId } from '../../model/fields'
import { invalidField } from '../../model/rejection'
import { encodeCommand, REQUEST_HEADER } from '../../protocol/commands'
import type { Names } from '../../protocol/names'
import { shardOf } from '../../protocol/partition'
import { callHttp, type HttpAnswer, type HttpCall, jobPath } from '../../runtime/http-call'
import { messageOf } from '../../runtime/logger'
import type { Log } from '../../shard/environment'
import type { Shard } from '../../shard/shard'
import type { Ownership } from '../ownership'
import { accepted, answerOf, noOwner, outcomeUnknown } from './answers'

/** A request is passed on once at most, so servers that disagree about an owner cannot pass it round. */
export const FORWARDED_HEADER = 'duewheel-forwarded'

const WAIT_MS = 5000
const FORWARD_TIMEOUT_MS = 15_000
const METHODS: Record<Op, string> = { create: 'POST', upsert: 'PUT', update: 'PATCH', cancel: 'DELETE' }

/** Reads and changes any job: here if this server owns its shard, and else through the server that does. */
export class JobService {
  constructor(
    private readonly ownership: Ownership,
    private readonly log: Log,
    private readonly names: Names,
  ) {}

  async read(jobId: string, isForwarded: boolean): Promise<HttpAnswer> {
    const [index, shard] = this.shardOf(readJobId(jobId))
    if (shard.role !== 'owner') {
      return this.forward(index, isForwarded, { method: 'GET', path: jobPath(jobId) }).catch(() => noOwner(index))
    }
    const outcome = await shard.read(jobId, randomUUID(), WAIT_MS)
    return outcome ? answerOf(outcome) : noOwner(index)
  }

  /** Every write is a command on the jobs topic, like any other producer's. */
  async write(op: Op, jobId: string, { values, payload }: CommandDocument, isForwarded: boolean): Promise<HttpAnswer> {
    if ((values.op ?? op) !== op) throw invalidField('op', `must be left out, or be "${op}", in a ${METHODS[op]}`)
    const value = encodeCommand(jobId, { values: { ...values, op }, payload })
    const [index, shard] = this.shardOf(jobId)
    try {
      if (shard.role !== 'owner') {
        const body = `{"job_id":${JSON.stringify(jobId)},${value.slice(1)}`
        return await this.forward(index, isForwarded, {
          method: METHODS[op],
          path: op === 'create' ? '/jobs' : jobPath(jobId),
          body,
        })
      }
      // Listening starts first: the shard can apply a command before its producer hears that it was written.
      const requestId = randomUUID()
      const applied = shard.outcomeOf(requestId, WAIT_MS)
      await this.log.append({
        topic: this.names.jobs,
        partition: index,
        records: [{ key: jobId, value, headers: [{ name: REQUEST_HEADER, value: requestId }] }],
      })
      const outcome = await applied
      return outcome ? answerOf(outcome) : accepted(jobId)
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'ECONNREFUSED'
        ? noOwner(index)
        : outcomeUnknown(jobId, messageOf(error))
    }
  }

  private shardOf(jobId: string): [index: number, shard: Shard] {
    const { shards } = this.ownership
    const index = shardOf(jobId, shards.length)
    return [index, shards[index]!]
  }

  private async forward(
    shard: number,
    isForwarded: boolean,
    call: Pick<HttpCall, 'method' | 'path' | 'body'>,
  ): Promise<HttpAnswer> {
    const url = this.ownership.ownerUrl(shard)
    if (isForwarded || url === undefined) return noOwner(shard)
    const headers = { [FORWARDED_HEADER]: '1', 'content-type': 'application/json' }
    const answer = await callHttp(url, { ...call, headers, timeoutMs: FORWARD_TIMEOUT_MS })
    return {
      ...answer,
      headers: Object.fromEntries(
        ['content-type', 'location', 'retry-after'].map((name) => [name, answer.headers[name]]),
      ),
    }
  }
}
