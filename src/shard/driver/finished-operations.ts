import type { Core } from '../core/core'

/**
 * Drops the shard's progress in the bulk operations and redrives whose results the config topic has. Until then the
 * checkpoint is the only record of what this shard has done in them.
 */
export function forgetFinishedOperations({ checkpoint, config }: Core): void {
  // A server that has just taken the shard over may not have read the requests yet.
  if (config.readOffset < Math.max(checkpoint.bulkOffset, checkpoint.redriveOffset)) return
  checkpoint.bulks = stillNeeded(checkpoint.bulks, config.bulks)
  checkpoint.redrives = stillNeeded(checkpoint.redrives, config.redrives)
}

function stillNeeded<Progress extends { id: string }>(
  progresses: Progress[],
  unfinished: readonly { id: string }[],
): Progress[] {
  if (progresses.length === 0) return progresses
  const ids = new Set(unfinished.map(({ id }) => id))
  return progresses.filter(({ id }) => ids.has(id))
}
