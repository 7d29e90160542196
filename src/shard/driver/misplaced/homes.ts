import { LIMITS } from '../../../model/limits'
import { partitionOfKey, shardOf } from '../../../protocol/partition'

const OPENING_BRACE = '{'.charCodeAt(0)
const KEY_ALONE = /^\{([^}]+)\}$/

/**
 * The shards that may have to apply a command, going by its record's key alone. There are two for a key such as `{acme}`,
 * since only the value says whether that is a job's whole id, or the key of the job that `job_id` names. A record that
 * has no key names no job, so it is refused where it lies.
 */
export function possibleHomesOf(key: Buffer | null, partition: number, shardCount: number): number[] {
  if (key === null) return [partition % shardCount]
  if (key[0] !== OPENING_BRACE) return [partitionOfKey(key, shardCount)]
  const text = key.toString('utf8', 0, LIMITS.jobIdBytes + 1)
  const home = shardOf(text, shardCount)
  const homeOfKey = KEY_ALONE.test(text) ? shardOf(`${text}job`, shardCount) : home
  return home === homeOfKey ? [home] : [home, homeOfKey]
}

export function isMisplaced(key: Buffer | null, partition: number, shardCount: number): boolean {
  return possibleHomesOf(key, partition, shardCount).some((shard) => shard !== partition)
}
