// What a schedule will do, in words and in times, for `duewheel next`, `GET /next` and the plan of `duewheel apply`.
import { type CalendarsByName, usableCalendar } from './calendars'
import { withOldTimes } from './checked-definition'
import { readCommand } from './command'
import { defineJob, recurs, viewOfDefinition } from './definition'
import type { Definition } from './job-fields'
import type { JobView, NoStartCode } from './job-view'
import { scheduleZoneOf, zoneOf } from './job-zone'
import { invalidField } from './rejection'
import { startsFrom } from './run-starts'
import { recurrenceOf, rruleOf, type TimedJob } from './schedule'
import { Cron } from './time/cron'
import { cronInWords, shortMonthsWarning } from './time/cron-words'
import { ruleInWords, shortMonthsWarningOfRule } from './time/rrule/words'
import { formatWithZone } from './time/time'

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
  'expire_after',
]

export interface PreviewedRun {
  scheduledTime: number
  /** Later than the scheduled time if the run has a spread, or waits for its calendar. */
  startsAt: number
}

export interface Preview {
  words: string
  /** Those that would be skipped or would expire are left out. */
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
export function timedJobOf(job: JobView): TimedJob {
  const withZone = (time: string | null): string | null => time && formatWithZone(Date.parse(time), job.start_zone)
  const values = {
    ...Object.fromEntries(PREVIEW_FIELDS.map((name) => [name, job[name as keyof JobView]])),
    start_at: withZone(job.start_at),
    run_at: withZone(job.run_at),
    delay: job.delay ?? (recurs(job) || job.run_at ? null : '0s'),
  }
  const definition = definitionToPreview(job.job_id, values)
  return {
    id: job.job_id,
    definition: job.keeps_old_times ? withOldTimes(definition, job) : definition,
    createdAt: Date.parse(job.created_at),
  }
}

/** The first runs that are scheduled after a time. Throws a Rejection if the job's calendar cannot be used. */
export function previewSchedule(
  job: TimedJob,
  calendars: CalendarsByName,
  { after, countMax, now = after }: { after: number; countMax: number; now?: number },
): Preview {
  const { calendar: ref, runAt, delayMs, maxRuns, keepsOldTimes } = job.definition
  const zone = zoneOf(job.definition) ?? (keepsOldTimes ? 'UTC' : null)
  const calendar = ref === null ? null : usableCalendar(calendars, ref, zone, now)
  const recurrence = recurrenceOf(job)
  const first = recurrence ? recurrence.next(after) : (runAt ?? job.createdAt + (delayMs ?? 0))
  const runs: PreviewedRun[] = []
  const codes = new Set<NoStartCode>()
  for (const { scheduledTime, start } of startsFrom(job, first, { calendar, now })) {
    if (typeof start === 'string') codes.add(start)
    else if (start !== null) runs.push({ scheduledTime, startsAt: start })
    if (runs.length >= Math.min(countMax, maxRuns ?? Infinity)) break
  }
  const warnings = scheduleWarnings(job)
  if (codes.has('expired')) {
    warnings.push(
      recurrence
        ? 'Runs that would expire before they could start are left out.'
        : 'It would expire before it could start.',
    )
  } else if (runs.length === 0 && codes.size > 0) warnings.push('The calendar is closed at all of the coming times.')
  return { words: scheduleInWords(job), runs, warnings }
}
