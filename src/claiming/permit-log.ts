import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import type { Feed } from '../kafka/log'
import type { LogRecord, TopicPartition } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { findStarts } from '../namespace/status-feeds'

export const SEND_TIMEOUT_MS = 5000

export interface PermitRecord {
  value: string
  timestamp: number
}

type Listener = { type: string; onRecord: (record: PermitRecord) => void }

/** The permits topic, which all of a worker's limited types read and write over the same connections. */
export class PermitLog {
  private readonly partition: TopicPartition
  private readonly admin: Admin
  private readonly producer: Producer
  private readonly fetcher: Fetcher
  private readonly listeners = new Set<Listener>()
  private feed: Feed | null = null

  constructor(cluster: Cluster, topic: string) {
    this.partition = { topic, partition: 0 }
    this.admin = new Admin(cluster, SEND_TIMEOUT_MS)
    this.producer = new Producer(cluster, { timeoutMs: SEND_TIMEOUT_MS })
    this.fetcher = new Fetcher(cluster, { onProgress: () => this.read(), onGap: () => undefined })
  }

  send(type: string, value: string): Promise<void> {
    return this.producer.send(this.partition, [{ key: type, value }])
  }

  /** Passes on a type's records from a time on, in order. Resolves, once the past ones are in, to what ends that. */
  async follow(type: string, since: number, onRecord: Listener['onRecord']): Promise<() => void> {
    const [[start], end] = await Promise.all([
      findStarts(this.admin, [this.partition], since),
      this.admin.offset(this.partition, 'end'),
    ])
    const liveFrom = (this.feed ??= this.fetcher.follow(this.partition, end)).readOffset
    const live: PermitRecord[] = []
    const listener: Listener = { type, onRecord: (record) => void live.push(record) }
    const stop = (): void => {
      if (!this.listeners.delete(listener) || this.listeners.size > 0) return
      this.feed?.close()
      this.feed = null
    }
    this.listeners.add(listener)
    try {
      for (const record of [...(await this.readPast(type, start!.offset, liveFrom)), ...live]) onRecord(record)
    } catch (error) {
      stop()
      throw error
    }
    listener.onRecord = onRecord
    return stop
  }

  private async readPast(type: string, from: number, until: number): Promise<PermitRecord[]> {
    const past: PermitRecord[] = []
    for (let offset = from; offset < until;) {
      const { batches, nextOffset } = await this.admin.peek(this.partition, offset)
      for (const batch of batches) {
        if (batch.kind !== 'records') continue
        for (const record of batch.records()) {
          if (record.offset < until && String(record.key) === type) past.push(copyOf(record))
        }
      }
      offset = nextOffset
    }
    return past
  }

  private read(): void {
    for (const record of this.feed?.take(Infinity) ?? []) {
      const key = String(record.key)
      for (const { type, onRecord } of this.listeners) if (type === key) onRecord(copyOf(record))
    }
  }
}

function copyOf({ value, timestamp }: LogRecord): PermitRecord {
  return { value: String(value), timestamp }
}
