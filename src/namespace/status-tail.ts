import type { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import type { LogRecord, TopicPartition } from '../kafka/log-records'
import type { StatusEvent } from '../model/events'
import type { AvroSource } from '../protocol/encoding/encoding'
import { decodeEvent, isReport, readReport } from '../protocol/records'
import { WakeSignal } from '../support/wake-signal'

export const TAKE_MAX = { count: 500, bytes: 32 * 1024 }

export type TailStart = TopicPartition & { offset: number }

export interface TailOptions {
  cluster: Cluster
  avro: AvroSource
  starts: readonly TailStart[]
  /** Ends the iteration. */
  signal: AbortSignal
  /** Records that this rejects are skipped without being decoded. */
  wants?: (record: LogRecord) => boolean
  /** Hears of each record, wanted or not, just before any event of it is yielded. */
  onRead?: (partition: number, offset: number) => void
  /** How much may be fetched ahead of the reader. */
  bufferBytesMax?: number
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

/** The status events of some partitions, fetched only as fast as they are taken. Throws if Kafka refuses them. */
export async function* tailStatus({
  cluster,
  avro,
  starts,
  signal,
  wants,
  onRead,
  bufferBytesMax,
}: TailOptions): AsyncGenerator<StatusEvent> {
  const wakeSignal = new WakeSignal()
  let refusal: unknown
  const fetcher = new Fetcher(cluster, {
    onProgress: wakeSignal.notify,
    onGap: () => undefined,
    onRefused(error) {
      refusal = error
      wakeSignal.notify()
    },
    prepare: (value) => avro.prepare(value),
    bufferBytesMax,
  })
  const feeds = starts.map((start) => fetcher.follow(start, start.offset))
  signal.addEventListener('abort', wakeSignal.notify)
  try {
    while (!signal.aborted) {
      if (refusal instanceof Error) throw refusal
      for (const feed of feeds) {
        for (const record of feed.take(TAKE_MAX.count, TAKE_MAX.bytes)) {
          onRead?.(feed.partition, record.offset)
          const event = (wants?.(record) ?? true) && cleanEvent(decodeEvent(record.value, avro))
          if (event && !signal.aborted) yield event
        }
      }
      if (!feeds.some((feed) => feed.hasRecords)) await wakeSignal.wait()
    }
  } finally {
    signal.removeEventListener('abort', wakeSignal.notify)
    fetcher.close()
  }
}

/** Returns a worker's report, validated as a shard would, or a server's event, without null fields. Otherwise null. */
export function cleanEvent(decoded: StatusEvent | null): StatusEvent | null {
  // A question is between a worker and its shard, and says nothing about the job.
  if (!decoded || decoded.event === 'attempt.asked') return null
  if (!isReport(decoded) && decoded.event_id == null) return null
  const event = isReport(decoded) ? readReport(decoded) : decoded
  return event && (Object.fromEntries(Object.entries(event).filter(([, value]) => value != null)) as StatusEvent)
}
