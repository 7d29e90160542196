import { headerOf, type LogRecord, type OutgoingRecord } from '../../kafka/log-records'
import { LIMITS } from '../../model/limits'
import { Rejection } from '../../model/rejection'
import type { Encoder } from '../../protocol/encoding/encoding'
import { encodeEvent } from '../../protocol/records'
import { SENDER_HEADER, senderOf } from '../../protocol/rejected-records'
import { readTrace, withTrace } from '../../support/telemetry/trace-context'
import type { Checkpoint } from '../core/state'
import type { CommandTask, Origin, ReportTask } from '../core/tasks'

// The copies that a shard makes of misplaced records, for their home shards.

/** Such as `jobs:3.0@17`: the partition, how often it has been made anew, and the offset. See also `seriesOf`. */
const ORIGIN_HEADER = 'duewheel-origin'
const ORIGIN = /^((?:jobs|status):\d{1,5}\.\d{1,5}(?:\.keyed)?)@(\d{1,15})$/
/** The id of the namespace that forwarded it, when it was sent, and when it was committed. */
const FORWARDED_HEADER = 'duewheel-forwarded-by'
const FORWARDED = /^(\w+) (\d{1,15}) (\d{1,15})$/

export interface Forwarded extends Origin {
  sentAt: number
  committedAt: number
}

/**
 * A home shard drops a copy as a repeat unless its offset is past the last one of its series. That needs every term to
 * forward the same records. A migration breaks this for ids that their keys move: a term of format 1 can have kept offset
 * 7 for itself, forwarded offset 8, and ended before it committed. The next term forwards 7 too. So those ids have their
 * own series.
 */
export function seriesOf(sourceName: string, generation: number, isMovedByKey: boolean): string {
  return `${sourceName}.${generation}${isMovedByKey ? '.keyed' : ''}`
}

/**
 * Null if the record is so bad that it is best refused on the spot. The copy has a timestamp of its own, since a topic
 * can refuse one that is old.
 */
export function forwardedCopy(
  input: CommandTask | ReportTask,
  record: LogRecord,
  { source, offset }: Origin,
  namespaceId: string,
  encoder: Encoder,
): OutgoingRecord | null {
  const times = input.kind === 'command' ? `${input.sentAt} ${input.committedAt}` : '0 0'
  const headers = [
    { name: ORIGIN_HEADER, value: `${source}@${offset}` },
    { name: FORWARDED_HEADER, value: `${namespaceId} ${times}` },
  ]
  if (input.kind === 'report') return { ...encodeEvent(input.report, encoder), headers }
  const { key, value } = record
  const hasNoHome = input.command instanceof Rejection && !key?.equals(Buffer.from(input.jobId))
  if (hasNoHome || (value?.length ?? 0) > LIMITS.commandBytes) return null
  const sender = senderOf(record)
  if (sender !== undefined) headers.push({ name: SENDER_HEADER, value: sender })
  const trace = readTrace((name) => headerOf(record, name))
  // The value is a view of a whole fetch, which must not be kept while the copy waits for its partition.
  return { key: input.jobId, value: value && Buffer.from(value), headers: withTrace(headers, trace) }
}

/**
 * Null unless this namespace has forwarded the record. Headers travel when records are mirrored or replayed, and
 * another namespace's offsets would make later commands from the same partition look like repeats.
 */
export function readForwarded(record: LogRecord, namespaceId: string): Forwarded | null {
  if (record.headers.length < 2) return null
  const [, source, offset] = ORIGIN.exec(headerOf(record, ORIGIN_HEADER) ?? '') ?? []
  const [, forwarder, sentAt, committedAt] = FORWARDED.exec(headerOf(record, FORWARDED_HEADER) ?? '') ?? []
  if (source === undefined || forwarder !== namespaceId) return null
  // The prefix keeps these apart from the checkpoint's older entries, which any header could have raised.
  return {
    source: `${namespaceId}/${source}`,
    offset: Number(offset),
    sentAt: Number(sentAt),
    committedAt: Number(committedAt),
  }
}

/** The partitions of a topic from which a shard has ever been sent copies. */
export function sourcesForwardedFrom({ forwarded }: Pick<Checkpoint, 'forwarded'>, kind: string): number[] {
  const partitions = Object.keys(forwarded).flatMap((source) => new RegExp(`${kind}:(\\d+)\\.`).exec(source)?.[1] ?? [])
  return [...new Set(partitions.map(Number))]
}
