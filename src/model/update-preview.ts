// The coming runs of a stored job, as an update would leave them. It follows shard/core/job/schedule/starts.ts.
import type { CalendarsByName } from './calendars'
import { checkedDefinition } from './checked-definition'
import { type Changes, changesSchedule, isSameRepeat, isSameSchedule, recurs } from './definition'
import type { JobView } from './job-view'
import { newJobCountsFrom } from './schedule'
import { type Preview, previewSchedule, timedJobOf } from './schedule-preview'
import { plannedTimeAfterEdit } from './zone-change'

/** Throws a Rejection if the schedule would not be valid. */
export function previewUpdate(
  view: JobView,
  changes: Changes,
  calendars: CalendarsByName,
  { now, countMax }: { now: number; countMax: number },
): Preview {
  const job = timedJobOf(view)
  const { id, definition: stored, createdAt } = job
  const definition = checkedDefinition(id, changes, { stored, isUpdate: true, calendars, createdAt, now })
  const plannedTime = view.next_scheduled_time === null ? null : Date.parse(view.next_scheduled_time)
  const keepsTime = isSameSchedule(definition, stored) && !changesSchedule({ delayMs: changes.delayMs }, stored)
  if (!recurs(definition)) {
    const runAt = (keepsTime ? plannedTime : definition.runAt) ?? now + (definition.delayMs ?? 0)
    return previewSchedule({ ...job, definition: { ...definition, runAt } }, calendars, { after: now, countMax })
  }

  const [hasRun, isSame] = [view.runs > 0, isSameRepeat(definition, stored)]
  let first: number | null = null
  // Resuming a job skips what came due while it was paused.
  if (plannedTime !== null && (plannedTime > now || (keepsTime && view.status !== 'PAUSED'))) {
    first = keepsTime ? plannedTime : plannedTimeAfterEdit(job, definition, plannedTime, hasRun)
  }
  const from = first === null ? (hasRun && isSame ? now : newJobCountsFrom(definition, now)) : first - 1
  const after = keepsTime ? from : Math.max(from, latestUsedTimeOf(view))
  const runsLeft = (definition.maxRuns ?? Infinity) - (isSame ? view.runs : 0)
  const preview = previewSchedule({ ...job, definition }, calendars, { after, now, countMax })
  return { ...preview, runs: preview.runs.slice(0, Math.max(runsLeft, 0)) }
}

/** No schedule goes back to a time that has had its run. */
function latestUsedTimeOf({ scheduled_time, next_scheduled_time, last_run }: JobView): number {
  const times = [scheduled_time === next_scheduled_time ? null : scheduled_time, last_run?.scheduled_time]
  return Math.max(...times.map((time) => (time ? Date.parse(time) : 0)))
}
