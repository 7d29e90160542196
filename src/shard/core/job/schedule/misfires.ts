// What becomes of a recurring job's occurrences when the shard was down. A clock that jumps forward looks the same, so
// a job records the spans that it skips. rewind.ts explains how those are used if the clock is put right.

import { LIMITS } from '../../../../model/limits'
import { MISFIRE_AFTER_MS } from '../../../../model/live-config'
import { fireTimeOf } from '../../../../model/schedule'
import { missedTimesToRun } from '../../../../model/time/policies'
import type { Recurrence } from '../../../../model/time/recurrence'
import type { Context } from '../context'
import { endRun, reopenIfCancelled } from '../end-run'
import { begunTimesOf, type Job, newRun, pushRecent, putRun, type RunEnding, runsLeft, runsOf, type Span } from '../job'

export function isMissed(job: Job, dueAt: number, context: Context): boolean {
  return dueAt < context.resumedAtOf(job.definition.type) - MISFIRE_AFTER_MS && runsLeft(job) > 0
}

/**
 * The job's next run from this occurrence on, once its policy has dealt with any that were missed. The policy goes
 * only as far as the job's commands have been applied, so the result can be a missed occurrence still.
 */
export function firstToRun(job: Job, recurrence: Recurrence, wantedTime: number, context: Context): number | null {
  const first = firstUnused(job, recurrence, wantedTime)
  const until = Math.min(context.resumedAtOf(job.definition.type), context.commandsUpTo)
  if (first > until || !isMissed(job, fireTimeOf(job, first), context)) return first

  const policy = job.definition.misfire ?? 'once'
  const room = Math.min(LIMITS.waitingRuns - runsOf(job, 'pending').length, runsLeft(job))
  const times = missedTimesToRun(policy, recurrence, first, until, room)
  const following = policy === 'once' ? times.pop()! : recurrence.next(until)
  const kept = times[0] ?? following ?? until + 1
  if (kept !== first) {
    const error = `this run and all others before ${new Date(kept).toISOString()} were missed while none could be dispatched`
    skipSpan(
      job,
      first,
      kept,
      { outcome: 'skipped', code: 'misfire', error, nextRunAt: times[0] ?? following },
      context,
    )
  }
  const begunTimes = begunTimesOf(job)
  for (const time of times) {
    if (firstUnused(job, recurrence, time) !== time || begunTimes.has(time)) continue
    reopenIfCancelled(job, time, context)
    putRun(job, newRun('pending', time), 'pending').isCounted = true
    job.runCount++
    markUsedUpTo(job, time)
  }
  return following && firstUnused(job, recurrence, following)
}

/** Ends an occurrence that never began. The caller plans the job's next run afterwards. */
export function skipOccurrence(job: Job, scheduledTime: number, ending: RunEnding, context: Context): void {
  reopenIfCancelled(job, scheduledTime, context)
  job.earliestTime = Math.min(job.earliestTime, scheduledTime)
  endRun(job, newRun('next', scheduledTime), ending, context)
  markUsedUpTo(job, scheduledTime)
}

/** Skips the occurrences from `first` up to `until`. One event stands for them all, however many they are. */
export function skipSpan(job: Job, first: number, until: number, ending: RunEnding, context: Context): void {
  skipOccurrence(job, first, ending, context)
  recordSkippedSpan(job, first + 1, until)
}

export function recordSkippedSpan(job: Job, from: number, until: number): void {
  // Whatever lies before the frontier has run, or is in a span already.
  const span = { from: Math.max(from, job.frontier ?? 0), until }
  if (span.from < span.until) pushRecent(job.skippedSpans, span)
}

/** These occurrences have been backfilled, so a rewound job must not come to them again. */
export function recordBackfill({ skippedSpans }: Job, first: number, last: number): void {
  for (const { from, until } of skippedSpans.splice(0)) {
    if (from < first) pushRecent(skippedSpans, { from, until: Math.min(until, first) })
    if (until > last + 1) pushRecent(skippedSpans, { from: Math.max(from, last + 1), until })
  }
}

/**
 * Takes an occurrence out of the job's skipped spans, so that no rewind runs it again. A job that is rewound is working
 * through its spans, so it keeps their parts after the occurrence. Any other job has been moved back into a span by an
 * edit, and will come to the later part by itself, so it keeps the parts before.
 */
export function markUsedUpTo(job: Job, time: number): void {
  const { skippedSpans, frontier } = job
  if (frontier !== null && time >= frontier) job.frontier = null
  if (skippedSpans.length === 0) return
  const rest = ({ from, until }: Span): Span =>
    frontier === null ? { from, until: Math.min(until, time) } : { from: Math.max(from, time + 1), until }
  job.skippedSpans = skippedSpans.map(rest).filter(({ from, until }) => from < until)
}

/** The first occurrence from this one on that has not been run ahead of its time. */
export function firstUnused(job: Job, recurrence: Recurrence, scheduledTime: number, frontier = job.frontier): number {
  if (frontier === null || scheduledTime >= frontier) return scheduledTime
  const candidates = job.skippedSpans.flatMap(({ from, until }) => {
    const first = recurrence.next(Math.max(from, scheduledTime) - 1)
    return first !== null && first < until ? first : []
  })
  return Math.min(recurrence.next(frontier - 1) ?? frontier, ...candidates)
}
