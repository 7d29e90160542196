// When a job's runs are due, and when they start. The shards and the previews both use these functions.
import { stableFraction } from '../support/stable-hash'
import type { Calendar } from './calendar'
import { runKey } from './events'
import type { Definition } from './job-fields'
import { scheduleZoneOf, zoneOf } from './job-zone'
import { inField } from './rejection'
import { Cron } from './time/cron'
import { MINUTE_MS } from './time/duration'
import { periodOfMonths } from './time/months'
import type { OpeningHours } from './time/opening-hours'
import { between, every, type Recurrence } from './time/recurrence'
import { defaultStartOf, Rrule } from './time/rrule/rrule'
import { TIME_MAX } from './time/time'
import { everyOnWallClock, periodOfDays } from './time/wall-clock'
import { DEFAULT_DST } from './time/wall-search'
import { Zone } from './time/zone'

/** How far in the past a new job's `start_at` may be, and still have its run. */
export const LATE_START_MAX_MS = MINUTE_MS

export interface TimedJob {
  id: string
  definition: Definition
  createdAt: number
}

/** The zone in which the job's calendar is read, unless that has its own: a name, or an offset such as `+09:00`. */
export function timezoneOf(definition: Definition): string {
  return zoneOf(definition) ?? 'UTC'
}

/** For a job that has an `rrule`. Throws a Rejection if the rule cannot be followed from the job's start. */
export function rruleOf({ definition, createdAt }: Omit<TimedJob, 'id'>): Rrule {
  const [text, zone] = [definition.rrule!, scheduleZoneOf(definition)!]
  return inField('rrule', () =>
    Rrule.parse(text, zone, definition.dst, definition.startAt ?? defaultStartOf(text, zone, createdAt)),
  )
}

/** With no regard for `start_at` and `end_at`. Null for a one-off job. */
export function unboundedRecurrenceOf({ id, definition, createdAt }: TimedJob): Recurrence | null {
  const { cron, every: interval, timezone, dst, startAt } = definition
  if (cron !== null) return Cron.parse(cron, timezone, dst, id)
  if (definition.rrule !== null) return rruleOf({ definition, createdAt })
  if (interval === null) return null
  const anchor = startAt ?? createdAt
  const zone = scheduleZoneOf(definition)
  if (typeof interval === 'number' && zone === null) return every(interval, anchor)
  const period = typeof interval === 'number' ? periodOfDays(interval) : periodOfMonths(interval)
  return everyOnWallClock(period, anchor, Zone.of(zone!), dst ?? DEFAULT_DST)
}

export function recurrenceOf(job: TimedJob): Recurrence | null {
  const { startAt, endAt } = job.definition
  const recurrence = unboundedRecurrenceOf(job)
  return recurrence && (startAt !== null || endAt !== null)
    ? between(recurrence, startAt ?? 0, endAt ?? TIME_MAX)
    : recurrence
}

/**
 * A new job's first run is its first occurrence after this instant. A `start_at` of "now" is a little in the past by the
 * time that its command is sent, and must still have its run.
 */
export function newJobCountsFrom({ startAt }: Definition, sentAt: number): number {
  return startAt !== null && startAt <= sentAt && sentAt - startAt <= LATE_START_MAX_MS ? startAt - 1 : sentAt
}

/** When a run is dispatched: its time, and its share of any spread. */
export function fireTimeOf({ id, definition: { spreadMs } }: TimedJob, scheduledTime: number): number {
  if (spreadMs === null) return scheduledTime
  return Math.min(scheduledTime + shareOfSpread(id, scheduledTime, spreadMs), TIME_MAX)
}

function shareOfSpread(jobId: string, scheduledTime: number, spreadMs: number): number {
  return Math.floor(stableFraction(runKey(jobId, scheduledTime)) * spreadMs)
}

/** No attempt of the run starts after this. Null if the job's runs do not expire. */
export function expiryOf({ expireAfterMs }: Definition, scheduledTime: number): number | null {
  return expireAfterMs === null ? null : Math.min(scheduledTime + expireAfterMs, TIME_MAX)
}

/** Skipping goes by the scheduled time, so neither a spread nor a late shard changes which runs are skipped. */
export function isSkippedBy(calendar: Calendar, timezone: string, scheduledTime: number): boolean {
  return calendar.view.if_closed === 'skip' && !calendar.hoursIn(timezone).isOpen(scheduledTime)
}

/**
 * When a run starts that waits from this time on for its calendar. Null if the calendar never opens. The spread counts
 * from the opening, and is cut to the length of the open period, or the run could miss every opening.
 */
export function startAtOpening(
  hours: OpeningHours,
  from: number,
  run: { jobId: string; scheduledTime: number; spreadMs: number | null },
): number | null {
  const period = hours.periodFrom(from)
  if (!period) return null
  const spreadMs = Math.min(run.spreadMs ?? 0, period.closesAt - period.opensAt)
  return period.opensAt + (spreadMs > 0 ? shareOfSpread(run.jobId, run.scheduledTime, spreadMs) : 0)
}
