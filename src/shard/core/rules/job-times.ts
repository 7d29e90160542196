import { runKey } from '../../../model/events'
import { Rejection } from '../../../model/rejection'
import { expiryOf, timezoneOf } from '../../../model/schedule'
import type { Job, RowCalendar } from '../state'
import type { Step } from '../step'

/** Whether the job has a run of that time that has not ended. */
export function hasUnendedRun({ runs, waiting, next }: Job, time: number): boolean {
  return (
    next?.scheduledTime === time || waiting.includes(time) || runs.some(({ scheduledTime }) => scheduledTime === time)
  )
}

export function runsLeft({ definition, runCount }: Job): number {
  return (definition.maxRuns ?? Infinity) - runCount
}

export function hasExpired({ now }: Pick<Step, 'now'>, { definition }: Job, scheduledTime: number): boolean {
  return (expiryOf(definition, scheduledTime) ?? Infinity) < now
}

export function refuseExpiredRun(step: Step, job: Job, scheduledTime: number): void {
  if (!hasExpired(step, job, scheduledTime)) return
  const advice = 'schedule the job anew, with a later time or a longer expire_after'
  throw new Rejection('conflict', `the run ${runKey(job.id, scheduledTime)} has expired: ${advice}`)
}

export function rowCalendarOf({ definition }: Job, maySkip: boolean): RowCalendar | null {
  return definition.calendar === null ? null : { ref: definition.calendar, timezone: timezoneOf(definition), maySkip }
}
