// The key scheduler's state, to and from the rows of a store. Its lines are a timetable, which is in tables.ts.
import type { TypedKey } from '../../model/key-overrides'
import { DamagedStore, type RowWrite, type Store } from '../../store/store'
import type { PacingChanges } from '../core/queue/keyed/key-scheduler'
import type { KeyChange } from '../core/queue/keyed/paced-keys'
import { type KeyRecord, orderOf, type QueueEntry } from '../core/queue/keyed/state'
import type { SortKey } from '../core/queue/rows'
import { inFlightKey, keyRankKey, keyRecordKey, queueEndKey, queueOrderOf, queueRowKey } from './keys'
import { IN_FLIGHT, KEY_RECORD, NO_VALUE, QUEUE_ROW } from './values'

/** The usual size of a queue's row, apart from its type and its key. */
const QUEUE_ROW_BYTES = 85

export async function readKeyRecords(store: Store, names: readonly TypedKey[]): Promise<(KeyRecord | null)[]> {
  const keys = names.map(keyRecordKey)
  return (await store.getMany(keys)).map((value, index) => (value ? KEY_RECORD.decode(keys[index]!, value) : null))
}

/** About `count` rows of a queue, from a place on. The queue must have at least one there. */
export async function readQueue(
  store: Store,
  name: TypedKey,
  queue: number,
  from: SortKey,
  count: number,
): Promise<QueueEntry[]> {
  const bytesMax = count * (QUEUE_ROW_BYTES + name.type.length + 2 * name.key.length)
  const { rows } = await store.scan(queueRowKey(name, queue, from), queueEndKey(name, queue), bytesMax)
  if (rows.length === 0) throw new DamagedStore("a key's queue lacks rows that its record counts")
  return rows.map(({ key, value }) => {
    const { fireAt: orderAt, sequence: arrival } = queueOrderOf(key)
    const row = QUEUE_ROW.decode(key, value)
    const position = {
      lane: row.lane,
      fireAt: row.fireAt,
      sequence: row.sequence,
      place: { queue, orderAt, arrival, notBefore: row.notBefore },
      isInKeyQueue: true,
    }
    return { position, row, bytes: row.bytes }
  })
}

export function addPacingRows(rows: RowWrite[], { keys, queues, inFlight }: PacingChanges): void {
  for (const change of queues) {
    const { position, entry } = change
    const { lane, fireAt, sequence, place } = position
    const key = queueRowKey(change, place!.queue, orderOf(position))
    if (!entry) {
      rows.push({ key, value: null })
      continue
    }
    const { jobId, scheduledTime, attempt, recurs, expiresAt, calendar, messageBytes } = entry.row
    const { bytes } = entry
    rows.push(
      QUEUE_ROW.row(key, {
        jobId,
        scheduledTime,
        attempt,
        recurs,
        expiresAt,
        calendar,
        messageBytes,
        lane,
        fireAt,
        sequence,
        bytes,
        notBefore: place!.notBefore,
      }),
    )
  }
  for (const change of keys) {
    rows.push(KEY_RECORD.row(keyRecordKey(change), change.record))
    const [before, after] = [markersOf(change, change.storedQueues), markersOf(change, change.record?.queues)]
    for (const key of before) if (!after.includes(key)) rows.push({ key, value: null })
    for (const key of after) if (!before.includes(key)) rows.push({ key, value: NO_VALUE })
  }
  for (const [sequence, row] of inFlight) rows.push(IN_FLIGHT.row(inFlightKey(sequence), row))
}

/** The rows that follow from a key's queues: the end of each, and the key's place in the list of the largest. */
function markersOf(name: KeyChange, queues: KeyRecord['queues'] | null | undefined): string[] {
  if (!queues?.length) return []
  const count = queues.reduce((sum, queue) => sum + queue.count, 0)
  return [...queues.map(({ id }) => queueEndKey(name, id)), keyRankKey(name, count)]
}
