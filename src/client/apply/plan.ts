// The difference between what a namespace has and what it should have. It is a pure function of the two.
import { isDeepStrictEqual } from 'node:util'
import { CALENDAR_KIND } from '../../model/calendar'
import { Calendars, findCalendar, usableCalendar } from '../../model/calendars'
import { withOldTimes } from '../../model/checked-definition'
import { defineJob, type Definition, differingFields, recurs, viewOfDefinition } from '../../model/definition'
import { isFinished } from '../../model/events'
import { HEADERS_KIND } from '../../model/field-kinds'
import type { JobView } from '../../model/job-view'
import { zoneOf } from '../../model/job-zone'
import { DEFAULT_KEY_SETTINGS } from '../../model/key-settings'
import { invalidField } from '../../model/rejection'
import { newJobCountsFrom, recurrenceOf } from '../../model/schedule'
import { scheduleWarnings } from '../../model/schedule-preview'
import { formatDuration } from '../../model/time/duration'
import { endsPacing, refusePriorityIfOptedOut, refuseWhileKeysArePaused } from '../../model/type-settings'
import { quote } from '../../support/invalid-value'
import { isSameJson } from '../../support/raw-json'
import { calendarPath } from '../calendars'
import { keyPath, typePath } from '../type-settings'
import { currentSettingsOf, type CurrentState } from './current-state'
import { type DesiredJob, type DesiredState, type DesiredType, type Entry, Problems } from './desired-state'

const RESTATED_FIELDS = ['run_at', 'delay', 'start_zone', 'after', 'children', 'if_failed']

/** One thing that `apply` does. */
export interface Change {
  action: 'create' | 'update' | 'cancel'
  kind: 'calendar' | 'type' | 'key' | 'job'
  /** A key's name is `TYPE/KEY`. */
  name: string
  /** Values are JSON text. `from` is null in a creation. */
  fields: { field: string; from: string | null; to: string }[]
}

/** What `apply` does, or would do. */
export interface Plan {
  changes: Change[]
  warnings: string[]
}

export interface PlannedChange extends Change {
  /** For a job: commands for `/batch`. For the rest: one request. */
  commands?: string[]
  /** Set if its first command is an upsert. */
  definition?: Definition
  request?: { method: string; path: string; body: object }
  placeOf?: Entry['placeOf']
}

export interface PlanOptions {
  now: number
  runOverdue: boolean
}

interface Planning extends PlanOptions {
  desired: DesiredState
  current: CurrentState
  /** As they will be. */
  calendars: Calendars
  warnings: string[]
  /** Jobs that differ from the file, and stay so since they have run. */
  outdatedIds: Set<string>
}

/** In the order in which they must be made. Throws if a server would refuse any of them. */
export function planChanges(
  desired: DesiredState,
  current: CurrentState,
  options: PlanOptions,
): { changes: PlannedChange[]; warnings: string[] } {
  const planning = {
    ...options,
    desired,
    current,
    calendars: new Calendars(),
    warnings: [],
    outdatedIds: new Set<string>(),
  }
  for (const [name, view] of [...current.calendars, ...desired.calendars]) planning.calendars.set(name, view, 0)
  const problems = new Problems()
  const changes = [...desired.calendars].flatMap(([name, view]) => {
    const stored = current.calendars.get(name)
    return settingsChange('calendar', name, stored, view, { method: stored ? 'PUT' : 'POST', path: calendarPath(name) })
  })
  for (const [type, wanted] of desired.types) {
    problems.check(wanted, () => changes.push(...typeChanges(type, wanted, current)))
  }
  for (const job of desired.jobs.values()) problems.check(job, () => changes.push(...jobChange(job, planning)))
  for (const { name, definition } of changes.filter(({ definition }) => definition?.after)) {
    problems.check(desired.jobs.get(name)!, () => refuseOutdatedInputs(definition!.after!, planning))
  }
  problems.throwIfAny()
  for (const { job_id, version } of current.unlisted) {
    const commands = [JSON.stringify({ op: 'cancel', job_id, if_version: version })]
    changes.push({ action: 'cancel', kind: 'job', name: job_id, fields: [], commands })
  }
  return { changes, warnings: planning.warnings }
}

/** Without the commands that carry it out. */
export function publicPlanOf({ changes, warnings }: Plan): Plan {
  return { changes: changes.map(({ action, kind, name, fields }) => ({ action, kind, name, fields })), warnings }
}

