import { isSameJson } from '../support/raw-json'
import { type Trace, withTrace } from '../support/telemetry/trace-context'
import { showField, TIME_KIND } from './field-kinds'
import { type Header, readTime } from './field-readers'
import { type Definition, type DefinitionView, JOB_FIELD_LIST, type JobField, type ListedJobField } from './job-fields'
import { isSameTimezone, scheduleZoneOf, showZone, usedStartZoneOf } from './job-zone'
import { inField, invalidField } from './rejection'
import { checkedZoneOfRule, checkRrule } from './rrule-checks'
import { MESSAGE_TYPE, valueOf } from './target'
import { Cron } from './time/cron'
import { zoneWrittenIn } from './time/time'
import { isOffset, Zone } from './time/zone'
import { refuseMisreadZone } from './time/zone-abbreviations'

export type { Definition }

/** The bulky part of a job, which only its executions need. */
export interface Content {
  /** JSON, exactly as it was sent. As bytes, it passes from the store to Kafka without entering the heap. */
  payload: Buffer
  headers: Header[]
  /** The trace context of the command that last changed the content. */
  trace: Trace | null
}

type TimeProperty = 'runAt' | 'startAt' | 'endAt'

/** The job fields of a command, each checked on its own. Undefined means not given; null resets the field. */
export type Changes = {
  [Property in Exclude<keyof Definition, TimeProperty | 'startZone' | 'keepsOldTimes'>]?: Definition[Property] | null
} & {
  /** Times are still as they were written, since their meaning can depend on the job's time zone. */
  [Property in TimeProperty]?: unknown
} & { payload?: string; headers?: Header[] | null; trace?: Trace | null }

const SCHEDULE_FIELDS = JOB_FIELD_LIST.filter(({ isSchedule }) => isSchedule)
const FIELDS_BY_PROPERTY = new Map(JOB_FIELD_LIST.map((field) => [field.property as string, field]))

/** The definition of a job that gives no field at all. Its type is still null. */
const DEFAULTS = Object.fromEntries([
  ...JOB_FIELD_LIST.map((field) => [field.property, (field.isAlwaysSet && field.default) ?? null]),
  ...Object.entries({ countsDays: false, startZone: null, keepsOldTimes: false }),
]) as Definition

const PROPERTIES = Object.keys(DEFAULTS) as (keyof Definition)[]
const COMPARED_FIELDS = [...JOB_FIELD_LIST.map(({ name }) => name), 'start_zone' as const]

export function recurs({ cron, every, rrule }: Partial<Record<'cron' | 'every' | 'rrule', unknown>>): boolean {
  return (cron ?? every ?? rrule) != null
}

export function changesSchedule(changes: Changes, base: Definition): boolean {
  return SCHEDULE_FIELDS.some(
    ({ property }) => changes[property] != null || (changes[property] === null && base[property] !== null),
  )
}

const CONDITIONS: Record<NonNullable<JobField['onlyWith']>, (definition: Definition) => boolean> = {
  'cron, every or rrule': recurs,
  'cron, rrule, every in months, or every in days with a timezone': (definition) => scheduleZoneOf(definition) !== null,
  'a one-off schedule': (definition) => !recurs(definition),
}

function appliesTo({ onlyWith }: JobField, definition: Definition): boolean {
  return onlyWith === undefined || CONDITIONS[onlyWith](definition)
}

/** In the order of the table. */
function givenFields(changes: Changes): ListedJobField[] {
  const fields: ListedJobField[] = []
  for (const property in changes) {
    const field = FIELDS_BY_PROPERTY.get(property)
    if (field) fields.push(field)
  }
  return fields.sort((left, right) => left.index - right.index)
}

/** Applies changes to a definition, or to the defaults, and checks that the fields fit together. */
export function defineJob(jobId: string, changes: Changes, base = DEFAULTS, createdAt?: number): Definition {
  const type = pick(changes.type, base.type) ?? (pick(changes.target, base.target) && MESSAGE_TYPE)
  if (type === null) throw invalidField('type', 'is required')
  const timezone = pick(changes.timezone, base.timezone)
  if (timezone !== null) inField('timezone', () => Zone.named(timezone))
  if (changes.timezone) inField('timezone', () => refuseMisreadZone(changes.timezone!))
  // A new job has its default for most fields already, so only the given ones need a look.
  const fields = base === DEFAULTS ? givenFields(changes) : JOB_FIELD_LIST
  const schedules = fields.filter(({ isSchedule, property }) => isSchedule && changes[property] != null)
  if (schedules.length > 1) {
    throw invalidField(schedules.at(-1)!.name, 'give only one of run_at, delay, cron, every and rrule')
  }

  // A zone's name outlasts the time that brought it, as `timezone` does. An offset is true of that time alone.
  const keptZone = base.startZone !== null && !isOffset(base.startZone) ? base.startZone : null
  const definition = { ...base, keepsOldTimes: false }
  const start = changes.runAt ?? changes.startAt
  if (start != null) definition.startZone = zoneWrittenIn(start) ?? keptZone
  if (changes.every != null) definition.countsDays = changes.countsDays ?? false
  const values: Record<string, unknown> = definition
  // The schedule comes first, since whether other fields apply depends on it.
  for (const { property } of schedules.length > 0 ? SCHEDULE_FIELDS : []) values[property] = changes[property] ?? null
  if (changes.rrule === null) definition.rrule = null
  const ruleZone = definition.rrule === null ? null : checkedZoneOfRule(definition.rrule, timezone)
  for (const field of fields) {
    const { name, property } = field
    const change = changes[property]
    if (change != null && !appliesTo(field, definition)) {
      throw invalidField(name, `has a meaning only with ${field.onlyWith}`)
    }
    if (change != null && !field.meansNone?.(change as never)) {
      values[property] = field.kind === TIME_KIND ? readTime(name, change, timezone ?? ruleZone ?? keptZone) : change
    } else if (change !== undefined || !appliesTo(field, definition) || (field.isSchedule && schedules.length > 0)) {
      values[property] = DEFAULTS[property]
    }
  }
  definition.type = type
  if (definition.every === null) definition.countsDays = false
  if ((definition.runAt ?? definition.startAt) === null) {
    definition.startZone = definition.cron === null ? keptZone : null
  }
  checkStartZone(definition)
  checkRecurrence(jobId, definition, changes)
  checkRrule(definition, createdAt)
  if (definition.after?.includes(jobId)) throw invalidField('after', 'names the job itself')
  if (definition.parent === jobId) throw invalidField('parent', 'names the job itself')
  if (definition.expireAfterMs !== null && (definition.spreadMs ?? 0) > definition.expireAfterMs) {
    throw invalidField('expire_after', 'is shorter than spread, so some runs would expire before they could start')
  }
  return definition
}

