import type { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import { Fetcher } from '../../kafka/consumer/fetcher'
import type { Feed } from '../../kafka/log'
import type { AvroSource } from '../../protocol/encoding/encoding'
import { decodeAbort } from '../../protocol/records'
import { systemClock } from '../../support/clock'
import { CountingLog } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'

/** An execution whose abort has been forgotten is started, and its shard answers that with another abort. */
const REMEMBERED_MAX = 100_000
const CATCH_UP_MAX_MS = 3000

/** Follows the control topic, and remembers the latest executions that are no longer wanted. */
export class Aborts {
  private recent = new Set<string>()
  private older = new Set<string>()
  private readonly fetcher: Fetcher
  private readonly garbage: CountingLog
  private readonly wakeSignal = new WakeSignal()
  private feeds: Feed[] = []

  constructor(
    cluster: Cluster,
    private readonly avro: AvroSource,
    private readonly onAbort: (token: string) => void,
  ) {
    this.fetcher = new Fetcher(cluster, {
      onProgress: () => this.read(),
      onGap: () => undefined,
      prepare: (value) => avro.prepare(value),
    })
    this.garbage = new CountingLog(cluster.logger, 'skipped a record on the control topic that is not an abort')
  }

  /** Resolves once the recent aborts are known, or after a bounded wait for them. */
  async follow(admin: Admin, topic: string, shardCount: number): Promise<void> {
    const partitions = Array.from({ length: shardCount }, (_, partition) => ({ topic, partition }))
    const ends = await Promise.all(partitions.map((partition) => admin.offset(partition, 'end')))
    this.feeds = partitions.map((partition, index) =>
      this.fetcher.follow(partition, Math.max(0, ends[index]! - Math.ceil(REMEMBERED_MAX / shardCount))),
    )
    const deadlineMs = systemClock.uptimeMs() + CATCH_UP_MAX_MS
    while (
      this.feeds.some(({ readOffset }, index) => readOffset < ends[index]!) &&
      systemClock.uptimeMs() < deadlineMs
    ) {
      await this.wakeSignal.wait(deadlineMs - systemClock.uptimeMs())
    }
  }

  has(token: string): boolean {
    return this.recent.has(token) || this.older.has(token)
  }

  private read(): void {
    for (const feed of this.feeds) {
      for (const { value, offset } of feed.take(Infinity)) {
        const abort = decodeAbort(value, this.avro)
        if (abort) this.remember(abort.token)
        else this.garbage.add({ partition: feed.partition, offset })
      }
    }
    this.wakeSignal.notify()
  }

  private remember(token: string): void {
    if (this.recent.size >= REMEMBERED_MAX) [this.older, this.recent] = [this.recent, new Set()]
    this.recent.add(token)
    this.onAbort(token)
  }
}
