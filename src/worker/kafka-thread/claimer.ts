import { randomUUID } from 'node:crypto'
import type { Cluster } from '../../kafka/connection/cluster'
import type { ConsumerConnections } from '../../kafka/consumer/consumer-pool'
import { TopicConsumer } from '../../kafka/consumer/topic-consumer'
import { hasCode } from '../../kafka/errors'
import type { LogRecord } from '../../kafka/log-records'
import { intervalMsOf, DEFAULT_TYPE_CONFIG, type TypeConfig } from '../../model/live-config'
import type { AvroSource } from '../../protocol/encoding/encoding'
import type { Names } from '../../protocol/names'
import { decodeExecution } from '../../protocol/records'
import type { ByteBudget } from '../../support/byte-budget'
import { systemClock } from '../../support/clock'
import { CountingLog } from '../../support/logger'
import type { ClaimedExecution } from '../messages'
import type { Aborts } from './aborts'
import type { Attempts } from './attempts'
import type { HandlerThread } from './handler-thread'
import { type Demand, Limiter } from './limiter'
import type { PermitLog } from './permit-log'

const CLAIM_COUNT_MAX = 1000
const CLAIM_BYTES_MAX = 2 * 1024 * 1024
/** One claim's starts can be on their way while the last one's offsets are. */
const CLAIMS_UNDER_WAY_MAX = 2
/** A type may have this much in payloads even if other types have used up the worker's budget. */
const OWN_PAYLOAD_BYTES = 256 * 1024
/** A worker that has been full for less will soon go on, and a rebalance would cost more than it gains. */
const FULL_FOR_MS = 2000

type Offsets = { partition: number; offset: number }[]

let lastId = 0

export interface ClaimerOptions {
  cluster: Cluster
  names: Names
  type: string
  concurrency: number
  attempts: Attempts
  aborts: Aborts
  avro: AvroSource
  connections: ConsumerConnections
  handlerThread: HandlerThread
  permits: PermitLog
  payloads: ByteBudget
}

/**
 * Takes one type's executions, as many as there are free slots. It publishes their starts, commits their offsets,
 * and only then runs them. From there the shard's lease covers a crash, so a slow job never pins a partition, and a
 * job that kills its worker is counted.
 */
export class Claimer {
  private readonly consumer: TopicConsumer
  private readonly garbage: CountingLog
  private freeSlots: number
  private payloadBytes = 0
  private hadRoomAtMs = 0
  private isLookingForPeer = false
  private awaitsMemory = false
  private claimsUnderWay = 0
  /** Claims finish in order, since an offset vouches for all before it. */
  private latestClaim: Promise<void> = Promise.resolve()
  private turn = 0
  private isWoken = false
  private isStopped = false
  private config = DEFAULT_TYPE_CONFIG
  private limiter: Limiter | null = null
  private readonly demand: Demand = {
    worker: randomUUID(),
    runningCount: () => this.options.concurrency - this.freeSlots,
    readyCount: () => {
      if (!this.mayClaim) return 0
      this.skipUnwanted()
      const recordCount = this.consumer.feeds.reduce((sum, feed) => sum + feed.recordCount, 0)
      return Math.min(this.freeSlots, CLAIM_COUNT_MAX, recordCount)
    },
    start: (count) => this.mayClaim && this.claim(count),
  }

  constructor(private readonly options: ClaimerOptions) {
    const { cluster, names, type, concurrency, avro } = options
    const { logger } = cluster
    this.freeSlots = concurrency
    this.garbage = new CountingLog(logger, `skipped a record on ${names.run(type)} that is not an execution`)
    this.consumer = new TopicConsumer(cluster, options.connections, {
      topic: names.run(type),
      groupId: names.workerGroup(type),
      onProgress: this.wake,
      onGap: (gap) =>
        logger.warn(gap, 'passed over executions that are gone from their topic; their shard will dispatch them again'),
      prepare: (value) => avro.prepare(value),
      onRevoke: () => this.latestClaim,
    })
  }

  /** Claims no more, and lets the group give its partitions to others. */
  async stop(): Promise<void> {
    this.isStopped = true
    await this.latestClaim
    await this.consumer.close()
  }

  /** Gives up its share of any limit. Call it once its attempts have ended. */
  async close(): Promise<void> {
    await this.limiter?.close()
  }

  /** A full worker's partitions would wait for it, however long its jobs take. It gives them to a peer that is idle. */
  async releasePartitionsIfFull(): Promise<void> {
    const { consumer } = this
    const isStuck = (): boolean =>
      !this.hasRoom &&
      systemClock.uptimeMs() - this.hadRoomAtMs >= FULL_FOR_MS &&
      consumer.feeds.some((feed) => feed.hasRecords)
    if (this.isLookingForPeer || this.isStopped || !isStuck()) return
    this.isLookingForPeer = true
    const hasIdlePeer = await consumer.hasIdlePeer().catch(() => false)
    this.isLookingForPeer = false
    if (hasIdlePeer && isStuck()) consumer.setSubscribed(false)
  }

  applySettings(config: TypeConfig): void {
    const { cluster, permits, type } = this.options
    const { rate, concurrency, limitsVersion: version } = config
    if (version !== this.config.limitsVersion) {
      const limits = {
        concurrency: concurrency ?? Infinity,
        intervalMs: rate === null ? 0 : intervalMsOf(rate),
        version,
      }
      void this.limiter?.close()
      this.limiter =
        (rate ?? concurrency) === null ? null : new Limiter(permits, cluster.logger, type, limits, this.demand)
    }
    this.config = config
    this.wake()
  }

