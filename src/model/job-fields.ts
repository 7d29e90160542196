// Each field of a job's definition, once. Validation, defaults, comparison, the JSON Schema, the OpenAPI document, the
// job as it is read back, command-line flags, CSV columns and exports are all derived from this table.
// CONTRIBUTING.md lists the few other places that a new field needs.
import { CALENDAR_KIND } from './calendar'
import { AFTER_KIND, CHILDREN_KIND, JOB_ID_KIND } from './dependencies'
import { choiceKind, countKind, durationKind, type Field, type FieldKind, textKind, TIME_KIND } from './field-kinds'
import { readType } from './field-readers'
import { BACKOFF_KIND, DST_KIND, INTERVAL_KIND, scheduleKind, TARGET_KIND } from './job-field-kinds'
import { PRIORITIES } from './key-settings'
import { LIMITS } from './limits'
import { DEFAULT_BACKOFF } from './time/backoff'
import { DEFAULT_DST, type Dst } from './time/wall-search'
import { MINUTE_MS, SECOND_MS } from './time/duration'
import { MISFIRE_POLICIES, OVERLAP_POLICIES } from './time/policies'

export interface JobField extends Field {
  /** The field's name in a `Definition`, and so in the store. */
  property: string
  /** Set if the field says when the job runs. A job has at most one such field. */
  isSchedule?: true
  /** The field applies only to jobs with this kind of schedule, and is rejected for other jobs. */
  onlyWith?:
    'cron, every or rrule' | 'cron, rrule, every in months, or every in days with a timezone' | 'a one-off schedule'
  /** Set if a definition always has a value for the field. Other fields are null unless they are given. */
  isAlwaysSet?: true
  /** Whether a value is the same as leaving the field out, such as a `spread` of 0. Such a value is stored as null. */
  meansNone?(value: never): boolean
}

/**
 * Keyed by the name that commands use. Add new fields at the end: `duewheel import` hashes the fields in this order to
 * make job ids.
 */
