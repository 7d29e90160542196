import { shardOf } from '../../../protocol/partition'
import type { Ownership } from '../../membership/ownership'

/** One server serves a type's workers over HTTP: the owner of the shard that the type's name hashes to. */
export function shardServing({ shards }: Ownership, type: string): number {
  return shardOf(type, shards.length)
}