  readonly wake = (): void => {
    this.limiter?.wake()
    if (this.isWoken) return
    this.isWoken = true
    queueMicrotask(() => {
      this.isWoken = false
      if (!this.hasRoom) return void this.wakeWhenMemoryIsFree()
      this.hadRoomAtMs = systemClock.uptimeMs()
      this.consumer.setSubscribed(true)
      while (
        this.mayClaim &&
        !this.limiter &&
        this.claimsUnderWay < CLAIMS_UNDER_WAY_MAX &&
        this.consumer.feeds.some((feed) => feed.hasRecords)
      ) {
        this.claim(CLAIM_COUNT_MAX)
      }
    })
  }

  private get hasMemory(): boolean {
    return this.options.payloads.freeBytes > 0 || this.payloadBytes < OWN_PAYLOAD_BYTES
  }

  private get hasRoom(): boolean {
    return this.freeSlots > 0 && this.hasMemory && !this.options.handlerThread.isBlocked
  }

  private get mayClaim(): boolean {
    return !this.isStopped && !this.config.isPaused && this.hasRoom
  }

  private async wakeWhenMemoryIsFree(): Promise<void> {
    if (this.hasMemory || this.awaitsMemory) return
    this.awaitsMemory = true
    await this.options.payloads.nextRelease()
    this.awaitsMemory = false
    this.wake()
  }

  private readonly release = (payloadBytes: number): void => {
    this.freeSlots++
    this.payloadBytes -= payloadBytes
    this.options.payloads.giveBack(payloadBytes)
    this.wake()
  }

  private claim(countMax: number): void {
    const { tickets, offsets, payloadBytes } = this.take(Math.min(this.freeSlots, countMax))
    this.freeSlots -= tickets.length
    this.payloadBytes += payloadBytes
    this.options.payloads.take(payloadBytes)
    this.publish(tickets, offsets)
  }

  private publish(tickets: ClaimedExecution[], offsets: Offsets): void {
    if (offsets.length === 0) return
    this.claimsUnderWay++
    const { attempts, reported } = this.options.attempts.claim(tickets, this.release)
    this.latestClaim = Promise.all([reported, this.latestClaim]).then(async ([isReported]) => {
      if (isReported && (await this.commit(offsets))) this.options.attempts.start(attempts)
      else for (const attempt of attempts) this.options.attempts.drop(attempt)
      this.claimsUnderWay--
      this.wake()
    })
  }

  /** Starts from another partition each time, and stays with it: one partition's jobs report to one partition. */
  private take(countMax: number): { tickets: ClaimedExecution[]; offsets: Offsets; payloadBytes: number } {
    const { feeds } = this.consumer
    const tickets: ClaimedExecution[] = []
    const offsets: Offsets = []
    let payloadBytes = 0
    // A limiter has paid for its count already, so only an unlimited claim is cut short by its size.
    const bytesMax = this.limiter ? Infinity : CLAIM_BYTES_MAX
    const wantsMore = (): boolean => tickets.length < countMax && payloadBytes < bytesMax
    for (let tried = 0; tried < feeds.length && wantsMore(); tried++) {
      const feed = feeds[this.turn++ % feeds.length]!
      if (!feed.hasRecords) continue
      while (feed.hasRecords && wantsMore()) {
        for (const record of feed.take(countMax - tickets.length, bytesMax - payloadBytes)) {
          const ticket = this.read(record, feed.partition)
          if (ticket) tickets.push(ticket)
          payloadBytes += ticket?.execution.payload.length ?? 0
        }
      }
      offsets.push({ partition: feed.partition, offset: feed.readOffset })
    }
    return { tickets, offsets, payloadBytes }
  }

  /** Drops cancelled executions from the front of each feed, so that no permit is asked for on their behalf. */
  private skipUnwanted(): void {
    const offsets: Offsets = []
    for (const feed of this.consumer.feeds) {
      let hasSkipped = false
      for (let record; (record = feed.first()) && !this.read(record, feed.partition); hasSkipped = true) feed.take(1)
      if (hasSkipped) offsets.push({ partition: feed.partition, offset: feed.readOffset })
    }
    this.publish([], offsets)
  }

  private read({ value, headers, offset }: LogRecord, partition: number): ClaimedExecution | null {
    const { type, aborts, attempts, avro } = this.options
    const execution = decodeExecution(value, avro)
    if (execution?.type !== type) {
      this.garbage.add({ partition, offset })
      return null
    }
    if (aborts.has(execution.token) || attempts.has(execution.token)) return null
    const named =
      headers.length === 0
        ? null
        : Object.fromEntries(headers.map(({ name, value }) => [name, value?.toString() ?? '']))
    return { id: ++lastId, execution, headers: named }
  }

  /** Returns whether the claim is ours to run. In doubt it is: running twice is allowed, and waiting is worse. */
  private async commit(offsets: Offsets): Promise<boolean> {
    try {
      await this.consumer.commit(offsets)
      return true
    } catch (error) {
      return !hasCode(error, 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'REBALANCE_IN_PROGRESS', 'CLOSED')
    }
  }
}
