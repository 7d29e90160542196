// Makes a whole job from a stored head of any format.

import { recurs } from '../../../model/definition'
import { keyOfJobId } from '../../../model/job-id'
import { fireTimeOf } from '../../../model/schedule'
import { TIME_MAX } from '../../../model/time/time'
import { addToHistory, isFailure } from '../job/attempts/history'
import {
  type Attempt,
  type ContentRef,
  DUE,
  type Job,
  newRun,
  type Place,
  pushRecent,
  type Run,
  tokenOf,
  UNJUDGED,
} from '../job/job'
import { closeRound, isCancelledByDependency } from '../job/links/outcomes'
import type { Timetable } from '../queue/lanes/timetable'
import type { Lease, Leases } from '../queue/leases'
import { knownRunOf, type QueueState } from '../queue/queue-state'
import type { DueRow, RowPosition } from '../queue/rows'
import { storedContent } from './contents'
import { RUN_FLAGS, type StoredHead, type StoredRun, type Success } from './stored'

/** The row that a run has in the store. */
export interface RunRow {
  run: Run
  position: RowPosition
}

/** The head itself becomes the job, which spares a copy. Its stored runs stay as they are until `reconcile`. */
export function loadJob(head: StoredHead, due: Timetable<DueRow>, rows: RunRow[] = []): Job {
  const { next, contentAt, openRuns, links, definition } = head
  const content = storedContent(contentAt ?? { parkedId: head.id })
  const runs: Run[] = []
  const add = (run: Run, position: RowPosition | null): void => {
    runs.push(run)
    if (!position) return
    rows.push({ run, position })
    if (run.state.is !== 'running') setStateByRow(run, position, due)
    run.place ??= placeBeforeFormat3(head.id, run.scheduledTime, position)
  }
  for (const stored of openRuns) {
    const { position } = stored
    add(
      openRunOf(head, stored, due.nameAt(position), position.sequence === contentAt?.sequence ? content : null),
      position,
    )
  }
  for (const [index, time] of head.pendingRunTimes.entries()) {
    const has = (flag: number): boolean => ((head.pendingRunFlags[index] ?? 0) & flag) !== 0
    add({ ...newRun('pending', time), isTriggered: has(RUN_FLAGS.triggered), isCounted: has(RUN_FLAGS.counted) }, null)
  }
  if (next) {
    const run = newRun('next', next.scheduledTime)
    run.dueAt = fireTimeOf(head, next.scheduledTime)
    run.place = next.place
    run.saved = next.saved
    add(run, next.position)
  }
  const job = Object.assign(head, { runs, content, isRemoved: false })

  // Earlier formats have no last run, and count all of a parent's children together.
  job.lastRun ??= lastRunInHistory(head)
  const hasRun = openRuns.length + job.history.length > 0 && !next && !isCancelledByDependency(job)
  if (links?.round === 0 && !links.lastRound && definition.children !== null && hasRun) closeRound(job)
  return job
}

/** Adds what has been heard of the job's attempts since its head was written. `logs` is by token. */
export function markRunningAttempts(job: Job, leases: Leases, logs?: ReadonlyMap<number, string>): void {
  for (const run of job.runs) {
    const lease = leases.get(tokenOf(run) ?? NaN)
    if (lease) markRunning(run, lease, logs?.get(lease.sequence))
  }
}

export function markRunning(run: Run, { sequence, startedAt, owner, progress }: Lease, logs?: string): void {
  if (run.state.is !== 'running') {
    run.state = { is: 'running', token: sequence, start: { at: startedAt, owner, progress, logs: null } }
  }
  const { start } = run.state
  start.progress = progress ?? start.progress
  start.logs = logs ?? start.logs
}