function typeChanges(type: string, { settings, keys }: DesiredType, current: CurrentState): PlannedChange[] {
  const before = currentSettingsOf(current, type)
  if (endsPacing(before, settings)) refuseWhileKeysArePaused(type, current.keys.get(type)!)
  return [
    ...settingsChange('type', type, before, settings, { method: 'PATCH', path: typePath(type) }),
    ...[...keys].flatMap(([key, own]) =>
      settingsChange('key', `${type}/${key}`, current.keys.get(type)!.get(key) ?? DEFAULT_KEY_SETTINGS, own, {
        method: 'PATCH',
        path: keyPath(type, key),
      }),
    ),
  ]
}

function settingsChange(
  kind: Change['kind'],
  name: string,
  before: object | undefined,
  after: object,
  route: { method: string; path: string },
): PlannedChange[] {
  const fields = differences(before, after)
  return fields.length === 0
    ? []
    : [{ action: before ? 'update' : 'create', kind, name, fields, request: { ...route, body: after } }]
}

/** A field that is undefined in `after` stays as it is. */
function differences(before: object | undefined, after: object): Change['fields'] {
  return Object.entries(after).flatMap(([field, value]) => {
    const from = before ? JSON.stringify((before as Record<string, unknown>)[field] ?? null) : null
    const to = JSON.stringify(value)
    return value === undefined || (from ?? 'null') === to ? [] : { field, from, to }
  })
}

function jobChange(desired: DesiredJob, planning: Planning): PlannedChange[] {
  const { id, placeOf } = desired
  const stored = planning.current.jobs.get(id)
  const definition = stored?.keeps_old_times ? withOldTimes(desired.definition, stored) : desired.definition
  const job = { ...desired, definition }
  const warn = (text: string): void => void planning.warnings.push(`${placeOf()}: ${quote(id)}: ${text}`)
  const differing = jobDifferences(job, stored)
  const fields = stored && restatesBegunRun(job, stored, differing) ? [] : differing
  // A one-off job whose time has passed stays cancelled. It may have expired, and must not run at each deploy.
  const isCancelled = stored?.status === 'CANCELLED' && stored.end_code !== 'dependency_failed'
  const isRestored =
    isCancelled && (recurs(definition) || (definition.runAt ?? Date.parse(stored.scheduled_time!)) > planning.now)
  if (isCancelled && !isRestored && fields.length === 0) {
    warn('it was cancelled, and stays so since its time has passed.')
  }
  const upserts = fields.length > 0 || isRestored
  const whyNot = upserts && (!stored || isFinished(stored.status)) ? whyNotCreated(job, stored, planning) : null
  if (whyNot !== null) {
    warn(whyNot)
    if (stored && fields.some(({ field }) => field === 'payload')) planning.outdatedIds.add(id)
    return []
  }
  if (upserts) {
    if (stored && isFinished(stored.status) && !isRestored) {
      warn(`it is ${stored.status}, and this change runs it again.`)
    }
    refuseUnusable(job, stored, planning)
    for (const warning of warningsAbout(job, planning)) warn(warning)
  }
  if (!upserts && !isFinished(stored?.status) && definition.calendar !== null && !definition.keepsOldTimes) {
    // The job stays as it is, but its calendar may be getting hours.
    findCalendar(planning.calendars.byName, definition.calendar)?.refuseIfZoneIsMissing(zoneOf(definition))
  }
  const commands = upserts
    ? [`{"job_id":${JSON.stringify(id)},"if_version":${stored?.version ?? 0},${job.command.slice(1)}`]
    : []
  if (isRestored) fields.push({ field: 'status', from: '"CANCELLED"', to: '"PENDING"' })
  const isPaused = stored?.status === 'PAUSED'
  if (job.paused !== undefined && job.paused !== isPaused && (upserts || !isFinished(stored?.status))) {
    fields.push({ field: 'paused', from: stored ? String(isPaused) : null, to: String(job.paused) })
    commands.push(JSON.stringify({ op: job.paused ? 'pause' : 'resume', job_id: id }))
  }
  return commands.length === 0
    ? []
    : [
        {
          action: stored ? 'update' : 'create',
          kind: 'job',
          name: id,
          fields,
          commands,
          definition: upserts ? definition : undefined,
          placeOf,
        },
      ]
}

