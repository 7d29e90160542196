import { randomUUID } from 'node:crypto'
import type { Cluster } from '../kafka/connection/cluster'
import type { ConsumerConnections } from '../kafka/consumer/consumer-pool'
import { TopicConsumer } from '../kafka/consumer/topic-consumer'
import { DEFAULT_TYPE_CONFIG, type Pause, type TypeConfig } from '../model/live-config'
import { hasLimits, isPaced } from '../model/type-settings'
import { HOLDS_DECLARATION, LIMITS_DECLARATION } from '../namespace/worker-declarations'
import { systemClock } from '../support/clock'
import { ExecutionSource, type ExecutionSourceOptions } from './execution-source'
import { FetchGathering } from './fetch-gathering'
import { type Demand, Limiter } from './limiter'
import { OffsetCommitter } from './offset-committer'
import { decodeNote, firstNote } from './offset-note'
import { type Claim, PartitionReader } from './partition-reader'
import { limitsOf } from './permit-allocator'
import type { PermitLog } from './permit-log'
import type { Reporter } from './reporter'

const CLAIM_COUNT_MAX = 1000
const CLAIM_BYTES_MAX = 2 * 1024 * 1024
/** A worker that has been full for less will soon go on, and a rebalance would cost more than it gains. */
const FULL_FOR_MS = 2000
/** Waking both threads for each held execution would cost more than all the rest, so close ones start together. */
const DUE_SPACING_MS = 2

/** Where a claimer's executions go: to a worker's handlers, or to the claims that wait on a server. */
export interface Taker {
  /** How many executions it can take now. Wake the claimer when that grows. */
  readonly room: number
  /** What counts against the type's `concurrency`. */
  readonly runningCount: number
  /** Must tell `committer.group` of the first report that each execution gets. */
  take(claim: Claim, committer: OffsetCommitter, config: TypeConfig): void
}

export interface ClaimerOptions extends ExecutionSourceOptions {
  cluster: Cluster
  taker: Taker
  connections: ConsumerConnections
  permits: PermitLog
  reporter: Reporter
  /** What it declares to its group, besides that it holds early executions and keeps limits. */
  declarations?: string[]
}

/**
 * Takes one type's executions as they come due, as many as its taker has room for.
 *
 * A handler starts at once, and its start and its offset follow. If the worker dies before they do, the partition's next
 * owner reads the execution again, and asks its shard. That owner publishes the start and commits the offset before it
 * runs the handler, so that the shard counts the loss if the job kills this worker too. A worker whose commits have
 * stalled does the same.
 */
export class Claimer {
  private readonly consumer: TopicConsumer
  private readonly committer: OffsetCommitter
  private readonly gathering = new FetchGathering(systemClock)
  private readers: PartitionReader[] = []
  /** The partitions that are being given up. */
  private released: PartitionReader[] = []
  private hadRoomAtMs = 0
  private isLookingForPeer = false
  private dueTimer: { at: number; timeout: NodeJS.Timeout } | null = null
  private dueTimerFiredAt = 0
  private turn = 0
  private isWoken = false
  private isStopped = false
  private config = DEFAULT_TYPE_CONFIG
  private limiter: Limiter | null = null
  private readonly demand: Demand = {
    worker: randomUUID(),
    runningCount: () => this.options.taker.runningCount,
    readyCount: () => (this.mayClaim ? Math.min(this.options.taker.room, CLAIM_COUNT_MAX, this.countReady()) : 0),
    start: (count) => this.mayClaim && this.claim(count),
  }

  constructor(private readonly options: ClaimerOptions) {
    const { cluster, names, type, avro, reporter, declarations = [] } = options
    const source = new ExecutionSource(options, (shard, report) => {
      reporter.add(shard, report)
      this.committer.group.shards.add(shard)
    })
    this.committer = new OffsetCommitter(reporter, {
      takeProgress: () => [
        ...this.readers.flatMap((reader) => reader.takeProgress() ?? []),
        ...this.released.splice(0).map((reader) => reader.release()),
      ],
      commit: (offsets) => this.consumer.commit(offsets),
    })
    this.consumer = new TopicConsumer(cluster, options.connections, {
      topic: names.run(type),
      groupId: names.workerGroup(type),
      userData: [HOLDS_DECLARATION, LIMITS_DECLARATION, ...declarations].join('-'),
      onProgress: this.wake,
      onGap: (gap) =>
        cluster.logger.warn(
          gap,
          'skipped executions that are gone from their topic; their shard will dispatch them again',
        ),
      prepare: (value) => avro.prepare(value),
      // A paced type's next executions are sent only once these have been reported, so any wait would lower its rate.
      gatherMs: () => (isPaced(this.config) ? 0 : this.gathering.gatherMs),
      metadataWhenAssigned: firstNote,
      onAssigned: (partitions) => {
        this.readers = this.isStopped ? [] : partitions.map((partition) => new PartitionReader(partition, source))
      },
      onRevoke: () => this.releasePartitions(),
      onLost: () => {
        for (const reader of [...this.readers.splice(0), ...this.released.splice(0)]) reader.release()
      },
    })
  }

  /** Claims no more, and lets the group give its partitions to others. */
  async stop(): Promise<void> {
    this.isStopped = true
    await this.releasePartitions()
    await this.consumer.close()
  }

  /** Gives up its share of any limit. Call it once its attempts have ended. */
  async close(): Promise<void> {
    await this.limiter?.close()
  }

