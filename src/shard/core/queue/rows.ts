// The rows that say what is due when. schemas/state/ has the same shapes in Avro.

import type { CalendarRef } from '../../../model/calendar'
import { type Content, contentBytes } from '../../../model/definition'
import type { Target } from '../../../model/target'
import type { Dependency, DependencyOutcomes } from '../job/links/types'

/** One moment, on the wall clock and on the clock that never jumps. */
export interface Instant {
  now: number
  uptimeMs: number
}

/** A place in a lane. No two rows of a shard share a sequence number, and later rows have higher ones. */
export interface SortKey {
  fireAt: number
  sequence: number
}

export function compareSortKeys(left: SortKey, right: SortKey): number {
  return left.fireAt - right.fireAt || left.sequence - right.sequence
}

/** Where the run of a paced type waits among its key's runs. */
export interface QueuePlace {
  /** See `queueIdOf`. */
  queue: number
  /** The queue is sorted by these two. Unlike `fireAt`, `orderAt` can be from before the row was made. */
  orderAt: number
  arrival: number
  /** On an ordered key, a run that waits for its retry or its calendar keeps its place, and starts at this time. */
  notBefore: number
}

/** Its sequence number is the token of the row's execution. */
export interface RowPosition extends SortKey {
  lane: number
  /** Set if the row was made while its type was paced. The lane's cursor then says nothing about it. */
  place?: QueuePlace | null
  /** Whether such a row has yet to be dispatched. This is not stored, but found out when the job's head is read. */
  isInKeyQueue?: boolean
  /** A gate holds its run until `fireAt`. */
  isPostponed?: boolean
}

export interface LaneRecord {
  id: number
  /** A job type with any target, or a kind of chore. */
  name: string
  /** The last row taken. It never goes back, and every row ahead of it is live. */
  cursor: SortKey
  rowCount: number
  /** All its rows are due now, whatever their times, and it takes no new ones. */
  isForcedDue: boolean
  /** The topic that its rows were dispatched to. One that is deleted and made again has another id. */
  topicId: string | null
}

/** All that one execution needs, so that dispatching is a sequential read. */
export interface DueRow {
  jobId: string
  scheduledTime: number
  attempt: number
  maxAttempts: number
  timeoutMs: number
  /** Once this row is dispatched, its job needs a next occurrence. */
  recurs: boolean
  /** Its success would change nothing but its own job and the job's `parent`. See core/attempts.ts. */
  isOnlyRun: boolean
  parent: string | null
  /** For an only run: the chore that its success deletes. */
  alertChore: RowPosition | null
  /** These two are JSON text. See job/attempts/saved.ts. */
  checkpoint: string | null
  callback: string | null
  /** When it is due, if that is before its place in the lane. A lead moves the cursor ahead of the clock. */
  dueAt: number | null
  /** It is not dispatched after this. */
  expiresAt: number | null
  calendar: RowCalendar | null
  outcomes: DependencyOutcomes | null
  target: Target | null
  content: Content
}

export function dueRowBytes({ content, outcomes, checkpoint, callback }: DueRow): number {
  const add = (sum: number, { jobId, result }: Dependency): number => sum + jobId.length + (result?.length ?? 0)
  return (
    contentBytes(content) + (checkpoint?.length ?? 0) + (callback?.length ?? 0) + (outcomes?.after.reduce(add, 0) ?? 0)
  )
}

/** What dispatch needs to check a run against its calendar. */
export interface RowCalendar {
  ref: CalendarRef
  /** The job's, for a calendar that has no zone of its own. */
  timezone: string
  /** False for a retry, which always waits. */
  maySkip: boolean
}

/**
 * A due row that may not be dispatched, and so holds up its lane or its key until its job has been looked at.
 *
 * | Kind         | The row                                                                  |
 * | ------------ | ------------------------------------------------------------------------ |
 * | `foreign`    | is of a job that belongs to another shard since a reshard                |
 * | `missed`     | is of an occurrence that came due while the shard was down               |
 * | `expired`    | is past its deadline                                                     |
 * | `closed`     | has a calendar that is closed                                            |
 * | `oversized`  | is of a message that is too large for its topic                          |
 * | `misplaced`  | was made before its type became paced, or stopped being ordered          |
 * | `unwritable` | is of a paced message whose topic cannot be written, and leaves its key  |
 */
export interface BlockedRowTask {
  kind: 'foreign' | 'missed' | 'expired' | 'closed' | 'oversized' | 'misplaced' | 'unwritable'
  jobId: string
  position: RowPosition
}

/** Jobs to look at later. One row covers many, so a burst pays next to nothing for it. */
export interface Chore {
  /** For `forget` and `erase` these are run keys, and for `forgetChild` the names of records. */
  jobIds: string[]
  /** For an audit: how far their lane had been dispatched. */
  through: RowPosition | null
  /** For an audit of paced runs, which are not dispatched in their lane's order: the row of each job. */
  sequences: number[]
}

/** A running attempt, stored so that the next owner of the shard can watch it too. */
export interface LeaseRow {
  sequence: number
  jobId: string
  leaseMs: number
  timeoutAt: number
  startedAt: number
  owner: string | null
  progress: number | null
  /** Whether it has a row of logs. */
  hasLogs: boolean
}

export interface LeasePage {
  id: number
  leases: LeaseRow[]
}