function jobDifferences({ id, definition, content }: DesiredJob, stored: JobView | undefined): Change['fields'] {
  const view = { ...viewOfDefinition(definition), headers: HEADERS_KIND.show(content.headers) }
  const payload = String(content.payload)
  // A new job is shown with only what differs from the defaults.
  const { type, cron, every, rrule } = definition
  // A repeat rule has those of a monthly job, and may be invalid without its zone.
  const defaults = {
    ...viewOfDefinition(defineJob(id, { type, cron, every: rrule === null ? every : { months: 1 } })),
    type: '',
    cron: null,
    every: null,
    headers: {},
  }
  const compared = ['headers', ...differingFields(stored ?? defaults, view)]
  const fields = differences(stored ?? defaults, view).filter(({ field }) => compared.includes(field))
  if (!isSameJson(stored?.payload ?? 'null', payload)) {
    fields.push({ field: 'payload', from: stored?.payload ?? null, to: payload })
  }
  return stored ? fields : fields.map((field) => ({ ...field, from: null }))
}

/** An export gives a job its run's time in place of its delay and of the waits that are over. That is the same job. */
function restatesBegunRun({ definition }: DesiredJob, stored: JobView, differing: Change['fields']): boolean {
  const { runAt, after, children } = definition
  const hasBegun = stored.attempts > 0 && stored.status !== 'CANCELLED' && runAt === Date.parse(stored.scheduled_time!)
  return hasBegun && after === null && !children && differing.every(({ field }) => RESTATED_FIELDS.includes(field))
}

function whyNotCreated(
  { id, definition }: DesiredJob,
  stored: JobView | undefined,
  { current, now, runOverdue }: Planning,
): string | null {
  const recurrence = recurrenceOf({ id, definition, createdAt: stored ? Date.parse(stored.created_at) : now })
  const from = newJobCountsFrom(definition, now)
  if (recurrence) return recurrence.next(from) === null ? 'it is left out, since its schedule has no more times.' : null
  if (stored && stored.status !== 'CANCELLED' && definition.runAt === Date.parse(stored.scheduled_time!)) {
    return 'it is left as it is, since it has run already. To run it again, give it a new time or a new id.'
  }
  const mayBeForgotten = !stored && (definition.runAt ?? now) < now - current.retentionMs
  if (!mayBeForgotten || runOverdue) return null
  return 'it is left out, since its time is so long past that it may have run and been forgotten. --run-overdue runs it.'
}

function refuseOutdatedInputs(after: readonly string[], { outdatedIds }: Planning): void {
  const jobId = after.find((id) => outdatedIds.has(id))
  if (jobId === undefined) return
  const cause = `${quote(jobId)} has run already with another payload, and this job would get that result`
  throw invalidField('after', `${cause}: give ${quote(jobId)} a new time or a new id`, 'conflict')
}

/** Throws what a shard would answer, so that nothing is changed if one entry is bad. */
function refuseUnusable({ definition }: DesiredJob, stored: JobView | undefined, planning: Planning): void {
  const { type, priority, calendar, runAt } = definition
  const { desired, current, calendars, now } = planning
  if (calendar !== null) {
    const staysInUtc = definition.keepsOldTimes && isDeepStrictEqual(stored?.calendar, CALENDAR_KIND.show(calendar))
    usableCalendar(calendars.byName, calendar, zoneOf(definition) ?? (staysInUtc ? 'UTC' : null), now)
  }
  if (priority !== null) {
    refusePriorityIfOptedOut(type, desired.types.get(type)?.settings ?? currentSettingsOf(current, type))
  }
  if (!stored || stored.attempts === 0 || stored.status === 'CANCELLED') return
  const correctsType = stored.type !== type && stored.history.length === 0
  if (runAt === Date.parse(stored.scheduled_time!) && !correctsType) {
    throw invalidField(
      'run_at',
      'that run has been dispatched already: give the job a new time or a new id',
      'conflict',
    )
  }
}

function* warningsAbout({ id, definition }: DesiredJob, { desired, current, now }: Planning): Generator<string> {
  yield* scheduleWarnings({ id, definition, createdAt: now })
  if (!id.startsWith(desired.prefix ?? '')) yield `its id is not under the prefix, so --prune will never cancel it.`
  const endsByItself = recurs(definition)
    ? definition.maxRuns !== null && definition.endAt === null
    : definition.runAt === null
  if (!endsByItself) return
  yield `it is forgotten ${formatDuration(current.retentionMs)} after it ends, and applying this again then runs it again. Give it ${recurs(definition) ? 'an end_at' : 'a run_at'}.`
}
