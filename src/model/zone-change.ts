// A recurring job that is given another zone keeps its wall times: "the 1st at midnight" stays that, on other clocks.
import { isSameRepeat } from './definition'
import type { Definition } from './job-fields'
import { scheduleZoneOf } from './job-zone'
import { recurrenceOf, type TimedJob } from './schedule'
import { DAY_MS, HOUR_MS } from './time/duration'
import { TIME_MAX } from './time/time'
import { Zone } from './time/zone'

/** A day on which the clocks go forward. */
const SHORTEST_DAY_MS = 23 * HOUR_MS

/** When the clocks of `to` show what those of `from` show at `time`. */
export function sameWallTime(time: number, from: string, to: string): number {
  if (from === to) return time
  const [wall, zone] = [time + Zone.of(from).offsetAt(time), Zone.of(to)]
  const moved = zone.instantsAt(wall)[0] ?? wall - zone.offsetAt(wall - DAY_MS)
  return Math.min(Math.max(moved, 0), TIME_MAX)
}

/**
 * Where the job's planned run goes, if an edit keeps the job's wall times. To count from the present instead would bill
 * a month twice after a move to the west, and leave one out after a move to the east. Null for any other edit, and for
 * a job that runs more often than daily, which should neither fall silent for hours nor catch up on them.
 */
export function plannedTimeAfterEdit(
  job: TimedJob,
  edited: Definition,
  plannedTime: number,
  hasRun: boolean,
): number | null {
  const { definition: old } = job
  const [from, to] = [scheduleZoneOf(old), scheduleZoneOf(edited)]
  // A cron job that has not run has no sequence to go on with.
  if (from === null || to === null || !isSameRepeat(old, edited) || (old.cron !== null && !hasRun)) return null
  const keepsStart =
    edited.startAt === old.startAt ||
    (old.startAt === null ? from !== to : edited.startAt === sameWallTime(old.startAt, from, to))
  if (!keepsStart || JSON.stringify(old.dst) !== JSON.stringify(edited.dst)) return null

  const time = sameWallTime(plannedTime, from, to)
  const recurrence = recurrenceOf({ id: job.id, createdAt: job.createdAt, definition: edited })!
  return recurrence.next(time - SHORTEST_DAY_MS) === time &&
    (recurrence.next(time) ?? Infinity) >= time + SHORTEST_DAY_MS
    ? time
    : null
}
