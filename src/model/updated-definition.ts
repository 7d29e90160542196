// What an `update` makes of a definition. It changes only what it names, although a job's fields depend on each other.
import { type Changes, defineJob, recurs } from './definition'
import { LINK_FIELDS } from './dependencies'
import type { Definition } from './job-fields'
import { givenTimezoneOf, scheduleZoneOf, usedStartZoneOf } from './job-zone'
import { invalidField } from './rejection'
import { checkedZoneOfRule } from './rrule-checks'
import type { TimedJob } from './schedule'
import { zoneInCron } from './time/cron-dialects'
import { defaultStartOf, namesInstants, parseRuleText } from './time/rrule/rrule'
import { formatWithZone, zoneWrittenIn } from './time/time'
import { isOffset } from './time/zone'
import { sameWallTime } from './zone-change'

/** Throws a Rejection if the fields do not fit together. */
export function updatedDefinition(job: TimedJob, changes: Changes): Definition {
  const { id, definition: stored, createdAt } = job
  refuseLostLinks(stored, changes)
  const zone = shownTimezoneOf(stored)
  // The job shows the zone of its start as its `timezone`, so resetting that must take this zone away too.
  const isZoneReset =
    changes.timezone === null && zone !== null && stored.startZone !== null && !isOffset(stored.startZone)
  const base = isZoneReset ? { ...stored, startZone: null } : stored
  const implied = zone !== null && wouldLoseZone(stored, changes) ? { ...changes, timezone: zone } : changes
  const definition = defineJob(id, implied, base, createdAt)
  const moved = changes.timezone === undefined ? null : timesInNewZone(job, definition, changes)
  return moved ? defineJob(id, { ...implied, ...moved }, base, createdAt) : definition
}

/** A job that silently stopped waiting would run before its inputs are ready, and a parent would wait for ever. */
function refuseLostLinks(stored: Definition, changes: Changes): void {
  const name = recurs(changes) && LINK_FIELDS.find((name) => stored[name] !== null && changes[name] === undefined)
  if (!name) return
  throw invalidField(name, 'is set, and a recurring job cannot have it: to drop it, reset it in the same update')
}

function shownTimezoneOf(definition: Definition): string | null {
  const zone = givenTimezoneOf(definition) ?? (definition.cron === null ? usedStartZoneOf(definition) : null)
  return zone === null || isOffset(zone) ? null : zone
}

/** Whether the job has its zone from an expression, a rule or a start, and gets a schedule that would not have it. */
function wouldLoseZone(stored: Definition, changes: Changes): boolean {
  const { cron = null, rrule = null, every, runAt, delayMs, startAt } = changes
  if (stored.timezone !== null || changes.timezone !== undefined) return false
  if ((cron ?? rrule ?? every ?? runAt ?? delayMs ?? null) === null) return false
  const ownZone =
    cron === null ? ((rrule && checkedZoneOfRule(rrule, null)) ?? zoneWrittenIn(runAt ?? startAt)) : zoneInCron(cron)
  // A start's zone outlasts the start, but a cron expression does not count in it.
  return ownZone === null && (cron !== null || givenTimezoneOf(stored) !== null)
}

/** The job's start and end at the same wall times in its new zone, as far as the update does not give them. */
function timesInNewZone(job: TimedJob, updated: Definition, changes: Changes): Changes | null {
  const { definition: stored } = job
  const [from, to] = [scheduleZoneOf(stored), scheduleZoneOf(updated)]
  if (from === null || to === null || from === to) return null
  const startAt = stored.startAt ?? (updated.cron === null ? impliedStartOf(job, from) : null)
  if (updated.rrule !== null && changes.rrule === undefined && namesInstants(updated.rrule)) {
    throw invalidField(
      'timezone',
      "would move the rule's DTSTART or EXDATE, which has a zone of its own, to another day or time: give the rrule too",
    )
  }
  const moved: Changes = {}
  if (startAt !== null && changes.startAt === undefined) {
    moved.startAt = formatWithZone(
      sameWallTime(startAt, from, to),
      updated.timezone === null ? updated.startZone : null,
    )
  }
  if (stored.endAt !== null && changes.endAt === undefined) {
    moved.endAt = formatWithZone(sameWallTime(stored.endAt, from, to), null)
  }
  return moved
}

/** What a job with no `start_at` counts from. Null if its expression or its rule says it all. */
function impliedStartOf({ definition: { every, rrule }, createdAt }: TimedJob, zone: string): number | null {
  if (every !== null) return createdAt
  return rrule === null || parseRuleText(rrule).start ? null : defaultStartOf(rrule, zone, createdAt)
}
