import { homeNameOf } from '../model/job-id'

/** Ids of up to this length are encoded into one shared buffer, to avoid an allocation for each id. */
const SCRATCH_UNITS = 256
const scratch = Buffer.alloc(3 * SCRATCH_UNITS)

/** The shard that a job lives on: the partition that Java's producer picks for its key, or else for its whole id. */
export function shardOf(jobId: string, shardCount: number): number {
  return homeHashOf(jobId) % shardCount
}

/** Modulo any number of shards, this is the job's shard. */
export function homeHashOf(jobId: string): number {
  return hashOfText(homeNameOf(jobId))
}

/** An id that no job needs to have, for a message that is meant for a shard itself. */
export function idOnShard(shard: number, shardCount: number): string {
  for (let number = 0; ; number++) if (shardOf(`shard ${number}`, shardCount) === shard) return `shard ${number}`
}

/**
 * The partitions that can have the records of a job, or of any job, in a namespace that has had these numbers of shards.
 * A further number only adds to the end of the list.
 */
export function partitionsOver(shardCounts: readonly number[], jobId?: string): number[] {
  if (jobId === undefined) return [...Array(Math.max(...shardCounts)).keys()]
  return [...new Set(shardCounts.map((shardCount) => shardOf(jobId, shardCount)))]
}

/** Whether the job's key puts it on another shard than its whole id would, as format 1 did. */
export function isMovedByKey(jobId: string, shardCount: number): boolean {
  return shardOf(jobId, shardCount) !== partitionOfText(jobId, shardCount)
}

export function partitionOfText(text: string, partitionCount: number): number {
  return hashOfText(text) % partitionCount
}

function hashOfText(text: string): number {
  const bytes = text.length <= SCRATCH_UNITS ? scratch : Buffer.from(text)
  return murmur2(bytes, bytes.write(text)) & 0x7fffffff
}

export function partitionOfKey(key: Buffer, partitionCount: number): number {
  return (murmur2(key, key.length) & 0x7fffffff) % partitionCount
}

/** The partitions of a topic that one shard reads or writes: its own, and its share of any added later. */
export function partitionsOf(shard: number, shardCount: number, partitionCount: number): number[] {
  const partitions: number[] = []
  for (let partition = shard; partition < partitionCount; partition += shardCount) partitions.push(partition)
  return partitions
}

const SEED = 0x9747b28c
const MIX = 0x5bd1e995

function murmur2(bytes: Buffer, length: number): number {
  const tail = length % 4
  let hash = SEED ^ length
  for (let at = 0; at < length - tail; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), MIX)
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX)
  }
  if (tail > 0) hash = Math.imul(hash ^ bytes.readUIntLE(length - tail, tail), MIX)
  hash = Math.imul(hash ^ (hash >>> 13), MIX)
  return hash ^ (hash >>> 15)
}
