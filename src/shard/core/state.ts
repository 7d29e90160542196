// What a shard stores. schemas/state/ has the same shapes in Avro. Times are epoch milliseconds.
import type { CalendarRef } from '../../model/calendar'
import type { Content, Definition } from '../../model/definition'
import type { AttemptOutcome } from '../../model/job-view'
import type { Counts } from '../../model/stats'
import type { Target } from '../../model/target'
import type { Links, Wait, WaitOutcomes } from './links'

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

/** Where the run of a paced type waits among its key's runs. */
export interface QueuePlace {
  /** See `queueIdOf`. */
  queue: number
  /** When the run is due. Unlike `fireAt`, this can be from before the row was made. */
  orderAt: number
  /** Orders runs that are due together: the sequence number of the run's first row, which an edit does not change. */
  arrival: number
}

export interface RowPosition extends SortKey {
  lane: number
  /** Set if the row was made while its type was paced. The lane's cursor then says nothing about it. */
  place?: QueuePlace | null
  /** Whether such a row has yet to be dispatched. This is not stored, but found out when the job's head is read. */
  isInKeyQueue?: boolean
  /** Its run was due, and has been moved to when its calendar opens. */
  isCalendarWait?: boolean
}

export function compareSortKeys(left: SortKey, right: SortKey): number {
  return left.fireAt - right.fireAt || left.sequence - right.sequence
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
  /** Its job is a one-off job that has no other run, and ends with this one. See rules/quick-successes.ts. */
  isOnlyRun: boolean
  /** When it is due, if that is before its place in the lane. A lead moves the cursor ahead of the clock. */
  dueAt: number | null
  /** It is not dispatched after this. */
  expiresAt: number | null
  calendar: RowCalendar | null
  parent: string | null
  outcomes: WaitOutcomes | null
  target: Target | null
  content: Content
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
 * | Kind       | What it does                                            |
 * | ---------- | ------------------------------------------------------- |
 * | `plan`     | finds a recurring job's next occurrence                 |
 * | `audit`    | looks for lost executions                               |
 * | `expire`   | ends a job's retention                                  |
 * | `forget`   | ends a failed run's retention                           |
 * | `rewind`   | undoes what a clock that was ahead has planned          |
 * | `calendar` | moves waiting runs after their calendar has been edited |
 * | `deadline` | ends runs that are past their `expire_after`            |
 * | `erase`    | deletes the rest of a deleted job's failed runs         |
 * | `missing`  | asks again about dependencies that did not exist        |
 * | `unlink`   | forgets the links of an id that has no job              |
 */
export type ChoreKind =
  'plan' | 'audit' | 'expire' | 'forget' | 'rewind' | 'calendar' | 'deadline' | 'erase' | 'missing' | 'unlink'

/** A type's audits have their own lane so that they can be rushed alone, and its plans so that no burst delays them. */
export type ChoreLane = Exclude<ChoreKind, 'audit' | 'plan'> | `${'audit' | 'plan' | 'calendar'} ${string}`

/** Jobs to look at later. One row covers many, so a burst pays next to nothing for it. */
export interface Chore {
  /** For `forget` and `erase`, run keys. */
  jobIds: string[]
  /** For an audit: how far their lane had been dispatched. */
  through: RowPosition | null
  /** For an audit of paced runs, which are not dispatched in their lane's order: the row of each job. */
  sequences: number[]
}

export type FinalStatus = 'SUCCEEDED' | 'FAILED' | 'CANCELLED'

/** A job's head: everything about it but its content. */
export interface Job {
  id: string
  definition: Definition
  version: number
  createdAt: number
  /** The coming run. Dispatch does not touch the head, so its row may be behind the cursor by now. */
  next: Occurrence | null
  /** Runs that have come due and not ended, oldest first. */
  runs: Run[]
  /** The due row that has the job's current content, or null if that is parked under the job's id. */
  contentAt: RowPosition | null
  /** Set once there is nothing more to run. */
  ending: { status: FinalStatus; expiresAt: number } | null
  /** The size of the largest content that the job has had, so that a step can tell what it will have to read. */
  contentBytes: number
  endedRuns: EndedRun[]
  history: Attempt[]
  commandIds: string[]
  /** Occurrences that it did not run because they seemed long past. */
  passedOver: Span[]
  /** While it is rewound: the occurrence that it had come to when the clock was put right. */
  frontier: number | null
  isPaused: boolean
  /** Its recurring was cancelled. It stays so when one of its runs is retried. */
  isStopped: boolean
  /** How many occurrences of its schedule have been let run. */
  runCount: number
  /** The times of runs that start in this order, as there is room: queued, missed or backfilled ones. */
  waiting: number[]
  /** No run has had an earlier time, so a backfill before it uses no run key again. */
  earliestTime: number
  /** The job is kept for as long as this run can be retried. */
  lastFailure: { scheduledTime: number; expiresAt: number } | null
  /** Set if the job is debounced: when the first command for its latest run was sent. */
  debouncedSince: number | null
  wait: Wait | null
  links: Links | null
}

/** The success of a job's only run, stored apart from the job's head. */
export interface Success extends Pick<Attempt, 'owner' | 'startedAt' | 'finishedAt' | 'result'> {
  /** When the job's retention ends. */
  expiresAt: number
}

export interface FailedRun {
  lane: string
  failedAt: number
  /** Tells a redrive whether the run failed before it began. */
  sequence: number
  code: string
  error: string
  /** Of its last attempt. */
  row: DueRow
}

/** It includes `from`, and not `until`. */
export interface Span {
  from: number
  until: number
}

export interface Occurrence {
  scheduledTime: number
  /** Null if it cannot be dispatched without a look at the job, which a chore takes when it is due. */
  position: RowPosition | null
}

export interface Run {
  scheduledTime: number
  attempt: number
  timeoutMs: number
  /** The row of the current attempt: QUEUED at or behind its lane's cursor, PENDING ahead of it. */
  position: RowPosition
  /** The rows of earlier attempts, whose success would still count. */
  formerSequences: number[]
  losses: number
  /** When it was last given a new row, as for a retry. */
  movedAt: number | null
  start: { at: number; owner: string | null; progress: number | null; logs: string | null } | null
  /** The worker that was last told that it may start the current attempt. */
  confirmedTo: string | null
  /** How many it had before it was reopened. Its backoff begins again from there. */
  attemptsBefore: number
  /** While its job is paused, its row is at the end of time, and this is where it belongs. */
  heldFireAt: number | null
  /** No attempt starts after this. */
  expiresAt: number | null
}

export interface EndedRun {
  scheduledTime: number
  attempts: number
  wasCancelled: boolean
  /** That of the event with which it failed, or was cancelled or skipped. */
  code?: string | null
}

export interface Attempt {
  scheduledTime: number
  attempt: number
  owner: string | null
  startedAt: number | null
  finishedAt: number
  outcome: AttemptOutcome
  error: string | null
  result: string | null
  stack: string | null
  logs: string | null
  isResultDropped: boolean
  wasHandedBack: boolean
}

/** A running attempt, stored so that the next owner of the shard can watch it too. */
export interface LeaseRow {
  sequence: number
  jobId: string
  scheduledTime: number
  leaseMs: number
  timeoutAt: number
}

export interface TypeCounts {
  type: string
  counts: Counts
}

export interface CalendarCount {
  name: string
  /** The unfinished jobs that name it. */
  jobs: number
  /** Of those, the ones that have no time zone. Format 2's jobs are left out: they keep reading it in UTC. */
  zonelessJobs: number
}

export interface Checkpoint {
  /** The last number given to a row, a lane or an event. */
  sequence: number
  /** The next offset to read, by input partition. */
  positions: Record<string, number>
  /** The last offset that has arrived by forwarding, by source partition; and the last message from each shard. */
  forwarded: Record<string, number>
  /** How often each input partition has begun again from offset 0, as it does when its topic is made anew. */
  generations: Record<string, number>
  /** When the shard last took a step. */
  activeAt: number
  /** When it last came back from being down, or its clock leapt forward. */
  resumedAt: number
  /** Everything due before this has been dispatched. */
  watermark: number
  /** The config topic's offset after the last redrive that was taken up. */
  redriveOffset: number
  /** Those under way, and the last few that are done. */
  redrives: RedriveProgress[]
  /** The config topic's offset after the last bulk operation that was taken up. */
  bulkOffset: number
  /** The latest few, oldest first. Only the last can be under way. */
  bulks: BulkProgress[]
  /** How many ids have links and no job. While there are none, creating a job need not look for any. */
  linksWithoutJob: number
  /** How many jobs wait for other jobs. */
  heldBackJobs: number
}

export interface BulkProgress {
  id: string
  /** The job id that its scan has come to. */
  after: string
  changed: number
  isDone: boolean
}

export interface RedriveProgress {
  id: string
  /** The shard's when it began. A run that fails after that is left alone. */
  sequence: number
  /** The key that its scan has come to. */
  after: string
  retried: number
  /** Some job had no room for its run, so another scan must follow. */
  hasLeftovers: boolean
  isDone: boolean
}