function openRunOf(head: StoredHead, stored: StoredRun, lane: string, jobContent: ContentRef | null): Run {
  const { scheduledTime, position, start, timeoutMs, expiresAt, attempt, attemptsBefore } = stored
  const maxAttempts = stored.maxAttempts ?? Math.max(attemptsBefore + head.definition.maxAttempts, attempt)
  return {
    scheduledTime,
    stage: 'open',
    state: start ? { is: 'running', token: position.sequence, start } : UNJUDGED,
    terms: { lane, maxAttempts, timeoutMs, expiresAt, content: jobContent ?? storedContent(position) },
    place: stored.place,
    attempt,
    dueAt: stored.dueAt ?? (position.isPostponed ? scheduledTime : position.fireAt),
    retriedAt: stored.retriedAt,
    // Before format 3, a trigger showed only in that the pause had not held the run.
    isTriggered: stored.isTriggered || (head.isPaused && stored.dueAt === null),
    isCounted: stored.isCounted,
    isOutdated: stored.isOutdated,
    formerTokens: stored.formerTokens,
    losses: stored.losses,
    attemptsBefore,
    confirmedTo: stored.confirmedTo,
    saved: stored.saved,
    callbackTimeoutMs: stored.callbackTimeoutMs,
  }
}

/** Why a run is held is not stored, since the gates say that again at every input. */
function setStateByRow(run: Run, position: RowPosition, due: Timetable<DueRow>): void {
  const { fireAt, isPostponed, sequence } = position
  if (due.hasTaken(position)) run.state = { is: 'queued', token: sequence }
  else if (position.place && fireAt >= TIME_MAX) {
    run.state = { is: 'held', by: { reason: 'unjudged', keepsPlace: true } }
  } else if (isPostponed && fireAt > due.now) run.state = { is: 'held', by: { reason: 'unjudged', until: fireAt } }
  else if (fireAt < TIME_MAX || run.dueAt >= TIME_MAX) run.state = DUE
  if (isPostponed && run.state.is !== 'held') run.dueAt = fireAt
}

function placeBeforeFormat3(jobId: string, scheduledTime: number, { place, sequence }: RowPosition): Place | null {
  if (keyOfJobId(jobId) === null) return null
  return { at: Math.min(place?.orderAt ?? Infinity, scheduledTime), arrival: place?.arrival ?? sequence }
}

function lastRunInHistory({ history, openRuns }: StoredHead): Job['lastRun'] {
  const hasEnded = ({ scheduledTime }: Attempt): boolean => !openRuns.some((run) => run.scheduledTime === scheduledTime)
  const last = history.findLast(
    (attempt) => (attempt.outcome === 'succeeded' || isFailure(attempt)) && hasEnded(attempt),
  )
  return last ? { scheduledTime: last.scheduledTime, status: isFailure(last) ? 'FAILED' : 'SUCCEEDED' } : null
}

/** The sequence number under which a success may be stored that the head does not show. */
export function possibleSuccessOf(state: QueueState, { next, definition }: StoredHead): number | null {
  const position = next?.position
  if (!position || recurs(definition) || !state.due.hasTaken(position)) return null
  return knownRunOf(state, position.sequence) ? null : position.sequence
}

/** Gives the head that `endRun` would have left, had the success not been stored in a row of its own. */
export function applyStoredSuccess(
  head: StoredHead,
  { expiresAt, owner, startedAt, finishedAt, result, logs, isResultDropped }: Success,
): void {
  const { scheduledTime } = head.next!
  head.next = head.alertChore = null
  head.runCount++
  head.ending = { status: 'SUCCEEDED', expiresAt }
  head.lastRun = { scheduledTime, status: 'SUCCEEDED' }
  pushRecent(head.endedRuns, { scheduledTime, attempts: 1, wasCancelled: false })
  const nothingElse = { error: null, stack: null, wasHandedBack: false }
  addToHistory(head.history, {
    scheduledTime,
    attempt: 1,
    owner,
    startedAt,
    finishedAt,
    outcome: 'succeeded',
    result,
    logs,
    isResultDropped,
    ...nothingElse,
  })
}
