// `alert_after`. It holds nothing back and ends nothing: it only says, once for each run, that the run is overdue.

import { recurs } from '../../../../model/definition'
import { LIMITS } from '../../../../model/limits'
import { type OverdueReason, overdueText } from '../../../../model/overdue'
import { DAY_MS } from '../../../../model/time/duration'
import { TIME_MAX } from '../../../../model/time/time'
import { type Context, pauseScopeOf } from '../context'
import { detailsOf, emit } from '../events'
import { type Job, type JobRecord, type Run, type RunEnding, typeOfRun } from '../job'
import { DEPENDENCY_FAILED } from '../links/outcomes'
import type { Alerts } from './types'

/** A missed run is named for this long, unless its job succeeds or is seen to sooner. */
const MISSED_SHOWN_MS = DAY_MS

/** The first time at which the job's alerts could change with no input. Null if there is none. */
export function nextAlertAt(job: Job): number | null {
  const { definition, alerts } = job
  if (definition.alertAfterMs === null) return null
  let at = alerts?.missed ? alerts.missed.at + MISSED_SHOWN_MS : Infinity
  for (const run of unannouncedRunsOf(job)) at = Math.min(at, deadlineOf(job, run))
  return at < TIME_MAX ? at : null
}

/**
 * Call it just before the run ends, so that the first event with a final status is the ending, which has the result.
 * `reportedAt` is its worker's time for the end.
 */
export function alertOnEnding(
  job: Job,
  run: Run,
  ending: RunEnding,
  reportedAt: number | undefined,
  context: Context,
): void {
  if (job.definition.alertAfterMs === null) return
  const [alerts, { scheduledTime }] = [alertsOf(job), run]
  const endedAt = Math.min(reportedAt ?? Infinity, context.now)
  if (ending.outcome === 'succeeded') Object.assign(alerts, { missed: null, lastSuccessAt: endedAt })
  const reason = reasonOfEnding(ending, endedAt > deadlineOf(job, run))
  if (reason === null || alerts.announcedTimes.includes(scheduledTime)) return
  announceOverdue(job, run, reason, context)
  if (reason !== 'late') alerts.missed = { scheduledTime, reason, at: context.now }
}

/** An operator has dismissed the run, or has cancelled its job. Returns the run's time, if it had a finding. */
export function forgetMissedRun({ alerts }: Job, scheduledTime = alerts?.missed?.scheduledTime): number | undefined {
  if (!alerts || alerts.missed?.scheduledTime !== scheduledTime) return undefined
  alerts.missed = null
  return scheduledTime
}

/** Call it after each input. It drops what is over, and brings `overdueSince` up to date. */
export function tidyAlerts(job: Job, { now }: Context): void {
  if (job.definition.alertAfterMs === null) job.alerts = null
  const { alerts } = job
  if (!alerts) return
  const [unended, { announcedTimes, missed }] = [new Set(job.runs.map((run) => run.scheduledTime)), alerts]
  if (missed && (missed.at + MISSED_SHOWN_MS <= now || unended.has(missed.scheduledTime))) alerts.missed = null
  const recentFrom = announcedTimes.length - LIMITS.remembered
  alerts.announcedTimes = announcedTimes.filter((time, index) => index >= recentFrom || unended.has(time))
  const earliest = Math.min(...announcedTimes.filter((time) => unended.has(time)))
  alerts.overdueSince = earliest < Infinity ? earliest : (alerts.missed?.scheduledTime ?? null)
}

/** Whether the job has a metric of its last success. */
export function isWatched({ definition, ending }: JobRecord): boolean {
  return definition.alertAfterMs !== null && recurs(definition) && !ending
}

/** A job that got its `alert_after` later has only its history to tell. */
export function lastSuccessOf({ alerts, history }: JobRecord): number | null {
  return alerts?.lastSuccessAt ?? history.findLast(({ outcome }) => outcome === 'succeeded')?.finishedAt ?? null
}

function alertsOf(job: Job): Alerts {
  return (job.alerts ??= { announcedTimes: [], overdueSince: null, missed: null, lastSuccessAt: lastSuccessOf(job) })
}

export function deadlineOf({ definition }: Job, { scheduledTime }: Run): number {
  return scheduledTime + (definition.alertAfterMs ?? Infinity)
}

export function unannouncedRunsOf({ runs, alerts }: Job): Run[] {
  const announced = alerts && new Set(alerts.announcedTimes)
  return announced ? runs.filter(({ scheduledTime }) => !announced.has(scheduledTime)) : runs
}

export function announceOverdue(job: Job, run: Run, code: OverdueReason, context: Context): void {
  alertsOf(job).announcedTimes.push(run.scheduledTime)
  const pause = job.isPaused ? null : pauseScopeOf(typeOfRun(job, run), context)
  const error = `the run is overdue: it ${overdueText(code, pause)}`
  emit('run.overdue', job, { ...detailsOf(job, run), code, error }, context)
}

/** A cancel is somebody's wish, and so is a day off in a calendar. Neither is news. */
function reasonOfEnding({ outcome, code }: RunEnding, isPastDeadline: boolean): OverdueReason | null {
  if (outcome === 'succeeded') return isPastDeadline ? 'late' : null
  if (outcome === 'cancelled') return code === DEPENDENCY_FAILED ? 'dependency_failed' : null
  return code === 'calendar' ? null : outcome
}
