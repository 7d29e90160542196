// What becomes of a recurring job's occurrences when the shard was down. A clock that jumps forward looks the same, so
// a job records the spans that it skips. rewind.ts explains how those are used if the clock is put right.
import { LIMITS } from '../../../model/limits'
import { MISFIRE_AFTER_MS } from '../../../model/live-config'
import { fireTimeOf } from '../../../model/schedule'
import { DAY_MS } from '../../../model/time/duration'
import { missedTimesToRun } from '../../../model/time/policies'
import type { Recurrence } from '../../../model/time/recurrence'
import type { DueRow, Job, RowPosition } from '../state'
import type { CoreState, EventDetails, Step } from '../step'
import { hasUnendedRun, runsLeft } from './job-times'
import { pushRecent, reopenIfCancelled, skipRun } from './runs'

/** If a clock stays ahead for longer than this, the occurrences that it skipped are not brought back. */
const REWIND_WINDOW_MS = 30 * DAY_MS

/** When the shard last came back, or the type from a pause. */
export function resumedAtOf({ checkpoint, typeConfigs }: CoreState, type: string): number {
  return Math.max(checkpoint.resumedAt, Math.min(typeConfigs.get(type)?.resumedAt ?? 0, checkpoint.activeAt))
}

export function isFromBeforeOutage(memory: CoreState, position: RowPosition): boolean {
  return position.fireAt < resumedAtOf(memory, memory.due.typeAt(position)) - MISFIRE_AFTER_MS
}

export function isMissed(memory: CoreState, position: RowPosition, row: Pick<DueRow, 'recurs'>): boolean {
  return row.recurs && isFromBeforeOutage(memory, position)
}

export function isMissedTime(step: Step, job: Job, time: number): boolean {
  return fireTimeOf(job, time) < resumedAtOf(step.core, job.definition.type) - MISFIRE_AFTER_MS && runsLeft(job) > 0
}

/** Whether an occurrence was missed, and commands from before the shard came back may still change what follows. */
export function misfireAwaitsCommands(step: Step, job: Job, time: number): boolean {
  const resumedAt = resumedAtOf(step.core, job.definition.type)
  if (step.commandsUpTo >= resumedAt || !isMissedTime(step, job, time)) return false
  step.core.gate.want('commands', resumedAt)
  return true
}

/**
 * The job's next run from this occurrence on, once its policy has dealt with any that were missed. The policy goes
 * only as far as the job's commands have been applied, so the result can be a missed occurrence still.
 */
export function firstToRun(step: Step, job: Job, recurrence: Recurrence, wantedTime: number): number | null {
  const first = firstUnused(job, recurrence, wantedTime)
  const until = Math.min(resumedAtOf(step.core, job.definition.type), step.commandsUpTo)
  if (first > until || !isMissedTime(step, job, first)) return first

  const policy = job.definition.misfire ?? 'once'
  const room = Math.min(LIMITS.waitingRuns - job.waiting.length, runsLeft(job))
  const times = missedTimesToRun(policy, recurrence, first, until, room)
  const following = policy === 'once' ? times.pop()! : recurrence.next(until)
  const kept = times[0] ?? following ?? until + 1
  if (kept !== first) {
    const error = `this run and all others before ${new Date(kept).toISOString()} were missed while none could be dispatched`
    skipOccurrences(step, job, first, kept, { next_run_at: times[0] ?? following ?? undefined, code: 'misfire', error })
  }
  for (const time of times) {
    if (firstUnused(job, recurrence, time) !== time || (time !== first && hasUnendedRun(job, time))) continue
    reopenIfCancelled(step, job, time)
    job.waiting.push(time)
    job.runCount++
    markUsedUpTo(job, time)
  }
  return following && firstUnused(job, recurrence, following)
}

/** Skips the occurrences from `first` up to `until`. One event stands for them all, however many they are. */
export function skipOccurrences(step: Step, job: Job, first: number, until: number, details: EventDetails): void {
  reopenIfCancelled(step, job, first)
  job.earliestTime = Math.min(job.earliestTime, first)
  skipRun(step, job, first, details)
  markUsedUpTo(job, first)
  recordSkippedSpan(step, job, first + 1, until)
}

export function recordSkippedSpan(step: Step, job: Job, from: number, until: number): void {
  // Whatever lies before the frontier has run, or is in a span already.
  const span = { from: Math.max(from, job.frontier ?? 0), until }
  if (span.from >= span.until) return
  pushRecent(job.passedOver, span)
  step.addChore('rewind', step.now + REWIND_WINDOW_MS, job.id)
}

/** These occurrences have been backfilled, so a rewound job must not come to them again. */
export function recordBackfill(job: Job, first: number, last: number): void {
  for (const { from, until } of job.passedOver.splice(0)) {
    if (from < first) pushRecent(job.passedOver, { from, until: Math.min(until, first) })
    if (until > last + 1) pushRecent(job.passedOver, { from: Math.max(from, last + 1), until })
  }
}

/** The job has come to this occurrence, so a rewind must never bring it there again. */
export function markUsedUpTo(job: Job, scheduledTime: number): void {
  if (job.frontier === null) return endSpansAt(job, scheduledTime)
  job.passedOver = job.passedOver
    .map(({ from, until }) => ({ from: Math.max(from, scheduledTime + 1), until }))
    .filter(({ from, until }) => from < until)
  if (scheduledTime >= job.frontier) job.frontier = null
}

/** An edit can take a job back into a span that it has skipped. If it skips the rest again, that makes a new span. */
function endSpansAt(job: Job, time: number): void {
  if (job.passedOver.length === 0) return
  job.passedOver = job.passedOver
    .map(({ from, until }) => ({ from, until: Math.min(until, time) }))
    .filter(({ from, until }) => from < until)
}

/** The first occurrence from this one on that has not been run ahead of its time. */
export function firstUnused(job: Job, recurrence: Recurrence, scheduledTime: number, frontier = job.frontier): number {
  if (frontier === null || scheduledTime >= frontier) return scheduledTime
  const candidates = job.passedOver.flatMap(({ from, until }) => {
    const first = recurrence.next(Math.max(from, scheduledTime) - 1)
    return first !== null && first < until ? first : []
  })
  return Math.min(recurrence.next(frontier - 1) ?? frontier, ...candidates)
}