export const JOB_FIELDS = {
  type: {
    property: 'type',
    kind: textKind('type', (_, value) => readType(value), { pattern: `^[A-Za-z0-9._-]{1,${LIMITS.typeLength}}$` }),
    description: 'Which workers run the job.',
    isAlwaysSet: true,
  },
  run_at: {
    property: 'runAt',
    kind: TIME_KIND,
    description: 'Run once, at this time. Its zone or offset counts for a calendar, if the job has no timezone.',
    isSchedule: true,
  },
  delay: {
    property: 'delayMs',
    kind: durationKind(),
    description: 'Run once, this long after the command was sent.',
    isSchedule: true,
  },
  cron: {
    property: 'cron',
    kind: scheduleKind('cron', 'expression'),
    description: 'Run at the times of this cron expression: five fields, or six with seconds first.',
    isSchedule: true,
  },
  every: {
    property: 'every',
    kind: INTERVAL_KIND,
    description:
      'Run at this interval, such as 90s, 2 weeks or 1 month, counted from the start time or else from creation.',
    isSchedule: true,
  },
  timezone: {
    property: 'timezone',
    kind: textKind('zone'),
    description:
      'An IANA time zone, for a cron expression, a repeat rule, days, weeks, months, a calendar, and times that have no offset.',
  },
  max_attempts: {
    property: 'maxAttempts',
    kind: countKind(1, LIMITS.maxAttempts),
    description: 'How many attempts each run gets.',
    default: 10,
    isAlwaysSet: true,
  },
  backoff: {
    property: 'backoff',
    kind: BACKOFF_KIND,
    description: 'The wait between attempts.',
    default: DEFAULT_BACKOFF,
  },
  timeout: {
    property: 'timeoutMs',
    kind: durationKind(1),
    description: 'How long each attempt may take.',
    default: 15 * MINUTE_MS,
    isAlwaysSet: true,
  },
  spread: {
    property: 'spreadMs',
    kind: durationKind(),
    description: 'Dispatch each run up to this much later.',
    meansNone: (spreadMs: number) => spreadMs === 0,
  },
  target: {
    property: 'target',
    kind: TARGET_KIND,
    description: 'Makes the job a delayed message. A null payload is published as a tombstone.',
  },
  start_at: {
    property: 'startAt',
    kind: TIME_KIND,
    description:
      'A recurring job has no run before this time. Its zone or offset counts for every and a calendar, if the job has no timezone.',
    onlyWith: 'cron, every or rrule',
  },
  end_at: {
    property: 'endAt',
    kind: TIME_KIND,
    description: 'A recurring job has no run after this time.',
    onlyWith: 'cron, every or rrule',
  },
  max_runs: {
    property: 'maxRuns',
    kind: countKind(1),
    description: 'A recurring job stops after this many runs.',
    onlyWith: 'cron, every or rrule',
  },
  misfire: {
    property: 'misfire',
    kind: choiceKind(MISFIRE_POLICIES),
    description: 'Which of the runs that were missed in an outage still take place.',
    default: 'once',
    onlyWith: 'cron, every or rrule',
    meansNone: (policy: string) => policy === 'once',
  },
  overlap: {
    property: 'overlap',
    kind: choiceKind(OVERLAP_POLICIES),
    description: 'What a run does if the last one is still open.',
    default: 'allow',
    onlyWith: 'cron, every or rrule',
    meansNone: (policy: string) => policy === 'allow',
  },
  dst: {
    property: 'dst',
    kind: DST_KIND,
    description: 'What a time of day does when the clocks skip or repeat it.',
    default: DEFAULT_DST,
    onlyWith: 'cron, rrule, every in months, or every in days with a timezone',
    meansNone: ({ gap, repeat }: Dst) => gap === DEFAULT_DST.gap && repeat === DEFAULT_DST.repeat,
  },
  priority: {
    property: 'priority',
    kind: choiceKind(PRIORITIES),
    description: 'On a paced type with a backlog, high, normal and low jobs start in the ratio 16:4:1.',
    default: 'normal',
    meansNone: (priority: string) => priority === 'normal',
  },
  calendar: {
    property: 'calendar',
    kind: CALENDAR_KIND,
    description: "When the job's runs may start: a calendar's name, or a calendar.",
  },
  expire_after: {
    property: 'expireAfterMs',
    kind: durationKind(SECOND_MS),
    description: 'No attempt starts later than this after its scheduled time. The run is skipped instead.',
  },
  after: {
    property: 'after',
    kind: AFTER_KIND,
    description: 'Run only once these jobs have ended.',
    onlyWith: 'a one-off schedule',
    meansNone: (jobIds: string[]) => jobIds.length === 0,
  },
  parent: {
    property: 'parent',
    kind: JOB_ID_KIND,
    description: 'The job that counts this one among its children.',
    onlyWith: 'a one-off schedule',
  },
  children: {
    property: 'children',
    kind: CHILDREN_KIND,
    description: 'Run only once this many children have ended. "open" waits until an update gives the number.',
    onlyWith: 'a one-off schedule',
  },
  if_failed: {
    property: 'ifFailed',
    kind: choiceKind(['cancel', 'run']),
    description: 'What the job does if a job that it waits for fails or is cancelled.',
    default: 'cancel',
    onlyWith: 'a one-off schedule',
    meansNone: (policy: string) => policy === 'cancel',
  },
  rrule: {
    property: 'rrule',
    kind: scheduleKind('rrule', 'rule'),
    description:
      'Run at the times of this RFC 5545 repeat rule, counted from its DTSTART, or the start time, or else from creation.',
    isSchedule: true,
  },
  alert_after: {
    property: 'alertAfterMs',
    kind: durationKind(SECOND_MS),
    description: 'A run that has not succeeded this long after its scheduled time is reported as overdue, and goes on.',
  },
} as const satisfies Record<string, JobField>

export type JobFields = typeof JOB_FIELDS
export type JobFieldName = keyof JobFields

export interface ListedJobField extends JobField {
  name: JobFieldName
  property: JobFields[JobFieldName]['property']
  /** The field's place in the table. */
  index: number
}

/** The same table as a list, for code that treats all fields alike. */
export const JOB_FIELD_LIST = Object.entries(JOB_FIELDS).map(([name, field], index) => ({
  name,
  index,
  ...field,
})) as ListedJobField[]

type ValueOf<Name extends JobFieldName> = JobFields[Name]['kind'] extends FieldKind<infer Value> ? Value : never
type NullUnless<Name extends JobFieldName, Trait> = JobFields[Name] extends Trait ? never : null

/** What a job is, apart from its payload and headers. Times and durations are milliseconds. */
export type Definition = {
  -readonly [Name in JobFieldName as JobFields[Name]['property']]:
    ValueOf<Name> | NullUnless<Name, { isAlwaysSet: true }>
} & {
  /** `every` was written in days or weeks, and not in hours. */
  countsDays: boolean
  /** The zone that `start_at` or `run_at` was written in: a name, or an offset such as `+09:00`. */
  startZone: string | null
  /** The schedule was stored by format 1 or 2, which kept neither of the above. See `withOldTimes`. */
  keepsOldTimes: boolean
}

/** A definition as it is read back: under the names that commands use, and with defaults filled in. */
export type DefinitionView = {
  -readonly [Name in JobFieldName]:
    | ReturnType<JobFields[Name]['kind']['show']>
    | NullUnless<Name, { isAlwaysSet: true } | { default: unknown; onlyWith?: undefined }>
} & {
  /** The zone of `start_at` or `run_at`, if the job uses it and `timezone` cannot show it. */
  start_zone: string | null
  /** An earlier release stored the schedule, so its days have 24 hours, and with no `timezone` its zone is UTC. */
  keeps_old_times: boolean
}
