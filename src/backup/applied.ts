// What the checkpoints of a moment say about the inputs. A backup asks in order to save less, and a restore asks again.
import { shardOf } from '../protocol/partition'
import type { Checkpoint } from '../shard/core/persist/checkpoint'
import { possibleHomesOf } from '../shard/driver/misplaced/homes'
import { misplacedPositionName } from '../shard/driver/misplaced/misplaced-commands'
import { inheritCheckpoint } from '../shard/driver/split/inherit'
import { UNFORWARDED_FROM } from '../shard/driver/sources'
import type { InputPlace, SavedCommand } from './entries'

/** By shard. */
export type Checkpoints = readonly Checkpoint[]

/** Each of these gives the first offset of a partition that some shard has yet to apply. */
export const FIRST_UNAPPLIED = {
  jobs: (checkpoints: Checkpoints, partition: number): number =>
    Math.min(...checkpoints.map((_, shard) => commandPosition(checkpoints, shard, partition))),

  /** A misplaced report counts as applied once it has been copied to its own partition. */
  status(checkpoints: Checkpoints, partition: number): number {
    const { positions } = checkpoints[partition % checkpoints.length]!
    return positions[`${UNFORWARDED_FROM}status:${partition}`] ?? positions[`status:${partition}`] ?? 0
  },

  /** Just after a cut-over, children read their parent's partition too. */
  inbox: (checkpoints: Checkpoints, partition: number): number =>
    Math.min(
      ...checkpoints.map(
        ({ positions }, shard) => positions[`inbox:${partition}`] ?? (shard === partition ? 0 : Infinity),
      ),
    ),
}

function commandPosition(checkpoints: Checkpoints, shard: number, partition: number): number {
  const name = shard === partition ? `jobs:${partition}` : misplacedPositionName(partition)
  return checkpoints[shard]!.positions[name] ?? 0
}

/** With no job id this goes by the key alone, and so can be false of a command that has been applied. */
export function isCommandApplied(
  checkpoints: Checkpoints,
  { key, partition, offset, jobId }: Pick<SavedCommand, 'key' | 'partition' | 'offset'> & Partial<InputPlace>,
): boolean {
  const possible = possibleHomesOf(key, partition, checkpoints.length)
  const homes = possible.length > 1 && jobId !== undefined ? [shardOf(jobId, checkpoints.length)] : possible
  return homes.every((shard) => offset < commandPosition(checkpoints, shard, partition))
}

/** A checkpoint as it counts in a moment with that many shards. The next reshard, if there is one, has not happened. */
export function unsealed(checkpoint: Checkpoint, namespaceId: string, shard: number, shardCount: number): Checkpoint {
  if (!checkpoint.seal || checkpoint.seal.to > shardCount) return { ...checkpoint, seal: null }
  return { ...inheritCheckpoint(checkpoint, { namespaceId, shard }, 0), prelude: null }
}

/** The shard that a source of messages names. Null if it names a restore, or is no source of messages. */
export function senderOf(source: string, namespaceId: string): number | null {
  const [, id, shard] = /^(.*)\.(\d+)\.$/.exec(source) ?? []
  return id === namespaceId ? Number(shard) : null
}
