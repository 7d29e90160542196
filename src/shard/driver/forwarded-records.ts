import { headerOf, type LogRecord, type OutgoingRecord } from '../../kafka/log-records'
import type { Report } from '../../model/events'
import type { Encoder } from '../../protocol/encoding/encoding'
import { encodeEvent } from '../../protocol/records'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { Origin } from '../core/tasks'

// The copies that a shard makes of misplaced reports, for their home shards. Up to format 2 commands were copied too, and
// such copies may still be unapplied when a namespace is migrated.

/** Such as `status:3.0@17`: the partition, how often it has been made anew, and the offset. See also `seriesOf`. */
const ORIGIN_HEADER = 'duewheel-origin'
const ORIGIN = /^((?:jobs|status):\d{1,5}\.\d{1,5}(?:\.keyed)?)@(\d{1,15})$/
/** The id of the namespace that forwarded it, and for a command when it was sent and when it was committed. */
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

export function forwardedCopy(
  report: Report,
  { source, offset }: Origin,
  namespaceId: string,
  encoder: Encoder,
): OutgoingRecord {
  const headers = [
    { name: ORIGIN_HEADER, value: `${source}@${offset}` },
    { name: FORWARDED_HEADER, value: `${namespaceId} 0 0` },
  ]
  return { ...encodeEvent(report, encoder), headers }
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

/** How a home shard's checkpoint names the reports that come from a partition of the status topic. */
export function reportSourceOf(namespaceId: string, partition: number, { generations }: Checkpoint): string {
  const name = `status:${partition}`
  return `${namespaceId}/${seriesOf(name, generations[name] ?? 0, false)}`
}

/** Such as `ID/jobs:3.0`, which is the namespace, the partition, and how often that has been made anew. */
export function commandSourceOf(source: string): { partition: number; generation: number } | null {
  const [, partition, generation] = /\/jobs:(\d+)\.(\d+)/.exec(source) ?? []
  return partition === undefined ? null : { partition: Number(partition), generation: Number(generation) }
}

/** Names a position in a migrated shard's checkpoint: its commands before that offset had already been copied to it. */
export const copiedPositionName = (partition: number): string => `copied:${partition}`

/** Whether this copies a command that the shard reads for itself. An older server that was frozen during the migration can still send one. */
export function isLateCopy({ source, offset }: Origin, positions: Checkpoint['positions']): boolean {
  const from = commandSourceOf(source)
  return from !== null && offset >= (positions[copiedPositionName(from.partition)] ?? 0)
}

/** The partitions of the status topic from which a shard has ever been sent copies. */
export function sourcesForwardedFrom({ forwarded }: Pick<Checkpoint, 'forwarded'>): number[] {
  const partitions = Object.keys(forwarded).flatMap((source) => /status:(\d+)\./.exec(source)?.[1] ?? [])
  return [...new Set(partitions.map(Number))]
}
