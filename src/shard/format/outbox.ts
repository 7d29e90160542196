// A step's messages to other shards, as rows. A row is relayed as it is, so it is also the format of NS.inbox.

import { shardOf } from '../../protocol/partition'
import type { RowWrite } from '../../store/store'
import type { Envelope, ShardMessage } from '../core/job/links/messages'
import type { CoreState } from '../core/persist/core-state'
import type { Origin } from '../core/tasks'
import { outboxKey } from './keys'
import { OUTBOX_ROW, type OutboxRow, type StoredEnvelope } from './values'

/** A row is ended at this size. One message can be larger, but never so large that its record would be refused. */
const ROW_BYTES = 64 * 1024
const MESSAGE_OVERHEAD_BYTES = 64
const CHILD_NEWS_BYTES = 28

/** A command that had not been applied when the namespace was backed up. Any Avro has been turned into JSON. */
export interface RestoredCommand {
  key: Buffer | null
  value: Buffer | null
  headers: Record<string, string>
  sentAt: number
  committedAt: number
}

/** The same for a worker's report. */
export interface RestoredReport {
  /** JSON text. The follow-ups stand apart, since they might not fit a record once they were escaped. */
  report: string
  followUps: string | null
  /** Only the sequence number, since the namespace has a new id. */
  token: number
}

interface AddressedMessage {
  jobId: string
  /** Only a restore sends the last two. */
  message:
    ShardMessage | ({ kind: 'restoredCommand' } & RestoredCommand) | ({ kind: 'restoredReport' } & RestoredReport)
  origin: Origin
}

/** By the shard that they are for. */
export function outboxRowsOf(
  { settings, nextSequence }: CoreState,
  envelopes: readonly Envelope[],
): Map<number, RowWrite[]> {
  const { idPrefix: source, shardCount } = settings
  const byShard = new Map<number, { envelopes: StoredEnvelope[]; bytes: number }[]>()
  for (const { jobIds: allIds, message } of envelopes) {
    for (const [shard, jobIds] of idsByShard(allIds, shardCount)) {
      const bytes =
        messageBytes(message) +
        ('allowedTypes' in message ? (message.allowedTypes?.length ?? 0) : 0) +
        jobIds.reduce((sum, id) => sum + id.length, 0)
      const parts = byShard.get(shard) ?? []
      byShard.set(shard, parts)
      if ((parts.at(-1)?.bytes ?? Infinity) + bytes > ROW_BYTES) parts.push({ envelopes: [], bytes: 0 })
      parts.at(-1)!.envelopes.push({ jobIds, message: { [message.kind]: message } })
      parts.at(-1)!.bytes += bytes
    }
  }

  const rowOf = (shard: number, part: StoredEnvelope[]): RowWrite => {
    const [sequence] = part.flatMap(({ jobIds }) => jobIds.map(nextSequence))
    return OUTBOX_ROW.row(outboxKey(shard, sequence!), { source, sequence: sequence!, envelopes: part })
  }
  return new Map(Array.from(byShard, ([shard, parts]) => [shard, parts.map((part) => rowOf(shard, part.envelopes))]))
}

function idsByShard(jobIds: readonly string[], shardCount: number): Map<number, string[]> {
  const byShard = new Map<number, string[]>()
  for (const jobId of jobIds) {
    const shard = shardOf(jobId, shardCount)
    if (!byShard.get(shard)?.push(jobId)) byShard.set(shard, [jobId])
  }
  return byShard
}

function messageBytes(message: ShardMessage): number {
  if (message.kind === 'handover') return JSON.stringify(message).length
  if (message.kind === 'children') {
    return MESSAGE_OVERHEAD_BYTES + CHILD_NEWS_BYTES * message.news.length + JSON.stringify(message.arrivals).length
  }
  if (message.kind === 'unsubscribe') return MESSAGE_OVERHEAD_BYTES + message.waiterIds.join().length
  if (message.kind === 'subscribe') {
    return MESSAGE_OVERHEAD_BYTES + (message.waiterId + (message.expected?.callId ?? '')).length
  }
  if (message.kind === 'followUp') return MESSAGE_OVERHEAD_BYTES + message.sentBy.length + message.command.length
  const { dependencyId = '', result, change } = message.news ?? {}
  return MESSAGE_OVERHEAD_BYTES + dependencyId.length + (result?.length ?? 0) + JSON.stringify(change ?? 0).length
}

/** Each message of a row, once for each job that it is for. Throws DamagedStore if the record is no such row. */
export function readOutboxRow(key: string, value: Buffer): Generator<AddressedMessage> {
  return messagesOf(OUTBOX_ROW.decode(key, value))
}

export function* messagesOf(row: OutboxRow): Generator<AddressedMessage> {
  let offset = row.sequence
  for (const { jobIds, message: wrapped } of row.envelopes) {
    const [kind, fields] = Object.entries(wrapped)[0]!
    const message = { kind, ...fields } as AddressedMessage['message']
    for (const jobId of jobIds) yield { jobId, message, origin: { source: row.source, offset: offset++ } }
  }
}
