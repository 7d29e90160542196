import { isUnderWay } from '../../../model/reshard'
import type { Checkpoint } from '../../core/persist/checkpoint'
import { CHECKPOINT_KEY } from '../../format/keys'
import { readCheckpoint } from '../../format/tables'
import { CHECKPOINT } from '../../format/values'
import type { ShardEnvironment } from '../environment'
import { inheritCheckpoint } from './inherit'
import { type CopyTerm, ParentCopy } from './parent-copy'

const CHECK_INTERVAL_MS = 1000

/**
 * Does the shard's part of any reshard, between a takeover and its term. Returns whether the shard can serve, with the
 * shard count that the config has. It is false only if the signal has aborted.
 *
 * The invariant is that no shard works under the new count while any works under the old. A parent never steps after its
 * seal, and the count changes only once every parent and every child has a sealed checkpoint.
 */
export async function passCutOver(environment: ShardEnvironment, term: CopyTerm): Promise<boolean> {
  const { config, shard, log, names } = environment
  const { writer, replica, wakeSignal, signal } = term
  let checkpoint = await readCheckpoint(replica.store)
  // This server's config may be from before the last owner's.
  if (shard >= config.shardCount || shardCountOf(checkpoint) > config.shardCount) await config.catchUp()

  for (let clearedFor = 0; !signal.aborted; checkpoint = await readCheckpoint(replica.store)) {
    const { reshard, shardCount } = config
    const { seal } = checkpoint
    if (seal && seal.to <= shardCount) {
      const inboxEnd = await log.end({ topic: names.inbox, partition: shard % seal.from })
      // By itself, so that compaction cannot drop a row from before the seal and keep the seal. A backup relies on that.
      await replica.commit(writer, [
        CHECKPOINT.row(CHECKPOINT_KEY, inheritCheckpoint(checkpoint, environment, inboxEnd)),
      ])
    } else if (seal) {
      term.onStage({ is: 'sealed', to: seal.to, offset: replica.offset })
      await wakeSignal.wait(CHECK_INTERVAL_MS)
    } else if (shard < shardCount) return true
    // A child of a reshard that was called off may still be here when a smaller one begins.
    else if (!isUnderWay(reshard) || shard >= reshard.to || clearedFor === reshard.number) {
      await wakeSignal.wait(CHECK_INTERVAL_MS)
    } else if (reshard.phase === 'undoing') {
      await new ParentCopy(environment, term, reshard).clear()
      term.onStage({ is: 'cleared', reshard: (clearedFor = reshard.number) })
    } else await new ParentCopy(environment, term, reshard).copy(checkpoint)
  }
  return false
}

/** 0 for a shard that has been through no reshard. */
export function shardCountOf({ splits }: Checkpoint): number {
  return splits.at(-1)?.to ?? 0
}
