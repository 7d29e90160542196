import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import type { LogRecord } from '../kafka/log-records'
import type { StatusEvent } from '../model/events'
import type { AvroSource } from '../protocol/encoding/encoding'
import { decodeEvent, isReport, readReport } from '../protocol/records'
import { WakeSignal } from '../support/wake-signal'
import { type Growth, StatusFeeds, type TailStart } from './status-feeds'

export const TAKE_MAX = { count: 500, bytes: 32 * 1024 }

export interface TailOptions {
  cluster: Cluster
  avro: AvroSource
  starts: readonly TailStart[]
  /** With this, the partitions of later reshards are added to those of `starts`. */
  growth?: Growth
  /** Ends the iteration. */
  signal: AbortSignal
  /** Records that this rejects are skipped without being decoded. */
  wants?: (record: LogRecord) => boolean
  /** Hears where a partition goes on: when it is added, and just before any event of each record is yielded. */
  onPosition?: (partition: number, offset: number) => void
  /** How much may be fetched ahead of the reader. */
  bufferBytesMax?: number
}

/** The status events of some partitions, fetched only as fast as they are taken. Throws if Kafka refuses them. */
export async function* tailStatus({
  cluster,
  avro,
  starts,
  growth,
  signal,
  wants,
  onPosition,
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
  const feeds = new StatusFeeds(fetcher, starts, growth, ({ partition, offset }) => onPosition?.(partition, offset))
  const stopListening = growth?.config.onReshard(wakeSignal.notify)
  signal.addEventListener('abort', wakeSignal.notify)
  try {
    while (!signal.aborted) {
      if (refusal instanceof Error) throw refusal
      for await (const { partition, records } of feeds.take(TAKE_MAX.count, TAKE_MAX.bytes)) {
        for (const record of records) {
          onPosition?.(partition, record.offset + 1)
          const event = (wants?.(record) ?? true) && cleanEvent(decodeEvent(record.value, avro))
          if (event && !signal.aborted) yield event
        }
      }
      if (!feeds.hasRecords) await wakeSignal.wait()
    }
  } finally {
    signal.removeEventListener('abort', wakeSignal.notify)
    stopListening?.()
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
