// A reshard multiplies the number of shards. Each new shard is a **child** of the old one whose number it has, modulo the
// old count. A child begins as a copy of its **parent**, and after the cut-over each drops the jobs that are not its own.
import { readInteger } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'

/**
 * | Phase          | What happens                                                  | Next                      |
 * | -------------- | ------------------------------------------------------------- | ------------------------- |
 * | `copying`      | Children copy their parents' changelogs, which go on working. | `cutting_over`, `undoing` |
 * | `cutting_over` | Parents seal their changelogs, and children copy the rest.    | `pruning`                 |
 * | `pruning`      | All shards work, and drop other shards' jobs.                 | `done`                    |
 * | `undoing`      | It has been called off, and children delete their copies.     | `called_off`              |
 */
export const RESHARD_PHASES = ['copying', 'cutting_over', 'pruning', 'done', 'undoing', 'called_off'] as const
export type ReshardPhase = (typeof RESHARD_PHASES)[number]

/** What a reshard that is under way is doing, in plain words. */
export const RESHARD_ACTIVITIES = {
  copying: 'copying the shards',
  cutting_over: 'cutting over',
  pruning: 'removing the spare copies',
  undoing: 'deleting the copies',
}

export interface ReshardRequest {
  from: number
  to: number
  createdAt: number
  /** By type, for each execution topic that has to grow: how many partitions its workers read so far. */
  runPartitions: Record<string, number>
}

export interface Reshard extends ReshardRequest {
  /** A namespace's reshards count from 1. */
  number: number
  phase: ReshardPhase
  /** From the cut-over on, by shard: where its own changelog goes on after the seal. */
  sealOffsets: number[] | null
}

export function isUnderWay(
  reshard: Reshard | null,
): reshard is Reshard & { phase: Exclude<ReshardPhase, 'done' | 'called_off'> } {
  return reshard !== null && reshard.phase !== 'done' && reshard.phase !== 'called_off'
}

/** How many shards a server runs, which includes children that have no jobs yet. */
export function capacityOf({ shardCount, reshard }: { shardCount: number; reshard: Reshard | null }): number {
  return isUnderWay(reshard) ? reshard.to : shardCount
}

export function readNewShardCount(value: unknown, from: number): number {
  const to = readInteger('partitions', value, 1, LIMITS.shards)
  if (to > from && to % from === 0) return to
  const choices = [2, 3, 4].map((factor) => factor * from).filter((count) => count <= LIMITS.shards)
  const advice =
    choices.length > 0 ? `such as ${choices.join(' or ')}` : `and none is within the limit of ${LIMITS.shards}`
  throw invalidField('partitions', `must be a larger multiple of the namespace's ${from} shards, ${advice}`)
}

export interface ReshardView {
  /** Null if the namespace has never had a reshard. `planned` is the answer to a dry run. */
  phase: ReshardPhase | 'planned' | null
  from: number
  to: number
  /** From 0 to 1, of the phase. */
  progress: number | null
  /** What the phase waits for, in plain words. */
  waiting_for: string | null
}

/** What a reshard would need. */
export interface ReshardPlanView extends ReshardView {
  servers: { url: string; needed_bytes: number; free_bytes: number }[]
  /** About how much the changelog grows until it is compacted, before replication. */
  changelog_bytes: number
}
