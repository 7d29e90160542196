import { ConsumerConnections, consumerPool } from '../kafka/consumer/consumer-pool'
import { TopicConsumer } from '../kafka/consumer/topic-consumer'
import { Feed } from '../kafka/log'
import { StatusEvent } from '../model/events'
import { findStarts } from '../namespace/status-feeds'
import { cleanEvent, TAKE_MAX } from '../namespace/status-tail'
import { AvroSource } from '../protocol/encoding/encoding'
import { decodeEvent } from '../protocol/records'
import { WakeSignal } from '../support/wake-signal'
import { ClientConnection } from './client-connection'

const COMMIT_INTERVAL_MS = 1000

export interface GroupEventsOptions {
  group: string
  /** Where the group starts in a partition for which it has no offset yet. */
  from: 'start' | number
  signal: AbortSignal
}

/**
 * Reads status events as a member of a consumer group. An event counts as handled once the next one is asked for, so
 * one that is in hand when the loop ends or the process dies comes again.
 */
export class GroupEvents {
  private readonly wakeSignal = new WakeSignal()
  private readonly consumer: TopicConsumer
  private readonly connections: ConsumerConnections
  private readonly timer: NodeJS.Timeout
  private feeds: Feed[] = []
  /** By partition: the offsets that have not been committed. */
  private readonly handled = new Map<number, number>()
  private committing: Promise<void> = Promise.resolve()
  private refusal: unknown
  private closing: Promise<void> | null = null

  constructor(
    { cluster, names, admin }: ClientConnection,
    private readonly avro: AvroSource,
    private readonly options: GroupEventsOptions,
  ) {
    this.connections = consumerPool(cluster, 1)[0]!
    this.consumer = new TopicConsumer(cluster, this.connections, {
      topic: names.status,
      groupId: options.group,
      userData: '',
      onProgress: this.wakeSignal.notify,
      onGap: (gap) => cluster.logger.warn(gap, 'events were gone from the status topic before the group read them'),
      onRefused: (error) => {
        this.refusal = error
        this.wakeSignal.notify()
      },
      prepare: (value) => avro.prepare(value),
      firstOffset: async (target) => (await findStarts(admin, [target], options.from))[0]!.offset,
      metadataWhenAssigned: () => '',
      onAssigned: (partitions) => void (this.feeds = partitions.map(({ feed }) => feed)),
      onRevoke: () => this.release(),
      onLost: () => {
        this.feeds = []
        this.handled.clear()
      },
    })
    this.timer = setInterval(() => void this.commit(), COMMIT_INTERVAL_MS)
    options.signal.addEventListener('abort', this.wakeSignal.notify)
  }

  async *read(): AsyncGenerator<StatusEvent> {
    const { signal } = this.options
    while (!signal.aborted) {
      if (this.refusal instanceof Error) throw this.refusal
      const { feeds } = this
      for (const feed of feeds) {
        for (const { value, offset } of feed.take(TAKE_MAX.count, TAKE_MAX.bytes)) {
          if (signal.aborted || feeds !== this.feeds) break
          const event = cleanEvent(decodeEvent(value, this.avro))
          if (event) yield event
          if (feeds === this.feeds) this.handled.set(feed.partition, offset + 1)
        }
      }
      if (!signal.aborted && !this.feeds.some((feed) => feed.hasRecords)) await this.wakeSignal.wait()
    }
  }

  /** Commits what has been handled, and leaves the group. */
  close(): Promise<void> {
    return (this.closing ??= this.leave())
  }

  private async leave(): Promise<void> {
    const { fetcher, channel, admin } = this.connections
    clearInterval(this.timer)
    this.options.signal.removeEventListener('abort', this.wakeSignal.notify)
    await this.release()
    await this.consumer.close()
    for (const connection of [fetcher, channel, admin]) connection.close()
  }

  private release(): Promise<void> {
    this.feeds = []
    return this.commit()
  }

  /** If a commit fails, the next member of the group only sees some events again. */
  private commit(): Promise<void> {
    const offsets = Array.from(this.handled, ([partition, offset]) => ({ partition, offset, metadata: '' }))
    this.handled.clear()
    if (offsets.length > 0) {
      this.committing = this.committing.then(() => this.consumer.commit(offsets)).catch(() => undefined)
    }
    return this.committing
  }
}