  /** Call it now and then, for what nothing announces: that the worker is back in touch, or has been full for long. */
  checkProgress(): void {
    if (this.mayClaim && this.hasWork()) this.wake()
    else void this.releasePartitionsIfFull()
  }

  /** A full worker's partitions would wait for it, however long its jobs take. It gives them to a peer that is idle. */
  private async releasePartitionsIfFull(): Promise<void> {
    const { consumer } = this
    const isStuck = (): boolean =>
      !this.hasRoom && systemClock.uptimeMs() - this.hadRoomAtMs >= FULL_FOR_MS && this.hasWork()
    if (this.isLookingForPeer || this.isStopped || !isStuck()) return
    this.isLookingForPeer = true
    const hasIdlePeer = await consumer
      .hasIdlePeer(({ offset, metadata }) => readOffsetIfIdle(offset, metadata))
      .catch(() => false)
    this.isLookingForPeer = false
    if (hasIdlePeer && isStuck()) consumer.setSubscribed(false)
  }

  applySettings(config: TypeConfig, namespacePause: Pause): void {
    const { cluster, permits, type } = this.options
    if (config.limitsVersion !== this.config.limitsVersion) {
      void this.limiter?.close()
      this.limiter = hasLimits(config)
        ? new Limiter(permits, cluster.logger, type, limitsOf(config), this.demand)
        : null
    }
    this.config = { ...config, isPaused: config.isPaused || namespacePause.isPaused }
    this.wake()
  }

  readonly wake = (): void => {
    this.limiter?.wake()
    if (this.isWoken) return
    this.isWoken = true
    queueMicrotask(() => {
      this.isWoken = false
      if (this.hasRoom) this.claimWhatIsDue()
    })
  }

  private claimWhatIsDue(): void {
    this.hadRoomAtMs = systemClock.uptimeMs()
    this.consumer.setSubscribed(true)
    const now = Date.now()
    while (this.mayClaim && !this.limiter && this.hasWork(now)) this.claim(CLAIM_COUNT_MAX, now)
    this.wakeWhenHeldIsDue(now)
  }

  private get hasRoom(): boolean {
    return this.options.taker.room > 0
  }

  /** A worker that is out of touch with its group may have lost its partitions, and others may have run their jobs. */
  private get mayClaim(): boolean {
    return !this.isStopped && !this.config.isPaused && this.hasRoom && this.consumer.isInTouch
  }

  private hasWork(now = Date.now()): boolean {
    return this.readers.some((reader) => reader.hasWork(now))
  }

  private countReady(): number {
    const now = Date.now()
    const count = this.readers.reduce((sum, reader) => sum + reader.countReady(now), 0)
    this.committer.commitSoon()
    this.wakeWhenHeldIsDue(now)
    return count
  }

  /** An execution that was due by `now` waits for a slot or a permit, and those wake the claimer by themselves. */
  private wakeWhenHeldIsDue(now: number): void {
    let at = Infinity
    for (const { nextDueAt } of this.readers) if (nextDueAt > now) at = Math.min(at, nextDueAt)
    at = Math.max(at, Math.min(this.dueTimerFiredAt, now) + DUE_SPACING_MS)
    if (at >= (this.dueTimer?.at ?? Infinity)) return
    clearTimeout(this.dueTimer?.timeout)
    const onDue = (): void => {
      this.dueTimer = null
      this.dueTimerFiredAt = Math.min(at, Date.now())
      this.wake()
    }
    this.dueTimer = { at, timeout: setTimeout(onDue, Math.max(at - Date.now(), 0)) }
  }

  private async releasePartitions(): Promise<void> {
    this.released.push(...this.readers.splice(0))
    await this.committer.commitNow()
  }

  private claim(countMax: number, now = Date.now()): void {
    const { committer, readers } = this
    const claim: Claim = {
      executions: [],
      payloadBytes: 0,
      countMax: Math.min(this.options.taker.room, countMax),
      // A limiter has paid for its count already, so only an unlimited claim is cut short by its size.
      bytesMax: this.limiter ? Infinity : CLAIM_BYTES_MAX,
      needsCommitFirst: committer.isStalled,
    }
    // The servers have chosen the order of a paced type's executions, so the oldest goes first.
    if (isPaced(this.config)) this.turn = indexOfOldest(readers)
    // Each claim starts at another partition and stays there, since one partition's jobs report to one partition.
    const isFull = (): boolean => claim.executions.length >= claim.countMax || claim.payloadBytes >= claim.bytesMax
    for (let tried = 0; tried < readers.length && !isFull(); tried++) {
      const reader = readers[this.turn++ % readers.length]!
      if (reader.hasWork(now)) reader.fill(claim, now)
    }
    if (claim.executions.length > 0) {
      this.gathering.noteClaimed(claim.executions.length)
      this.options.taker.take(claim, committer, this.config)
    }
    if (readers.some((reader) => reader.isFarAhead)) void committer.commitNow()
    else committer.commitSoon()
  }
}

function indexOfOldest(readers: readonly PartitionReader[]): number {
  const times = readers.map(({ frontPublishedAt }) => frontPublishedAt)
  return times.indexOf(Math.min(...times))
}

/** A peer that only holds executions which are not due yet is as idle as one that has none. */
function readOffsetIfIdle(offset: number, metadata: string | null): number {
  const { skip } = decodeNote(metadata)
  return skip && skip.firstHeld.notBefore > Date.now() ? skip.readUpTo : offset
}
