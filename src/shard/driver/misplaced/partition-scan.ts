import type { FetchedSpan, TopicPartition } from '../../../kafka/log-records'
import { Lookahead } from '../lookahead'
import type { ServerEnvironment } from '../server-environment'
import { isMisplaced, possibleHomesOf } from './homes'
import type { MisplacedQueue } from './queue'

/** A broker that has just lost leadership can report a log that is too short, so it must stay short for this long. */
const TOO_SHORT_MS = 3000

/** Offsets of a partition that have no misplaced command, from the first up to but not including the second. */
export type CleanSpan = [from: number, to: number]

/** Sorts the misplaced commands of one partition into the queues of this server's shards. */
export class PartitionScan {
  /** By shard. */
  readonly queues = new Map<number, MisplacedQueue>()
  /** Has the keys of the commands that are not queued: for lack of room, or because an open transaction precedes them. */
  lookahead: Lookahead
  /** The latest span that this server has read and found to have no misplaced command. */
  clean: CleanSpan = [0, 0]
  /** The partition is known to have had records up to here. */
  knownEnd = 0
  /** Where the last fetch of the partition's own shard ended, if that shard is on this server. */
  ownerFetchedTo = 0
  private tooShortSinceMs: number | null = null

  constructor(
    private readonly environment: ServerEnvironment,
    readonly source: TopicPartition,
  ) {
    this.lookahead = this.newLookahead()
  }

  /** Whether the fetches of the partition's own shard will bring every queue all that it lacks. */
  get isFedByOwner(): boolean {
    return [...this.queues.values()].every(
      ({ readTo, hasOverflowed }) => readTo >= this.ownerFetchedTo && !hasOverflowed,
    )
  }

  /** The topic has been made anew. The queues are left alone, since their shards begin new terms. */
  forgetOffsets(): void {
    Object.assign(this, { knownEnd: 0, clean: [0, 0], tooShortSinceMs: null, lookahead: this.newLookahead() })
  }

  lacksAnyBefore(end: number): boolean {
    return [...this.queues.values()].some(({ readTo }) => readTo < end)
  }

  /** Gives a fetch's misplaced commands to the queues that have come as far as its start. Returns their shards. */
  absorb({ from, to, records }: FetchedSpan): Set<number> {
    const shards = new Set<number>()
    this.knownEnd = Math.max(this.knownEnd, to)
    const receiving = new Map([...this.queues].filter(([, { readTo }]) => from <= readTo && readTo < to))
    if (receiving.size === 0 && to <= this.clean[1]) return shards

    const { partition } = this.source
    let cleanFrom = from
    let lastTime: number | undefined
    for (const record of records()) {
      lastTime = record.timestamp
      for (const shard of possibleHomesOf(record.key, partition, this.environment.shardCount)) {
        if (shard === partition) continue
        shards.add(shard)
        cleanFrom = record.offset + 1
        const queue = receiving.get(shard)
        if (!queue || record.offset < queue.readTo) continue
        if (!queue.isFull) {
          queue.add(record)
          continue
        }
        queue.advance(record.offset, record.timestamp, true)
        receiving.delete(shard)
      }
    }
    for (const queue of receiving.values()) queue.advance(to, lastTime)
    for (const shard of shards) this.queues.get(shard)?.onRecords()
    const extendsCleanSpan = cleanFrom <= from && from <= this.clean[1]
    if (to > this.clean[1]) this.clean = [extendsCleanSpan ? Math.min(this.clean[0], from) : cleanFrom, to]
    return shards
  }

  skip([from, to]: CleanSpan): void {
    for (const queue of this.queues.values()) if (from <= queue.readTo && queue.readTo < to) queue.advance(to)
  }

  /** Returns whether the partition still has what has been read of it. One that stays too short has been made anew. */
  noteEnd(end: number, knownEndWhenAsked: number): boolean {
    const { clock, logger } = this.environment
    this.knownEnd = Math.max(this.knownEnd, end)
    this.tooShortSinceMs = end < knownEndWhenAsked ? (this.tooShortSinceMs ?? clock.uptimeMs()) : null
    if (this.tooShortSinceMs === null) return true
    if (clock.uptimeMs() - this.tooShortSinceMs >= TOO_SHORT_MS) {
      logger.warn(this.source, 'a partition of commands has been made anew, and is now read from its start')
      for (const queue of this.queues.values()) if (queue.readTo > end) queue.restart()
      Object.assign(this, { knownEnd: end, clean: [0, 0], tooShortSinceMs: null })
    }
    return false
  }

  /** Fills the queues up to `end`, and reads the keys of whatever they cannot take. */
  async readUpTo(end: number, signal: AbortSignal): Promise<void> {
    const { log, logger, yieldIfBusy } = this.environment
    // A queue is filled only once. Its shard keeps making room, so this would otherwise last as long as the backlog.
    let filling = [...this.queues.values()].filter(({ readTo, needsRefill }) => readTo < end && needsRefill)
    while (filling.length > 0 && !signal.aborted) {
      const from = Math.min(...filling.map(({ readTo }) => readTo))
      const span = await log.fetch(this.source, from)
      if (span.to <= from) break
      if (span.hasExpired) {
        logger.error(
          { ...this.source, from, to: span.to },
          'COMMANDS may have been lost: they aged out before they were read',
        )
      }
      await yieldIfBusy()
      this.absorb(span)
      this.skip(this.clean)
      filling = filling.filter(({ readTo }) => readTo >= span.to && readTo < end)
    }
    this.forgetQueuedKeys(end)
    if (this.lacksAnyBefore(end)) await this.lookahead.readUpTo(end, signal)
  }

  /** Drops the keys before `end` that every queue has passed. */
  forgetQueuedKeys(end: number): void {
    this.lookahead.advance(Math.min(end, ...Array.from(this.queues.values(), ({ readTo }) => readTo)))
  }

  private newLookahead(): Lookahead {
    const { environment, source } = this
    const { shardCount } = environment
    return new Lookahead(
      environment,
      source,
      () => shardCount,
      (key) => isMisplaced(key, source.partition, shardCount),
    )
  }
}
