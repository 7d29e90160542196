import { systemClock } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'
import type { Cluster } from '../connection/cluster'
import { KafkaError } from '../errors'
import type { Feed, ReaderOptions } from '../log'
import { type LogRecord, partitionName, type TopicPartition } from '../log-records'
import { Fetcher } from './fetcher'

export interface FollowerOptions extends Partial<Pick<ReaderOptions, 'prepare' | 'onGap' | 'onCaughtUp'>> {
  /** How long a broker may hold a fetch that finds no records. */
  pollWaitMs?: number
  onRecord(record: LogRecord, partition: number): void
  /** Called after each fetch's records. */
  onProgress?(): void
}

interface Waiter {
  wakeSignal: WakeSignal
  refusal?: Error
}

/** Calls `onRecord` for each committed record of some partitions. A caller can wait until an offset is reached. */
export class Follower {
  private readonly fetcher: Fetcher
  private readonly feeds = new Map<string, Feed>()
  private readonly waiters = new Set<Waiter>()
  private readonly outage: OutageLog

  constructor(
    cluster: Cluster,
    private readonly options: FollowerOptions,
  ) {
    this.outage = new OutageLog(cluster.logger, 'reading from Kafka')
    this.fetcher = new Fetcher(
      cluster,
      {
        prepare: options.prepare,
        onCaughtUp: options.onCaughtUp,
        onProgress: () => this.takeRecords(),
        onGap: (gap) => options.onGap?.(gap),
        onRefused: (error) => this.reportRefusal(error as Error),
      },
      options.pollWaitMs,
    )
  }

  follow(source: TopicPartition, offset: number): void {
    this.feeds.set(partitionName(source), this.fetcher.follow(source, offset))
  }

  /** Resolves once `onRecord` has had every record before `end`. Throws if Kafka refuses the read, or on a timeout. */
  async readUpTo(source: TopicPartition, end: number, timeoutMs: number): Promise<void> {
    const feed = this.feeds.get(partitionName(source))!
    const deadlineMs = systemClock.uptimeMs() + timeoutMs
    const waiter: Waiter = { wakeSignal: new WakeSignal() }
    this.waiters.add(waiter)
    try {
      while (feed.readOffset < end) {
        const remainingMs = deadlineMs - systemClock.uptimeMs()
        if (waiter.refusal) throw waiter.refusal
        if (remainingMs <= 0) throw new KafkaError('REQUEST_TIMED_OUT', `the topic ${source.topic} could not be read`)
        await waiter.wakeSignal.wait(remainingMs)
      }
    } finally {
      this.waiters.delete(waiter)
    }
  }

  close(): void {
    this.fetcher.close()
  }

  private takeRecords(): void {
    for (const feed of this.feeds.values()) {
      // One at a time, since a fetch of compressed batches can inflate to far more than should be in memory at once.
      for (let record; (record = feed.take(1)[0]);) this.options.onRecord(record, feed.partition)
    }
    this.outage.clear()
    this.options.onProgress?.()
    for (const { wakeSignal } of this.waiters) wakeSignal.notify()
  }

  /** A caller that is waiting gets the error. Otherwise it is logged, and the fetcher keeps trying. */
  private reportRefusal(error: Error): void {
    if (this.waiters.size === 0) this.outage.report(error)
    for (const waiter of this.waiters) {
      waiter.refusal = error
      waiter.wakeSignal.notify()
    }
  }
}
