import { runKey } from '../../../model/events'
import { Cron } from '../../../model/time/cron'
import { between, every, type Recurrence } from '../../../model/time/recurrence'
import { TIME_MAX } from '../../../model/time/time'
import { stableFraction } from '../../../support/stable-hash'
import type { Job } from '../state'

export type TimedJob = Pick<Job, 'id' | 'definition' | 'createdAt'>

/** With no regard for `start_at` and `end_at`. Null for a one-off job. */
export function unboundedRecurrenceOf({ id, definition, createdAt }: TimedJob): Recurrence | null {
  const { cron, everyMs, timezone, dst, startAt } = definition
  if (cron !== null) return Cron.parse(cron, timezone, dst, id)
  return everyMs === null ? null : every(everyMs, startAt ?? createdAt)
}

export function recurrenceOf(job: TimedJob): Recurrence | null {
  const { startAt, endAt } = job.definition
  const recurrence = unboundedRecurrenceOf(job)
  return recurrence && (startAt !== null || endAt !== null)
    ? between(recurrence, startAt ?? 0, endAt ?? TIME_MAX)
    : recurrence
}

/** When a run is dispatched: its time, and its share of any spread. */
export function fireTimeOf({ id, definition: { spreadMs } }: TimedJob, scheduledTime: number): number {
  if (spreadMs === null) return scheduledTime
  return Math.min(scheduledTime + Math.floor(stableFraction(runKey(id, scheduledTime)) * spreadMs), TIME_MAX)
}

/** Whether the job has a run of that time that has not ended. */
export function hasUnendedRun({ runs, waiting, next }: Job, time: number): boolean {
  return (
    next?.scheduledTime === time || waiting.includes(time) || runs.some(({ scheduledTime }) => scheduledTime === time)
  )
}

export function runsLeft({ definition, runCount }: Job): number {
  return (definition.maxRuns ?? Infinity) - runCount
}
