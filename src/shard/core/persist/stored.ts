// The stored forms of a job and of what belongs to it. schemas/state/ has the same shapes in Avro.

import type { Counts } from '../../../model/stats'
import { TIME_MAX } from '../../../model/time/time'
import type { Attempt, AttemptStart, FailedRun, JobRecord, Place, Run, Terms } from '../job/job'
import { callWaitOf } from '../job/links/calls'
import type { DueRow, RowPosition } from '../queue/rows'

/** Everything about a job but its content. Each stage of run is stored in the least that it needs. */
export interface StoredHead extends JobRecord {
  openRuns: StoredRun[]
  pendingRunTimes: number[]
  /** For each of those, a sum of `RUN_FLAGS`. */
  pendingRunFlags: number[]
  /** Dispatch does not touch the head, so this run's row may be behind the cursor by now. A held one has no row. */
  next: { scheduledTime: number; position: RowPosition | null; place: Place | null; saved: Run['saved'] } | null
  /** The due row that has the job's content, or null if that is parked under the job's id. */
  contentAt: RowPosition | null
  /** See alert-chore.ts. */
  alertChore?: RowPosition | null
  /** See format/heads.ts. */
  runPageCount?: number
  /** Of its running attempts, by token. They are read from rows of their own. */
  runningLogs?: Map<number, string>
}

export const RUN_FLAGS = { triggered: 1, counted: 2 }

type StoredAsItIs =
  | 'scheduledTime'
  | 'attempt'
  | 'formerTokens'
  | 'losses'
  | 'retriedAt'
  | 'attemptsBefore'
  | 'confirmedTo'
  | 'place'
  | 'isTriggered'
  | 'isCounted'
  | 'isOutdated'
  | 'saved'
  | 'callbackTimeoutMs'

export interface StoredRun extends Pick<Run, StoredAsItIs>, Pick<Terms, 'timeoutMs' | 'expiresAt'> {
  /** The row of the current attempt. It has been dispatched if it is at or behind its lane's cursor. */
  position: RowPosition
  /** As of when the head was last written. A lease has anything later. */
  start: AttemptStart | null
  /** Before format 3, only a held run had this. */
  dueAt: number | null
  /** Null before format 3. */
  maxAttempts: number | null
}

/** An open run that is held keeps a row, for its content, at the end of time. */
export function isHeld({ position, dueAt }: StoredRun): boolean {
  return position.fireAt >= TIME_MAX && dueAt !== null
}

/** From when a job's run is held back by other jobs, and not by its own time. Null if it is not. */
export function heldBackFrom(head: StoredHead): number | null {
  const { dependencies, next, isPaused } = head
  // A parent of an ordered key keeps its row while it waits for its children's commands.
  const isHeld = dependencies && next && !isPaused && (!next.position || callWaitOf(head))
  return isHeld ? Math.max(dependencies.since, next.scheduledTime) : null
}

/** The success of a job's only run, stored apart from the job's head. */
export interface Success extends Pick<
  Attempt,
  'owner' | 'startedAt' | 'finishedAt' | 'result' | 'logs' | 'isResultDropped'
> {
  /** When the job's retention ends. */
  expiresAt: number
}

export interface StoredFailedRun extends Pick<
  FailedRun,
  'failedAt' | 'sequence' | 'code' | 'error' | 'place' | 'saved'
> {
  lane: string
  /** Of its last attempt. */
  row: DueRow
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
