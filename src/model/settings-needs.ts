import { type Command, givesWholeJob } from './command'
import { defineJob } from './definition'
import { timezoneOf } from './schedule'

/** What a command asks of the namespace's settings. */
export interface SettingsNeeds {
  /** Without `timezone`, the calendar is read in the zone of the stored job, which only a server knows. */
  calendar?: { ref: string; timezone?: string }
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
    calendar: calendar ? { ref: calendar, timezone: definition && timezoneOf(definition) } : undefined,
    targetTopic: target?.topic,
    priorityType: hasPriority ? (definition?.type ?? changes.type ?? undefined) : undefined,
  }
}
