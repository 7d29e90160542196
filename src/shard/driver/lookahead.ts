import type { PeekedBatch } from '../../kafka/log'
import type { TopicPartition } from '../../kafka/log-records'
import { keyOfJobId, recordKeyOf } from '../../model/job-id'
import { SERVER_HEADER } from '../../protocol/records'
import type { ServerEnvironment } from './server-environment'

/** For all of a server's shards together, at 8 bytes each. A shard that has more unapplied records simply waits. */
const KEYS_MAX = 6_000_000

/**
 * Knows which jobs the unapplied records of a partition are about. Reading only their keys is many times faster than
 * applying them, so a shard that is behind can still dispatch the jobs that none of them names. It also sees what was
 * committed behind a producer's open transaction, where a `read_committed` feed must stop.
 */
export class Lookahead {
  /** For each fetch, the sorted hashes of its committed records' keys, and where it ended. */
  private chunks: { hashes: Float64Array; nextOffset: number }[] = []
  /** By producer id: the hashes of transactions that have not ended. */
  private readonly openTransactions = new Map<number, number[]>()
  private nextOffset = 0
  private appliedOffset = 0

  constructor(
    private readonly environment: ServerEnvironment,
    private readonly source: TopicPartition,
    /** How many lookaheads of the server divide the budget. */
    private readonly sharerCount: () => number,
    private readonly isWanted: (key: Buffer) => boolean = () => true,
  ) {}

  /** Whether a committed record names the job. It may wrongly say yes: for a record that was just applied, or on a hash collision. */
  mentions(jobId: string, fromOffset = 0): boolean {
    if (!this.hasKeysFrom(fromOffset)) return false
    return hashesOfJob(jobId).some((hash) =>
      this.chunks.some(({ hashes, nextOffset }) => nextOffset > fromOffset && includes(hashes, hash)),
    )
  }

  /** As `mentions`, but open transactions count too: a commit can be acknowledged a moment before its marker is written. */
  mayMention(jobId: string, fromOffset: number): boolean {
    const openTransactions = [...this.openTransactions.values()].filter(({ length }) => length > 0)
    const isInOpenTransaction = openTransactions.some((hashes) =>
      hashesOfJob(jobId).some((hash) => hashes.includes(hash)),
    )
    return isInOpenTransaction || this.mentions(jobId, fromOffset)
  }

  hasKeysFrom(offset: number): boolean {
    return (this.chunks.at(-1)?.nextOffset ?? 0) > offset
  }

  /** Whether the keys at all of these offsets have been read. */
  covers(from: number, end: number): boolean {
    return this.appliedOffset <= from && end <= this.nextOffset
  }

  /** Takes how far the partition has been applied, and forgets what lies before that. */
  advance(appliedOffset: number): void {
    // A position goes back when its topic has been made anew, or a shard that is further behind has been taken over.
    if (appliedOffset < this.appliedOffset) [this.chunks, this.nextOffset] = [[], appliedOffset]
    this.appliedOffset = appliedOffset
    while (this.chunks[0] && this.chunks[0].nextOffset <= appliedOffset) this.chunks.shift()
  }

  /** Returns whether it got as far as `end`. It stops early if it has no room, or if Kafka sends nothing. */
  async readUpTo(end: number, signal: AbortSignal): Promise<boolean> {
    const { log, yieldIfBusy } = this.environment
    while (!signal.aborted) {
      if (this.appliedOffset >= this.nextOffset) {
        this.nextOffset = this.appliedOffset
        this.openTransactions.clear()
      }
      if (this.nextOffset >= end) return true
      const inMemory = [...this.chunks.map(({ hashes }) => hashes), ...this.openTransactions.values()]
      const keysMax = KEYS_MAX / this.sharerCount()
      let room = inMemory.reduce((rest, { length }) => rest - length, keysMax)
      if (room <= 0) return false

      const { batches, nextOffset } = await log.peek(this.source, this.nextOffset)
      if (nextOffset <= this.nextOffset) return false
      const hashesByBatch = new Map<PeekedBatch, number[]>()
      for (const batch of batches) {
        if (batch.kind === 'records') await yieldIfBusy()
        const hashes = this.hashesOf(batch)
        hashesByBatch.set(batch, hashes)
        room -= hashes.length
        // One fetch of compressed batches can hold far more than is allowed. It is read again when there is room.
        if (room < -keysMax) return false
      }
      // Nothing is changed until the whole fetch has been read, so that one that is cut short can be read again.
      const committed = this.settleTransactions(hashesByBatch)
      if (committed.length > 0) this.chunks.push({ hashes: Float64Array.from(committed).sort(), nextOffset })
      this.nextOffset = nextOffset
    }
    return false
  }

  private hashesOf(batch: PeekedBatch): number[] {
    const hashes: number[] = []
    for (const { key, headers } of batch.kind === 'records' ? batch.records() : []) {
      // A batch of a server's own events on the status topic has no inputs.
      if (this.source.topic === this.environment.names.status && headers[0]?.name === SERVER_HEADER) break
      if (key && this.isWanted(key)) hashes.push(hashOf(key))
    }
    return hashes
  }

  /** Returns the hashes that these batches commit, and keeps those of transactions that stay open. */
  private settleTransactions(hashesByBatch: Map<PeekedBatch, number[]>): number[] {
    const committed: number[] = []
    for (const [{ kind, producerId }, hashes] of hashesByBatch) {
      const all = producerId === null ? committed : (this.openTransactions.get(producerId) ?? [])
      for (const hash of hashes) all.push(hash)
      if (producerId === null) continue
      if (kind === 'records') this.openTransactions.set(producerId, all)
      else this.openTransactions.delete(producerId)
      if (kind === 'commit') for (const hash of all) committed.push(hash)
    }
    return committed
  }
}

/** The hashes of the record keys that a job's inputs can have. */
function hashesOfJob(jobId: string): number[] {
  const key = keyOfJobId(jobId)
  return (key === null ? [jobId] : [jobId, recordKeyOf(key)]).map((recordKey) => hashOf(Buffer.from(recordKey)))
}

/** Two 32-bit hashes in the style of FNV-1a, joined into the 53 bits that a number holds exactly. */
function hashOf(key: Buffer): number {
  let [high, low] = [0x811c9dc5, 0x9e3779b9]
  for (const byte of key) {
    high = Math.imul(high ^ byte, 0x01000193)
    low = Math.imul(low ^ byte, 0x5bd1e995) ^ (low >>> 15)
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0)
}

function includes(sorted: Float64Array, wanted: number): boolean {
  let [from, until] = [0, sorted.length]
  while (from < until) {
    const middle = (from + until) >>> 1
    if (sorted[middle]! < wanted) from = middle + 1
    else until = middle
  }
  return sorted[from] === wanted
}
