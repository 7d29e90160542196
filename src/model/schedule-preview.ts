// What a schedule will do, in words and in times, for `duewheel next`, `GET /next` and the plan of `duewheel apply`.
import type { Calendar } from './calendar'
import { type CalendarsByName, usableCalendar } from './calendars'
import { readCommand } from './command'
import { defineJob, viewOfDefinition } from './definition'
import type { Definition } from './job-fields'
import { scheduleZoneOf, zoneOf } from './job-zone'
import { invalidField } from './rejection'
import { fireTimeOf, isSkippedBy, recurrenceOf, startAtOpening, type TimedJob, timezoneOf } from './schedule'
import { Cron } from './time/cron'
import { cronInWords, shortMonthsWarning } from './time/cron-words'

/** Bounds the search for a run that a calendar does not skip. */
const SKIPS_IN_A_ROW_MAX = 20_000

/** The job fields that say when runs start. */
export const PREVIEW_FIELDS = [
  'cron',
  'every',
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

function scheduleInWords(jobId: string, definition: Definition): string {
  const { cron, every, timezone, dst } = definition
  if (cron !== null) return cronInWords(Cron.parse(cron, timezone, dst, jobId))
  if (every === null) return 'Once'
  const zone = scheduleZoneOf(definition)
  return `Every ${viewOfDefinition(definition).every}${zone === null ? '' : ` (${zone})`}`
}

export function scheduleWarnings(jobId: string, { cron, timezone }: Pick<Definition, 'cron' | 'timezone'>): string[] {
  const warning = cron === null ? null : shortMonthsWarning(Cron.parse(cron, timezone, null, jobId))
  return warning === null ? [] : [warning]
}

/** Checks the fields as a command's are checked. */
export function definitionToPreview(jobId: string, values: Record<string, unknown>): Definition {
  if ((values.cron ?? values.every ?? values.run_at ?? values.delay) === undefined) {
    throw invalidField('cron', 'is required, unless every is given')
  }
  return defineJob(
    jobId,
    readCommand(jobId || 'job', { values: { ...values, type: 'any' }, payload: undefined }).changes,
  )
}

/** The first runs that are scheduled after a time. Throws a Rejection if the job's calendar cannot be used. */
export function previewSchedule(
  job: TimedJob,
  calendars: CalendarsByName,
  { after, countMax }: { after: number; countMax: number },
): Preview {
  const { id, definition } = job
  const timezone = timezoneOf(definition)
  const calendar =
    definition.calendar === null ? null : usableCalendar(calendars, definition.calendar, zoneOf(definition), after)
  const warnings = scheduleWarnings(id, definition)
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
  return { words: scheduleInWords(id, definition), runs, warnings }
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
