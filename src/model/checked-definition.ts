// The definition that a command gives a job, in the light of the job that is stored and of the namespace's calendars.
import { type CalendarsByName, existingCalendar, findCalendar } from './calendars'
import { type Changes, defineJob, viewOfDefinition } from './definition'
import type { Definition, DefinitionView } from './job-fields'
import { isSameTimezone, scheduleZoneOf, zoneOf } from './job-zone'
import { timezoneOf } from './schedule'
import { updatedDefinition } from './updated-definition'

export interface DefinitionContext {
  /** The job's definition so far, if the job exists. */
  stored?: Definition
  /** Whether the changes apply to `stored`, instead of replacing it. */
  isUpdate: boolean
  calendars: CalendarsByName
  /** Of the job, if it exists. */
  createdAt?: number
  now: number
}

/** Throws a Rejection if the fields do not fit together, or if the job cannot use its calendar. */
export function checkedDefinition(jobId: string, changes: Changes, context: DefinitionContext): Definition {
  const { stored, isUpdate, calendars, now } = context
  const createdAt = context.createdAt ?? now
  const given =
    isUpdate && stored
      ? updatedDefinition({ id: jobId, definition: stored, createdAt }, changes)
      : defineJob(jobId, changes, undefined, createdAt)
  const definition = stored?.keepsOldTimes ? withOldTimes(given, viewOfDefinition(stored)) : given
  const { calendar } = definition
  if (calendar === null) return definition

  if (changes.calendar) existingCalendar(calendars, calendar).refuseIfNeverOpen(now, timezoneOf(definition))
  // A job that has the calendar and no zone already can still be changed in other ways.
  const wasSoBefore = stored?.calendar === calendar && zoneOf(stored) === null && (isUpdate || definition.keepsOldTimes)
  if (!wasSoBefore) findCalendar(calendars, calendar)?.refuseIfZoneIsMissing(zoneOf(definition))
  return definition
}

/**
 * Formats 1 and 2 took a day as 24 hours, and ignored the zone in `start_at` and `run_at`. To read the same words by
 * today's rules would move such a job's runs, and could bill a month twice. So it keeps the old rules for as long as it
 * is given the same interval, start and `timezone`.
 */
export function withOldTimes(given: Definition, stored: DefinitionView): Definition {
  const old = { ...given, countsDays: false, startZone: null, keepsOldTimes: true }
  const view = viewOfDefinition(old)
  const isSameStart = view.start_at === stored.start_at && view.run_at === stored.run_at
  const isSameSchedule = isSameStart && view.every === stored.every && isSameTimezone(view, stored)
  // The old rules had no `dst` for days. Another calendar takes its zone from the start, where that moves no interval.
  const asksForNewRules =
    (given.dst !== null && view.dst === null) ||
    (JSON.stringify(view.calendar) !== JSON.stringify(stored.calendar) &&
      (given.cron !== null || scheduleZoneOf(given) === null))
  return isSameSchedule && !asksForNewRules ? old : given
}
