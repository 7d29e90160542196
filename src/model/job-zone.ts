// Which time zone a job has, what follows that zone, and how a job that is read back shows it.
import type { Definition, DefinitionView } from './job-fields'
import { zoneInCron } from './time/cron-dialects'
import { DAY_MS, HOUR_MS } from './time/duration'
import { zoneInRule } from './time/rrule/rrule'
import { formatWithOffset } from './time/time'
import { isOffset } from './time/zone'

/** The job's `timezone`, which a cron expression or a repeat rule can give too. */
export function givenTimezoneOf({
  timezone,
  cron,
  rrule,
}: Pick<Definition, 'timezone' | 'cron' | 'rrule'>): string | null {
  return timezone ?? (cron ? zoneInCron(cron) : rrule ? zoneInRule(rrule) : null)
}

/** The zone for the job's calendar: a name, or an offset such as `+09:00`. Null if the job has none. */
export function zoneOf(definition: Definition): string | null {
  return givenTimezoneOf(definition) ?? definition.startZone
}

/** The zone on whose wall clock the job recurs. Null for a one-off job, and for an interval of a fixed length. */
export function scheduleZoneOf(definition: Definition): string | null {
  if (definition.cron !== null) return givenTimezoneOf(definition) ?? 'UTC'
  const zone = zoneOf(definition)
  if (needsWallClock(definition)) return zone ?? 'UTC'
  // At a fixed offset every day has 24 hours.
  return definition.countsDays && zone !== null && !isOffset(zone) ? zone : null
}

/** The zone in `start_at` or `run_at`, if any of the job's times depend on it. */
export function usedStartZoneOf(definition: Definition): string | null {
  const { startZone, calendar, cron } = definition
  if (startZone === null || givenTimezoneOf(definition) !== null) return null
  return calendar !== null || (cron === null && scheduleZoneOf(definition) !== null) ? startZone : null
}

/** Whether it counts months or has a repeat rule. Both need a wall clock, so with no zone they use UTC's. */
function needsWallClock({ every, rrule }: Definition): boolean {
  return rrule !== null || (every !== null && typeof every === 'object')
}

function isWholeDays(every: Definition['every']): every is number {
  return typeof every === 'number' && every % DAY_MS === 0
}

/**
 * Spells a view's zone, and the fields that depend on it, so that the view can be sent back as the same job. Two
 * definitions that mean the same are spelled the same.
 */
export function showZone(view: DefinitionView, definition: Definition): void {
  const { cron, every, runAt, startAt, calendar, countsDays, keepsOldTimes } = definition
  const [givenZone, startZone] = [givenTimezoneOf(definition), usedStartZoneOf(definition)]
  // `timezone` takes no offset, and it would move a cron expression too.
  const isInStart = startZone !== null && (isOffset(startZone) || cron !== null)
  // Shown as "UTC", a calendar's missing zone would come back as a choice.
  const showsUtc = (cron !== null || needsWallClock(definition)) && (calendar === null || keepsOldTimes)
  view.timezone = isInStart ? null : (givenZone ?? startZone ?? (showsUtc ? 'UTC' : null))
  view.start_zone = isInStart ? startZone : null
  if (isInStart && runAt !== null) view.run_at = formatWithOffset(runAt, startZone)
  if (isInStart && startAt !== null) view.start_at = formatWithOffset(startAt, startZone)

  if (isWholeDays(every)) {
    const clocksMayChange = view.timezone !== null && view.timezone !== 'UTC'
    if (clocksMayChange && !countsDays) view.every = `${every / HOUR_MS}h`
    if (!clocksMayChange && definition.dst === null) view.dst = null
  }
  const couldDiffer = isWholeDays(every) || (givenZone === null && (needsWallClock(definition) || calendar !== null))
  view.keeps_old_times = keepsOldTimes && couldDiffer
}

/** No `timezone` is the same as UTC, except to a calendar, whose hours need a zone. */
export function isSameTimezone(left: DefinitionView, right: DefinitionView): boolean {
  if (left.timezone === right.timezone) return true
  const noneMeansUtc = left.calendar === null || left.keeps_old_times || right.keeps_old_times
  return noneMeansUtc && (left.timezone ?? 'UTC') === (right.timezone ?? 'UTC')
}
