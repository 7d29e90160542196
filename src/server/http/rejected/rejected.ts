import { readerOf, readRejectedFilter, viewOfRejected } from '../../../model/rejected-command'
import type { HttpAnswer } from '../../../support/http-call'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { cursorOf, limitOf, readPositions } from '../pages'
import type { Request } from '../route'

/** It needs only Kafka, so it answers while shards have no owner. */
export async function listRejected(
  { rejectedTopic, config }: Backend,
  { query, actor, allowedTypes }: Request,
): Promise<HttpAnswer> {
  const { limit, cursor, ...filter } = query
  const shardCounts = config.shardCounts.filter((count) => count <= config.shardCount)
  const { items, positions } = await rejectedTopic.readPage(
    { ...readRejectedFilter(filter), reader: readerOf({ actor, allowedTypes }) },
    limitOf({ limit }),
    readPositions({ cursor }, shardCounts),
  )
  return ok({ rejected: items.map((item) => viewOfRejected(item, allowedTypes)), cursor: cursorOf(positions) })
}
