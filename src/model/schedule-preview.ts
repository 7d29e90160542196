// What a schedule will do, in words and in times, for `duewheel next`, `GET /next` and the plan of `duewheel apply`.
import type { Calendar } from './calendar'
import { type CalendarsByName, usableCalendar } from './calendars'
import { readCommand } from './command'
import { defineJob, viewOfDefinition } from './definition'
import type { Definition } from './job-fields'
import type { JobView } from './job-view'
import { scheduleZoneOf, zoneOf } from './job-zone'
import { invalidField } from './rejection'
import { fireTimeOf, isSkippedBy, recurrenceOf, rruleOf, startAtOpening, type TimedJob, timezoneOf } from './schedule'
import { Cron } from './time/cron'
import { cronInWords, shortMonthsWarning } from './time/cron-words'
import { ruleInWords, shortMonthsWarningOfRule } from './time/rrule/words'
import { formatWithZone } from './time/time'

/** Bounds the search for a run that a calendar does not skip. */
const SKIPS_IN_A_ROW_MAX = 20_000

/** The job fields that say when runs start. */
export const PREVIEW_FIELDS = [
  'cron',
  'every',
  'rrule',
  'run_at',
  'delay',
  'timezone',
  'start_at',
  'end_at',
  'max_runs',
  'spread',
  'dst',
  'calendar',
]

export interface PreviewedRun {
  scheduledTime: number
  /** Later than the scheduled time if the run has a spread, or waits for its calendar. */
  startsAt: number
}

export interface Preview {
  words: string
  /** Those that the calendar skips are left out. */
  runs: PreviewedRun[]
  warnings: string[]
}

export function scheduleInWords(job: TimedJob): string {
  const { id: jobId, definition } = job
  const { cron, every, timezone, dst } = definition
  if (cron !== null) return cronInWords(Cron.parse(cron, timezone, dst, jobId))
  if (definition.rrule !== null) return ruleInWords(rruleOf(job))
  if (every === null) return 'Once'
  const zone = scheduleZoneOf(definition)
  return `Every ${viewOfDefinition(definition).every}${zone === null ? '' : ` (${zone})`}`
}

export function scheduleWarnings(job: TimedJob): string[] {
  const { cron, rrule, timezone } = job.definition
  const ofRule = rrule === null ? null : shortMonthsWarningOfRule(rruleOf(job))
  const warning = cron === null ? ofRule : shortMonthsWarning(Cron.parse(cron, timezone, null, job.id))
  return warning === null ? [] : [warning]
}

/** Checks the fields as a command's are checked. */
export function definitionToPreview(jobId: string, values: Record<string, unknown>): Definition {
  if ((values.cron ?? values.every ?? values.rrule ?? values.run_at ?? values.delay) === undefined) {
    throw invalidField('cron', 'is required, unless every or rrule is given')
  }
  return defineJob(
    jobId,
    readCommand(jobId || 'job', { values: { ...values, type: 'any' }, payload: undefined }).changes,
  )
}

/** The schedule of a job that has been read back. */
export function timedJobOf({ job_id: id, created_at, start_at, start_zone, ...job }: JobView): TimedJob {
  const { cron, every, rrule, timezone } = job
  const start = start_at && formatWithZone(Date.parse(start_at), start_zone)
  const definition = definitionToPreview(id, { cron, every, rrule, timezone, start_at: start })
  return { id, definition, createdAt: Date.parse(created_at) }
}

/** The first runs that are scheduled after a time. Throws a Rejection if the job's calendar cannot be used. */
export function previewSchedule(
  job: TimedJob,
  calendars: CalendarsByName,
  { after, countMax }: { after: number; countMax: number },
): Preview {
  const { definition } = job
  const timezone = timezoneOf(definition)
  const calendar =
    definition.calendar === null ? null : usableCalendar(calendars, definition.calendar, zoneOf(definition), after)
  const warnings = scheduleWarnings(job)
  const runs: PreviewedRun[] = []
  let skipsInARow = 0
  for (const scheduledTime of timesAfter(job, after)) {
    const isSkipped = calendar !== null && isSkippedBy(calendar, timezone, scheduledTime)
    const startsAt = isSkipped ? null : startOf(job, calendar, scheduledTime)
    skipsInARow = startsAt === null ? skipsInARow + 1 : 0
    if (startsAt !== null) runs.push({ scheduledTime, startsAt })
    if (runs.length >= Math.min(countMax, definition.maxRuns ?? Infinity) || skipsInARow >= SKIPS_IN_A_ROW_MAX) break
  }
  if (runs.length === 0 && skipsInARow > 0) warnings.push('The calendar is closed at all of the coming times.')
  return { words: scheduleInWords(job), runs, warnings }
}

function* timesAfter(job: TimedJob, after: number): Generator<number, void, void> {
  const { runAt, delayMs } = job.definition
  const recurrence = recurrenceOf(job)
  if (!recurrence) return yield runAt ?? job.createdAt + (delayMs ?? 0)
  for (let time = recurrence.next(after); time !== null; time = recurrence.next(time)) yield time
}

function startOf(job: TimedJob, calendar: Calendar | null, scheduledTime: number): number | null {
  const { id: jobId, definition } = job
  const fireAt = fireTimeOf(job, scheduledTime)
  const hours = calendar?.hoursIn(timezoneOf(definition))
  if (!hours || hours.isOpen(fireAt)) return fireAt
  return startAtOpening(hours, fireAt, { jobId, scheduledTime, spreadMs: definition.spreadMs })
}
