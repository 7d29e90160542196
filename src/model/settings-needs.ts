import { existingCalendar, usableCalendar } from './calendars'
import { type Command, givesWholeJob } from './command'
import { defineJob } from './definition'
import { zoneOf } from './job-zone'
import type { LiveConfig } from './live-config'
import { refusePriorityIfOptedOut } from './type-settings'

/** What a command asks of the namespace's settings. */
export interface SettingsNeeds {
  /** `jobZone` is null for a job with no zone. An update leaves it out, since only a server knows the stored job. */
  calendar?: { ref: string; jobZone?: string | null }
  targetTopic?: string
  /** The type, if the command gives a priority. */
  priorityType?: string
}

/** Null for the usual command, which asks nothing. */
export function needsOf(jobId: string, { op, changes }: Command): SettingsNeeds | null {
  const { calendar, target, priority } = changes
  const hasPriority = priority != null && priority !== 'normal'
  if (!calendar && !target && !hasPriority) return null
  const definition = givesWholeJob(op) ? defineJob(jobId, changes) : undefined
  return {
    calendar: calendar ? { ref: calendar, jobZone: definition && zoneOf(definition) } : undefined,
    targetTopic: target?.topic,
    priorityType: hasPriority ? (definition?.type ?? changes.type ?? undefined) : undefined,
  }
}

/** Throws the Rejection that a shard would give for the command's calendar or priority. It does not check the target. */
export function refuseUnmetNeeds({ calendar, priorityType }: SettingsNeeds, config: LiveConfig, now: number): void {
  if (priorityType !== undefined) refusePriorityIfOptedOut(priorityType, config.types.get(priorityType))
  if (!calendar) return
  if (calendar.jobZone === undefined) existingCalendar(config.calendars.byName, calendar.ref)
  else usableCalendar(config.calendars.byName, calendar.ref, calendar.jobZone, now)
}
