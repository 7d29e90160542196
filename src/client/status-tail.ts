import { Fetcher } from '../kafka/fetcher'
import type { StatusEvent } from '../model/events'
import type { TopicPartition } from '../protocol/log-records'
import { decodeEvent } from '../protocol/records'
import { Doorbell } from '../runtime/doorbell'
import type { Link } from './link'

const TAKE_COUNT_MAX = 500

/** The status events of some partitions from given offsets on, fetched only as fast as they are taken. */
export async function* tailStatus(
  link: Link,
  starts: readonly (TopicPartition & { offset: number })[],
  signal: AbortSignal | undefined,
  wantsKey: (key: Buffer | null) => boolean = () => true,
): AsyncGenerator<StatusEvent> {
  const doorbell = new Doorbell()
  const fetcher = new Fetcher(link.cluster, { onProgress: doorbell.ring, onGap: () => undefined })
  const feeds = starts.map((start) => fetcher.follow(start, start.offset))
  const signals = signal ? [link.closed, signal] : [link.closed]
  const isOver = (): boolean => signals.some(({ aborted }) => aborted)
  for (const signal of signals) signal.addEventListener('abort', doorbell.ring)
  try {
    while (!isOver()) {
      for (const { key, value } of feeds.flatMap((feed) => feed.take(TAKE_COUNT_MAX))) {
        const event = wantsKey(key) && decodeEvent(value)
        if (event && !isOver()) yield event
      }
      if (!feeds.some((feed) => feed.hasRecords)) await doorbell.wait()
    }
  } finally {
    for (const signal of signals) signal.removeEventListener('abort', doorbell.ring)
    fetcher.close()
  }
}
