// What a reshard means for a shard while it serves.
import type { Core } from '../../core/core'
import type { Checkpoint } from '../../core/persist/checkpoint'
import type { SplitStage } from '../../health'
import type { Environment } from '../environment'

export function mustSeal({ config: { reshard }, shardCount }: Environment, checkpoint: Checkpoint): boolean {
  return reshard?.phase === 'cutting_over' && reshard.from === shardCount && isReady(checkpoint)
}

/** Its balance is needed for as long as any shard prunes. */
export function forgetFinishedPruning({ config: { reshard } }: Environment, checkpoint: Checkpoint): void {
  if (checkpoint.pruning && isPruned(checkpoint) && reshard?.phase !== 'pruning') checkpoint.pruning = null
}

export function stageOfServing({ shardCount }: Environment, { checkpoint, jobCounts }: Core): SplitStage {
  const { prunedJobs = 0 } = checkpoint.pruning ?? {}
  const jobs = jobCounts.rows().reduce((sum, { counts }) => sum + counts.jobs, 0)
  return { is: 'serving', shardCount, jobs, prunedJobs, isPruned: isPruned(checkpoint), isReady: isReady(checkpoint) }
}

function isPruned({ pruning, prelude }: Checkpoint): boolean {
  return !pruning || (pruning.isDone && !pruning.awaitsCounts && !prelude)
}

function isReady({ pruning, prelude }: Checkpoint): boolean {
  return !pruning && !prelude
}
