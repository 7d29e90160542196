import type { Priority } from '../../../../model/key-settings'
import { invariant } from '../../../../support/invariant'
import { compareSortKeys, type RowPosition } from '../rows'
import { KeyQueue } from './key-queue'
import { isRetryQueue, type KeyRecord, priorityOfQueue, type QueueEntry } from './state'

/** One key of a paced type, while it is in memory. */
export class PacedKey {
  readonly record: KeyRecord
  readonly queues = new Map<number, KeyQueue>()
  /** The queues as they were last stored. Null if the store has no record of the key. */
  storedQueues: KeyRecord['queues'] | null
  isChanged = false
  /** How many runs it has been given since it last went to the back of each line. */
  readonly servedCounts: Record<Priority, number> = { high: 0, normal: 0, low: 0 }

  constructor(
    readonly type: string,
    readonly name: string,
    stored: KeyRecord | null,
  ) {
    this.storedQueues = stored?.queues ?? null
    this.record = stored ?? {
      queues: [],
      latestAt: 0,
      turns: [],
      lastDispatchAt: 0,
      recentStarts: [],
      hold: null,
      failedRuns: [],
    }
    for (const { id, count, from, notBefore } of this.record.queues) {
      this.queues.set(id, new KeyQueue(id, count, from, notBefore))
    }
  }

  add(entry: QueueEntry): void {
    const { queue: id, orderAt } = entry.position.place!
    if (!this.queues.has(id)) this.queues.set(id, new KeyQueue(id))
    this.queues.get(id)!.add(entry)
    this.record.latestAt = Math.max(this.record.latestAt, orderAt)
    this.isChanged = true
  }

  remove(position: RowPosition): void {
    const queue = this.queues.get(position.place!.queue)
    invariant(queue, 'a queue exists while it has rows')
    queue.remove(position)
    if (queue.count === 0) this.queues.delete(queue.id)
    this.isChanged = true
  }

  /** The queue that has the key's earliest run of a priority. */
  firstQueueOf(priority: Priority): KeyQueue | undefined {
    return this.firstQueue((id) => priorityOfQueue(id) === priority)
  }

  hasDueRuns(now: number): boolean {
    return (this.firstQueue(() => true)?.from.fireAt ?? Infinity) <= now
  }

  firstRetryQueue(): KeyQueue | undefined {
    return this.firstQueue(isRetryQueue)
  }

  /** The queue that an ordered key must take its next run from. Priorities do not count. */
  nextQueueInOrder(): KeyQueue | undefined {
    return this.firstRetryQueue() ?? this.firstQueue(() => true)
  }

  /** Brings `record.queues` up to date. */
  toRecord(): KeyRecord {
    this.record.queues = Array.from(this.queues.values(), ({ id, count, from, notBefore }) => ({
      id,
      count,
      from,
      notBefore,
    }))
    return this.record
  }

  private firstQueue(isWanted: (id: number) => boolean): KeyQueue | undefined {
    let first: KeyQueue | undefined
    for (const queue of this.queues.values()) {
      if (isWanted(queue.id) && (!first || compareSortKeys(queue.from, first.from) < 0)) first = queue
    }
    return first
  }
}
