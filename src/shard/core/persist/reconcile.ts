// The rules change only a job. Its rows, chores and counts follow here, from the difference between the job as
// it was read and as it is now. So no rule can leak a row, or leave one live by mistake.

import { recurs } from '../../../model/definition'
import { keyOfJobId } from '../../../model/job-id'
import type { Wakeup } from '../job/gates/gate'
import { isFirstTry, type Job, type Run, tokenOf } from '../job/job'
import { wakeupsOf } from '../job/wakeups'
import { kindOfLane } from '../queue/chores'
import { isPacedLane, knownRunOf } from '../queue/queue-state'
import { dueRowBytes, type RowPosition } from '../queue/rows'
import { reconcileAlertChore } from './alert-chore'
import type { CoreState } from './core-state'
import { indexedTimesOf, reindex } from './job-indexes'
import { fingerprintOfPlan, planRow, type RowPlan } from './row-plan'
import { RUN_FLAGS, type StoredHead } from './stored'
import type { LoadedJob, WorkingSet } from './working-set'

export function reconcile(workingSet: WorkingSet, loaded: LoadedJob, now: number): void {
  const { id, job, before } = loaded
  if (!loaded.isTouched) {
    if (job) workingSet.count(job as Job & StoredHead, 1)
    return
  }
  const alertChore = reconcileAlertChore(workingSet.core, job, before?.alertChore ?? null)
  if (job) (job as Job & StoredHead).alertChore = alertChore
  const positions = job ? job.runs.map((run) => positionOf(workingSet, loaded, job, run)) : []
  const contentAt = job && storeContent(workingSet, loaded, job, positions)
  if (before) releaseRows(workingSet, loaded, positions, contentAt)
  if (before?.contentAt === null && (!job || contentAt)) workingSet.contents.parked.set(id, null)

  const head = job && headOf(job, positions, contentAt)
  if (head ?? before) workingSet.heads.set(id, head)
  reindex(workingSet, id, before?.indexed, head && indexedTimesOf(head))
  if (!job) return
  workingSet.count(head!, 1)
  addWakeups(workingSet, job, before?.wakeups ?? [], now)
}

/** The row that the run has, or else a new one. */
function positionOf(workingSet: WorkingSet, loaded: LoadedJob, job: Job, run: Run): RowPosition | null {
  const stored = loaded.before?.rows.find((row) => row.run === run)
  if (tokenOf(run) !== null) return stored!.position
  if (run.state.is === 'due' || run.terms) {
    run.place ??=
      keyOfJobId(job.id) === null ? null : { at: run.scheduledTime, arrival: workingSet.core.nextSequence() }
  }
  const plan = planRow(job, run)
  if (!plan) return null
  const isSame = stored?.content === plan.terms.content && stored.fingerprint === fingerprintOfPlan(plan)
  if (isSame) return stored.position
  // A row never lies in the past, so an overdue run's new row looks as if it had only just come due.
  if (isFirstTry(run) && (stored ?? recurs(job.definition))) noteIfLate(workingSet.core, plan.lane, plan.startsAt)
  return addRow(workingSet, loaded, job, run, plan)
}

function addRow({ core, contents }: WorkingSet, loaded: LoadedJob, job: Job, run: Run, plan: RowPlan): RowPosition {
  const { now } = core.due
  const { startsAt, terms } = plan
  const position = core.queue.reserve(job.id, plan, loaded.keptInLane !== run)
  // A run that is due already can go in this step, which spares a job for now a second commit.
  const skipsInputBarrier =
    !plan.isRetry && startsAt <= loaded.commandsUpTo && !core.inputWaits.progress.commands.hasUnapplied

  contents.whenRead(terms.content, () => {
    const row = contents.rowOf(job.id, plan.scheduledTime, plan.attempt, terms)
    row.recurs = plan.recurs
    row.isOnlyRun = plan.isOnlyRun
    row.parent = plan.parent
    row.alertChore = plan.alertChore
    row.checkpoint = plan.checkpoint
    row.callback = plan.callback
    row.calendar = plan.calendar
    if (!position.place && Math.max(startsAt, now) < position.fireAt) row.dueAt = Math.max(startsAt, now)
    contents.rows.stored.set(position.sequence, row)
    core.queue.add({ position, row, bytes: dueRowBytes(row), skipsInputBarrier })
  })
  return position
}

