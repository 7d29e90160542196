import type { Admin } from '../../kafka/admin'
import type { LogRecord, TopicPartition } from '../../kafka/log-records'
import { sleep } from '../../support/clock'

const OPEN_TRANSACTION_PAUSE_MS = 100

/** Yields the committed records from one offset to another, and perhaps some later ones, a fetch at a time. */
export async function* readRecords(
  admin: Admin,
  source: TopicPartition,
  from: number,
  end: number,
): AsyncGenerator<LogRecord[]> {
  for (let next = from; next < end;) {
    const { to, records } = await admin.fetch(source, next)
    if (to <= next) await sleep(OPEN_TRANSACTION_PAUSE_MS)
    yield [...records()].filter(({ offset }) => offset >= next)
    next = Math.max(next, to)
  }
}