/** A name that no time depends on may be one that Node does not know. */
function checkStartZone(definition: Definition): void {
  const zone = usedStartZoneOf(definition)
  if (zone === null) return
  inField(definition.runAt === null ? 'start_at' : 'run_at', () => [Zone.of(zone), refuseMisreadZone(zone)])
}

function checkRecurrence(jobId: string, { cron, timezone, dst, startAt, endAt }: Definition, changes: Changes): void {
  if (startAt !== null && endAt !== null && endAt < startAt) throw invalidField('end_at', 'is before start_at')
  if (cron === null) return
  const parsed = inField('cron', () => Cron.parse(cron, timezone, dst, jobId))
  if (changes.cron) inField('cron', () => refuseMisreadZone(parsed.timezone))
}

export function contentOf({ target }: Definition, changes: Changes, base?: Content): Content {
  const payload = changes.payload === undefined && base ? base.payload : Buffer.from(changes.payload ?? 'null')
  // This throws if the payload does not fit the target's encoding.
  if (target) valueOf(target, payload)
  return { payload, headers: pick(changes.headers, base?.headers) ?? [], trace: pick(changes.trace, base?.trace) }
}

function pick<Value>(change: Value | null | undefined, current: Value | null | undefined): Value | null {
  return (change === undefined ? current : change) ?? null
}

export function viewOfDefinition(definition: Definition): DefinitionView {
  const view: Record<string, unknown> = {}
  for (const field of JOB_FIELD_LIST) {
    view[field.name] = appliesTo(field, definition) ? showField(field, definition[field.property]) : null
  }
  showZone(view as DefinitionView, definition)
  return view as DefinitionView
}

/** Whether both come due at the same times. */
export function isSameSchedule(left: Definition, right: Definition): boolean {
  const timesOf = (definition: Definition): string => {
    const { runAt, delayMs, cron, every, rrule, startAt, endAt, dst } = definition
    const zone = scheduleZoneOf(definition) ?? 'UTC'
    return JSON.stringify([runAt, delayMs, cron, every, rrule, zone, startAt, endAt, dst?.gap, dst?.repeat])
  }
  return timesOf(left) === timesOf(right)
}

export function isSameRepeat(left: Definition, right: Definition): boolean {
  return (
    left.cron === right.cron && left.rrule === right.rrule && JSON.stringify(left.every) === JSON.stringify(right.every)
  )
}

/** Whether both wait for the same jobs. */
export function isSameWait(left: Definition, right: Definition): boolean {
  return left.children === right.children && JSON.stringify(left.after) === JSON.stringify(right.after)
}

/** Whether both are read back alike. So a field that is left out is the same as one that gives the default. */
export function isSameDefinition(left: Definition, right: Definition): boolean {
  const isIdentical = (property: keyof Definition): boolean => left[property] === right[property]
  return PROPERTIES.every(isIdentical) || differingFields(viewOfDefinition(left), viewOfDefinition(right)).length === 0
}

/** The fields in which two jobs differ, by their names in a view. */
export function differingFields(left: DefinitionView, right: DefinitionView): (keyof DefinitionView)[] {
  return COMPARED_FIELDS.filter((name) =>
    name === 'timezone'
      ? !isSameTimezone(left, right)
      : left[name] !== right[name] && JSON.stringify(left[name] ?? null) !== JSON.stringify(right[name] ?? null),
  )
}

const ROW_OVERHEAD_BYTES = 100

/** About what the content takes in a stored row. */
export function contentBytes({ payload, headers, trace }: Content): number {
  const add = (sum: number, { name, value }: Header): number => sum + name.length + value.length
  return withTrace(headers, trace).reduce(add, payload.length + ROW_OVERHEAD_BYTES)
}

export function isSameContent(left: Content, right: Content): boolean {
  return (
    JSON.stringify(left.headers) === JSON.stringify(right.headers) &&
    isSameJson(left.payload.toString(), right.payload.toString())
  )
}
