// How far bulk operations and redrives have come.
import type { Operation, OperationLog } from '../../namespace/operation-log'
import type { ShardStats } from '../../shard/queries/queries'
import type { Problem } from './answers'
import type { Backend } from './backend'
import { allStats } from './stats/stats'

/** How far all shards together have come with an operation. */
export interface Progress {
  /** Null if a shard has forgotten its part, which only shards of format 1 and 2 did. */
  count: number | null
  isDone: boolean
}

interface ShardPart {
  /** The shard has taken up every operation before this offset. */
  offset: number
  progresses: { id: string; isDone: boolean; count: number }[]
}

export function bulkProgress(stats: readonly ShardStats[]): (bulk: Operation) => Progress {
  return progressFinder(
    stats.map(({ bulkOffset, bulks }) => ({
      offset: bulkOffset,
      progresses: bulks.map(({ id, isDone, changed }) => ({ id, isDone, count: changed })),
    })),
  )
}

export function redriveProgress(stats: readonly ShardStats[]): (redrive: Operation) => Progress {
  return progressFinder(
    stats.map(({ redriveOffset, redrives }) => ({
      offset: redriveOffset,
      progresses: redrives.map(({ id, isDone, retried }) => ({ id, isDone, count: retried })),
    })),
  )
}

function progressFinder(parts: ShardPart[]): (operation: Operation) => Progress {
  const byId = parts.map(({ progresses }) => new Map(progresses.map((progress) => [progress.id, progress])))
  return ({ id, offset }) => {
    const total: Progress = { count: 0, isDone: true }
    for (const [shard, part] of parts.entries()) {
      const progress = byId[shard]!.get(id)
      const isForgotten = !progress && part.offset > offset
      total.count = isForgotten || total.count === null ? null : total.count + (progress?.count ?? 0)
      total.isDone &&= progress?.isDone ?? isForgotten
    }
    return total
  }
}

/** From an operation's recorded result if it has one, and otherwise from the shards. */
export async function progressesOf(
  backend: Backend,
  { results }: OperationLog<Operation>,
  operations: readonly Operation[],
  progressIn: (stats: readonly ShardStats[]) => (operation: Operation) => Progress,
): Promise<Progress[] | Problem> {
  const stats = operations.some(({ id }) => !results.has(id)) ? await readProgress(backend) : []
  if (!Array.isArray(stats)) return stats
  const progressOf = progressIn(stats)
  return operations.map((operation) => {
    const result = results.get(operation.id)
    return result ? { count: result.count, isDone: true } : progressOf(operation)
  })
}

/** A shard drops its progress once it has read the result. So the results are read after the progress, never before. */
export async function readProgress(backend: Backend): Promise<ShardStats[] | Problem> {
  const stats = await allStats(backend)
  await backend.config.catchUp()
  return stats
}
