import type { Admin } from '../kafka/admin'
import type { Feed, Reader } from '../kafka/log'
import { headerOf, type LogRecord, type TopicPartition } from '../kafka/log-records'
import { partitionsOver } from '../protocol/partition'
import { SERVER_HEADER } from '../protocol/records'
import type { ConfigTopic } from './config-topic'

export type TailStart = TopicPartition & { offset: number }

/** What a tail needs in order to follow a job, or all jobs, through reshards. */
export interface Growth {
  config: ConfigTopic
  admin: Admin
  jobId: string | undefined
}

/** The offset to start from in each partition: its start, its end, or its first record at or after a time. */
export function findStarts(
  admin: Admin,
  targets: TopicPartition[],
  from: 'start' | 'end' | number,
): Promise<TailStart[]> {
  return Promise.all(
    targets.map(async (target) => {
      const edge = await admin.offset(target, from === 'start' ? from : 'end')
      const first = typeof from === 'number' ? await admin.offset(target, from) : -1
      return { ...target, offset: first < 0 ? edge : Math.min(first, edge) }
    }),
  )
}

/**
 * The partitions that a tail reads. A job's events go on in a child's partition after a cut-over. So that they stay in
 * order, the child's first event waits until the parent's partition has been read as far as it goes by then.
 */
export class StatusFeeds {
  /** By partition. */
  private readonly feeds = new Map<number, Feed>()
  /** Their feeds are closed meanwhile, since what they had fetched would use up the others' buffer. */
  private readonly waiting = new Map<number, { start: TailStart; parent: number; parentEnd: number }>()
  private readonly released = new Set<number>()
  private readonly topic: string
  private shardCountsSeen = 0

  constructor(
    private readonly reader: Reader,
    starts: readonly TailStart[],
    private readonly growth?: Growth,
    private readonly onStart?: (start: TailStart) => void,
  ) {
    this.topic = starts[0]!.topic
    for (const start of starts) this.follow(start)
  }

  get hasRecords(): boolean {
    return [...this.feeds.values()].some((feed) => feed.hasRecords)
  }

  /** Takes some of what each feed has. The caller must be done with those records before it asks for more. */
  async *take(countMax: number, bytesMax: number): AsyncGenerator<{ partition: number; records: LogRecord[] }> {
    await this.followNewPartitions()
    for (const feed of [...this.feeds.values()]) {
      const { partition } = feed
      const parent = this.released.has(partition) ? null : this.parentOf(partition)
      if (parent === null) yield { partition, records: feed.take(countMax, bytesMax) }
      else if (!isEvent(feed.first())) yield { partition, records: feed.take(1) }
      else await this.waitForParent(feed, parent)
    }
    for (const [partition, { start, parent, parentEnd }] of this.waiting) {
      if ((this.feeds.get(parent)?.readOffset ?? -1) < parentEnd) continue
      this.waiting.delete(partition)
      this.released.add(partition)
      this.follow(start)
    }
  }

  private follow(start: TailStart): void {
    this.feeds.set(start.partition, this.reader.follow(start, start.offset))
  }

  private async followNewPartitions(): Promise<void> {
    const { growth, topic } = this
    if (!growth || growth.config.shardCounts.length === this.shardCountsSeen) return
    const { shardCounts, reshards } = growth.config
    const isNew = (partition: number): boolean => !this.feeds.has(partition) && !this.waiting.has(partition)
    const targets = partitionsOver(shardCounts, growth.jobId)
      .filter(isNew)
      .map((partition) => ({ topic, partition }))
    const since = Math.min(...targets.map(({ partition }) => reshards.all.find(({ to }) => partition < to)!.createdAt))
    for (const start of await findStarts(growth.admin, targets, since)) {
      this.onStart?.(start)
      this.follow(start)
    }
    this.shardCountsSeen = shardCounts.length
  }

  private parentOf(partition: number): number | null {
    const reshard = this.growth?.config.reshards.all.findLast(({ from, to }) => from <= partition && partition < to)
    return reshard ? partition % reshard.from : null
  }

  private async waitForParent(feed: Feed, parent: number): Promise<void> {
    const { topic, partition, readOffset: offset } = feed
    const parentEnd = await this.growth!.admin.offset({ topic, partition: parent }, 'committed end')
    feed.close()
    this.feeds.delete(partition)
    this.waiting.set(partition, { start: { topic, partition, offset }, parent, parentEnd })
  }
}

/** A worker's report can lie in a child's partition long before the cut-over. */
function isEvent(record: LogRecord | undefined): boolean {
  return record !== undefined && headerOf(record, SERVER_HEADER) !== undefined
}