/** A paced run may be held back for as long as its key is, so the watermark does not wait for it. */
function noteIfLate(core: CoreState, lane: string, dueAt: number): void {
  if (dueAt < core.due.now && !isPacedLane(core, lane)) core.watermark.noteLatePlan(dueAt, core.due.now)
}

/** Finds a row that has the job's content. If there is none, it parks the content under the job's id and returns null. */
function storeContent(
  { core, contents }: WorkingSet,
  { before }: LoadedJob,
  job: Job,
  positions: (RowPosition | null)[],
): RowPosition | null {
  const index = job.runs.findLastIndex(
    ({ terms }, index) => positions[index] && (!terms || terms.content === job.content),
  )
  if (index >= 0) return positions[index]!
  if (before?.content === job.content) {
    const { contentAt } = before
    // A row that has not been dispatched would fire. One of a cancelled job would keep a lane that may have been mistyped.
    if (!contentAt || (core.due.hasTaken(contentAt) && job.ending?.status !== 'CANCELLED')) return contentAt
  }
  contents.whenRead(job.content, (content) => contents.parked.set(job.id, content))
  return null
}

/** Deletes the rows that the job no longer points to, and forgets the attempts that are over. */
function releaseRows(
  { core }: WorkingSet,
  { id, job, before }: LoadedJob,
  positions: (RowPosition | null)[],
  contentAt: RowPosition | null,
): void {
  const indexOf = ({ sequence }: RowPosition): number => positions.findIndex((other) => other?.sequence === sequence)
  const removeIfUnused = (position: RowPosition): void => {
    if (indexOf(position) < 0 && position.sequence !== contentAt?.sequence) core.queue.remove(id, position)
  }
  const { rows, contentAt: formerContentAt } = before!
  for (const { position } of rows) {
    const state = job?.runs[indexOf(position)]?.state.is
    const known = knownRunOf(core, position.sequence)
    if (known) known.isOnlyRun = false
    if (state !== 'queued') core.queuedRuns.remove(position.sequence)
    if (state !== 'running') core.leases.end(position.sequence)
    if (position.place && state === undefined) core.keyScheduler.noteEnded(position.sequence)
    removeIfUnused(position)
  }
  if (formerContentAt && !rows.some(({ position }) => position.sequence === formerContentAt.sequence)) {
    removeIfUnused(formerContentAt)
  }
}

/** The job itself becomes the head, which spares a copy. */
function headOf(job: Job, positions: (RowPosition | null)[], contentAt: RowPosition | null): StoredHead {
  const head: StoredHead = Object.assign(job, {
    openRuns: [],
    pendingRunTimes: [],
    pendingRunFlags: [],
    next: null,
    contentAt,
  })
  for (const [index, run] of job.runs.entries()) {
    const { scheduledTime, place, saved, stage } = run
    const position = positions[index] ?? null
    if (stage === 'next') head.next = { scheduledTime, position, place, saved }
    else if (stage === 'pending') {
      head.pendingRunTimes.push(scheduledTime)
      head.pendingRunFlags.push((run.isTriggered ? RUN_FLAGS.triggered : 0) + (run.isCounted ? RUN_FLAGS.counted : 0))
    } else {
      const { maxAttempts, timeoutMs, expiresAt } = run.terms!
      const start = run.state.is === 'running' ? run.state.start : null
      head.openRuns.push({ ...run, maxAttempts, timeoutMs, expiresAt, start, position: position! })
    }
  }
  return head
}

function addWakeups({ core, newChores }: WorkingSet, job: Job, withChore: readonly Wakeup[], now: number): void {
  for (const { lane, at, againMs } of wakeupsOf(job, core.calendars)) {
    if (withChore.some((other) => other.lane === lane && other.at === at)) continue
    if (at > now) newChores.add(lane, at, job.id)
    else if (againMs !== null) newChores.add(lane, now + againMs, job.id)
    if (kindOfLane(lane) === 'plan') noteIfLate(core, job.definition.type, at)
  }
}
