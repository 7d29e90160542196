// A source is one partition that a shard reads inputs from.
import type { Feed, Gap } from '../../kafka/log'
import type { LoggedInput } from '../core/tasks'
import type { InputLag } from '../health'

/** In the checkpoint, beside a source's position: the first of its records that has not been forwarded. */
export const UNFORWARDED_FROM = 'unforwarded from '

export type InputTopic = 'jobs' | 'status'
export type SourceKind = InputTopic | 'inbox'

export interface Source {
  kind: SourceKind
  feed: Feed
  /** Taken from the feed, and not yet applied. */
  pending: LoggedInput[]
  /** How many at the end of `pending` the last `offer` left out. */
  unofferedCount: number
  /** An earlier term applied the records before this. They are read again only to forward the misplaced ones. */
  appliedBefore: number
}

export function appliedOffsetOf({ pending, feed, appliedBefore }: Source): number {
  return pending[0]?.offset ?? Math.max(feed.readOffset, appliedBefore)
}

/** Counts the trailing `attempt.started` reports. They wait one step, since their results are likely to be next in the log. */
export function countLastStarts(pending: Source['pending']): number {
  const last = pending.findLastIndex((input) => input.kind !== 'report' || input.report.event !== 'attempt.started')
  return last < 0 ? 0 : pending.length - 1 - last
}

export function lagOf(sources: readonly Source[], now: number): InputLag {
  const lag = { offsets: 0, ageMs: 0, openTransactionMs: 0 }
  for (const source of sources) {
    const { withheld, nextTimestamp, end } = source.feed
    const [first] = source.pending
    const writtenAt = first?.kind === 'command' ? first.committedAt : nextTimestamp
    lag.offsets += Math.max((end ?? 0) - appliedOffsetOf(source), 0) + withheld.offsets
    lag.ageMs = Math.max(lag.ageMs, withheld.forMs, writtenAt !== undefined && writtenAt > 0 ? now - writtenAt : 0)
    lag.openTransactionMs = Math.max(lag.openTransactionMs, withheld.forMs)
  }
  return lag
}

export function gapMessage(kind: SourceKind, { cause }: Gap): string {
  const what = { jobs: 'COMMANDS', status: 'reports', inbox: 'MESSAGES BETWEEN SHARDS' }
  const why = {
    expired: 'aged out before they were read',
    truncated: 'are gone from the log, which is now read from its start',
    unreadable: 'are in a batch that cannot be decoded',
  }
  return `${what[kind]} may have been lost: they ${why[cause]}`
}
