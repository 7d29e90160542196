import { readRejectedFilter, viewOfRejected } from '../../../model/rejected-command'
import { invalidField } from '../../../model/rejection'
import type { QueryValues } from '../../../protocol/http-query'
import type { HttpAnswer } from '../../../support/http-call'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { limitOf, readCursor } from '../pages'

/** It needs only Kafka, so it answers while shards have no owner. */
export async function listRejected({ rejectedTopic, config }: Backend, query: QueryValues): Promise<HttpAnswer> {
  const { limit, cursor, ...filter } = query
  const { rejected, positions } = await rejectedTopic.readPage(
    readRejectedFilter(filter),
    limitOf({ limit }),
    readPositions(
      readCursor({ cursor }),
      config.shardCounts.filter((count) => count <= config.shardCount),
    ),
  )
  return ok({
    rejected: rejected.map(viewOfRejected),
    cursor: positions && Buffer.from(positions.join()).toString('base64url'),
  })
}

function readPositions(text: string, shardCounts: number[]): number[] | undefined {
  if (text === '') return undefined
  const offsets = text.split(',')
  if (shardCounts.includes(offsets.length) && offsets.every((offset) => /^\d{1,15}$/.test(offset))) {
    return offsets.map(Number)
  }
  throw invalidField('cursor', 'is of another list')
}
