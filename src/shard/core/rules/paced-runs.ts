// What the rules tell the key scheduler about the runs of paced types.
import type { Report } from '../../../model/events'
import { LIMITS } from '../../../model/limits'
import { splitLaneName } from '../../../model/target'
import { TIME_MAX } from '../../../model/time/time'
import { isPaced } from '../../../model/type-settings'
import type { Entry } from '../queue/lanes/lane'
import { tenantKeyOf, NO_KEY, queueIdOf } from '../queue/keyed/state'
import type { DueRow, Job, QueuePlace, RowPosition } from '../state'
import type { CoreState, RowOptions, Step } from '../step'
import { messageBytes } from './dispatch'

export function isPacedLane({ typeConfigs }: CoreState, lane: string): boolean {
  return typeConfigs.size > 0 && isPaced(typeConfigs.get(splitLaneName(lane).type))
}

export function isOrdered({ keyScheduler }: CoreState, type: string, jobId: string): boolean {
  return keyScheduler.keys.limitsOf(type, tenantKeyOf(jobId)).ordered !== false
}

/** Where a new row goes in its key's queues. Null if it goes in its lane, as the run of a paused job does too. */
export function placeOf(
  core: CoreState,
  job: Job,
  lane: string,
  { scheduledTime, attempt }: DueRow,
  wantedAt: number,
  { isRetry = false, arrival }: RowOptions,
): QueuePlace | null {
  if (wantedAt >= TIME_MAX || !isPacedLane(core, lane)) return null
  const queue = queueIdOf(job.definition.priority ?? 'normal', isRetry)
  arrival ??= core.nextSequence()
  if (isRetry || !isOrdered(core, splitLaneName(lane).type, job.id)) return { queue, orderAt: wantedAt, arrival }
  // A spread would shuffle an ordered key's runs. A reopened run was ahead of all others that have its time.
  const wasAhead = attempt > 1 && scheduledTime <= core.due.now
  return { queue, orderAt: wasAhead ? Math.max(scheduledTime - 1, 0) : scheduledTime, arrival }
}

export function joinKeyQueue({ due, keyScheduler: { keys } }: CoreState, entry: Entry<DueRow>): void {
  const { jobId, scheduledTime, attempt, recurs, expiresAt, calendar, target } = entry.row
  const bytes = target ? Math.max(messageBytes(entry.row), 1) : 0
  const row = { jobId, scheduledTime, attempt, recurs, expiresAt, calendar, messageBytes: bytes }
  keys.update(due.typeAt(entry.position), tenantKeyOf(jobId), (key) => keys.addRun(key, { ...entry, row }))
}

export function leaveKeyQueue({ due, keyScheduler: { keys } }: CoreState, jobId: string, position: RowPosition): void {
  keys.update(due.typeAt(position), tenantKeyOf(jobId), (key) => keys.removeRun(key, position))
}

/** Makes the job's whole key wait, if the report asks for that. A hold never shortens an earlier one. */
export function holdKeyIfAsked({ core, now }: Step, type: string, report: Report | undefined, delayMs: number): void {
  if (!report?.hold_key || !isPacedLane(core, type)) return
  const until = Math.min(now + delayMs, TIME_MAX)
  core.keyScheduler.keys.update(type, tenantKeyOf(report.job_id), (key, limits) => {
    if (!limits.apply || until <= (key.record.hold?.until ?? now)) return
    key.record.hold = { from: now, until }
    key.isChanged = true
  })
}

export function liftKeyHold({ core }: Step, { id, definition: { type } }: Job): void {
  if (!isPacedLane(core, type)) return
  core.keyScheduler.keys.update(type, tenantKeyOf(id), (key) => {
    key.isChanged ||= key.record.hold !== null
    key.record.hold = null
  })
}

/** A run has failed for good. On a strictly ordered type, that holds its key. */
export function holdKeyForFailure(
  { core: { keyScheduler }, now }: Step,
  type: string,
  jobId: string,
  scheduledTime: number,
): void {
  if (keyScheduler.keys.limitsOf(type, tenantKeyOf(jobId)).ordered !== 'strict') return
  keyScheduler.keys.update(type, tenantKeyOf(jobId), (key) => {
    // Several can fail together only just after the type has become ordered.
    if (key.record.failedRuns.length >= LIMITS.remembered) return
    key.record.failedRuns.push({ jobId, scheduledTime, failedAt: now })
    key.isChanged = true
  })
}

/** A failed run has been retried, dismissed or forgotten. */
export function releaseKeyFromFailure({ keyScheduler }: CoreState, type: string, jobId: string, time: number): void {
  if (tenantKeyOf(jobId) === NO_KEY) return
  keyScheduler.keys.update(type, tenantKeyOf(jobId), (key) => {
    const index = key.record.failedRuns.findIndex((run) => run.jobId === jobId && run.scheduledTime === time)
    if (index < 0) return
    key.record.failedRuns.splice(index, 1)
    key.isChanged = true
  })
}
