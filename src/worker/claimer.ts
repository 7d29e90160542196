import { randomUUID } from 'node:crypto'
import type { Cluster } from '../kafka/cluster'
import { hasCode } from '../kafka/errors'
import { TopicConsumer } from '../kafka/topic-consumer'
import { intervalMsOf, NO_CONTROLS, type TypeControls } from '../model/controls'
import type { AvroSource } from '../protocol/encoding'
import type { LogRecord } from '../protocol/log-records'
import type { Names } from '../protocol/names'
import { decodeExecution } from '../protocol/records'
import { CountingLog } from '../runtime/logger'
import type { Aborts } from './aborts'
import type { Attempts } from './attempts'
import { type Demand, Limiter } from './limiter'
import type { Ticket } from './messages'

const CLAIM_COUNT_MAX = 1000
const CLAIM_BYTES_MAX = 2 * 1024 * 1024
/** One claim's starts can be on their way while the last one's offsets are. */
const CLAIMS_UNDER_WAY_MAX = 2

let lastId = 0

export interface ClaimerOptions {
  cluster: Cluster
  names: Names
  type: string
  concurrency: number
  attempts: Attempts
  aborts: Aborts
  avro: AvroSource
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
  private claimsUnderWay = 0
  /** Claims finish in order, since an offset vouches for all before it. */
  private latestClaim: Promise<void> = Promise.resolve()
  private turn = 0
  private isWoken = false
  private isStopped = false
  private controls = NO_CONTROLS
  private limiter: Limiter | null = null
  private readonly demand: Demand = {
    worker: randomUUID(),
    runningCount: () => this.options.concurrency - this.freeSlots,
    readyCount: () =>
      this.mayClaim
        ? Math.min(
            this.freeSlots,
            CLAIM_COUNT_MAX,
            this.consumer.feeds.reduce((sum, feed) => sum + feed.recordCount, 0),
          )
        : 0,
    start: (count) => this.mayClaim && this.claim(count),
  }

  constructor(private readonly options: ClaimerOptions) {
    const { cluster, names, type, concurrency, avro } = options
    const { logger } = cluster
    this.freeSlots = concurrency
    this.garbage = new CountingLog(logger, `skipped a record on ${names.run(type)} that is not an execution`)
    this.consumer = new TopicConsumer(cluster, {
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

  heed(controls: TypeControls): void {
    const { cluster, names, type } = this.options
    const { rate, concurrency, limitsVersion: version } = controls
    if (version !== this.controls.limitsVersion) {
      const limits = {
        concurrency: concurrency ?? Infinity,
        intervalMs: rate === null ? 0 : intervalMsOf(rate),
        version,
      }
      void this.limiter?.close()
      this.limiter =
        (rate ?? concurrency) === null ? null : new Limiter(cluster, names.permits, type, limits, this.demand)
    }
    this.controls = controls
    this.wake()
  }

  private get mayClaim(): boolean {
    return !this.isStopped && !this.controls.isPaused
  }

  private readonly wake = (): void => {
    this.limiter?.wake()
    if (this.isWoken) return
    this.isWoken = true
    queueMicrotask(() => {
      this.isWoken = false
      while (
        this.mayClaim &&
        !this.limiter &&
        this.freeSlots > 0 &&
        this.claimsUnderWay < CLAIMS_UNDER_WAY_MAX &&
        this.consumer.feeds.some((feed) => feed.hasRecords)
      ) {
        this.claim(CLAIM_COUNT_MAX)
      }
    })
  }

  private readonly release = (): void => {
    this.freeSlots++
    this.wake()
  }

  private claim(countMax: number): void {
    const { tickets, positions } = this.take(Math.min(this.freeSlots, countMax))
    if (positions.length === 0) return
    this.freeSlots -= tickets.length
    this.claimsUnderWay++
    const { attempts, reported } = this.options.attempts.claim(tickets, this.release)
    this.latestClaim = Promise.all([reported, this.latestClaim]).then(async ([isReported]) => {
      if (isReported && (await this.commit(positions))) this.options.attempts.start(attempts)
      else for (const attempt of attempts) this.options.attempts.drop(attempt)
      this.claimsUnderWay--
      this.wake()
    })
  }

  /** Starts from another partition each time, and stays with it: one partition's jobs report to one partition. */
  private take(countMax: number): { tickets: Ticket[]; positions: { partition: number; offset: number }[] } {
    const { feeds } = this.consumer
    const tickets: Ticket[] = []
    const positions = []
    for (let tried = 0; tried < feeds.length && tickets.length < countMax; tried++) {
      const feed = feeds[this.turn++ % feeds.length]!
      if (!feed.hasRecords) continue
      for (const record of feed.take(countMax - tickets.length, CLAIM_BYTES_MAX)) {
        const ticket = this.read(record, feed.partition)
        if (ticket) tickets.push(ticket)
      }
      positions.push({ partition: feed.partition, offset: feed.position })
    }
    return { tickets, positions }
  }

  private read({ value, headers, offset }: LogRecord, partition: number): Ticket | null {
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
  private async commit(positions: { partition: number; offset: number }[]): Promise<boolean> {
    try {
      await this.consumer.commit(positions)
      return true
    } catch (error) {
      return !hasCode(error, 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'REBALANCE_IN_PROGRESS', 'CLOSED')
    }
  }
}
