// A calendar says when a job's runs may start.
import { quote } from '../support/invalid-value'
import * as json from '../support/json-schema'
import { Memo } from '../support/memo'
import { choiceKind, type FieldKind, objectKind, textKind } from './field-kinds'
import { readString } from './field-readers'
import { LIMITS } from './limits'
import { inField, invalidField } from './rejection'
import * as syntax from './time/calendar-syntax'
import { OpeningHours, type WeeklyHours } from './time/opening-hours'
import { Zone } from './time/zone'
import { refuseMisreadZone } from './time/zone-abbreviations'

/** A calendar as it is stored and read back. Two calendars that mean the same are spelled the same. */
export interface CalendarView {
  /** Null for the zone of each job that uses the calendar. */
  timezone: string | null
  days: string
  hours: string
  except: string[]
  if_closed: 'wait' | 'skip'
}

export interface NamedCalendarView extends CalendarView {
  name: string
  /** How many unfinished jobs name it. Null while a shard has no owner. */
  jobs: number | null
}

/** The settings alone, in either spelling. */
export function withoutName<Named extends { name: string; jobs: unknown }>(named: Named): Omit<Named, 'name' | 'jobs'> {
  return Object.fromEntries(Object.entries(named).filter(([field]) => field !== 'name' && field !== 'jobs')) as Named
}

/** A job's calendar in one string, which each of its due rows carries: a name, or an inline calendar's JSON. */
export type CalendarRef = string

const ALL_DAY = '00:00-24:00'
const TEXT_LENGTH_MAX = 500
export const TEXT_OR_LIST = { type: ['string', 'array'], items: json.text }

/** Takes text with commas, or a list, and returns the one spelling of its meaning. */
function listTextKind(placeholder: string, normalize: (text: string) => string): FieldKind<string, string> {
  const read = (field: string, value: unknown): string => {
    const text = readTexts(field, value).join()
    if (text.length > TEXT_LENGTH_MAX) throw invalidField(field, `is over ${TEXT_LENGTH_MAX} characters`, 'too_large')
    return inField(field, () => normalize(text))
  }
  return textKind(placeholder, read, TEXT_OR_LIST)
}

function readTexts(field: string, value: unknown): string[] {
  return (Array.isArray(value) ? value : [value]).map((item) => readString(field, item))
}

export function readClosedDays(field: string, value: unknown): string[] {
  return inField(field, () => syntax.formatClosedDays(syntax.parseClosedDays(readTexts(field, value))))
}

const EXCEPT_KIND: FieldKind<string[], string[]> = {
  read: readClosedDays,
  show: (dates) => dates,
  schema: TEXT_OR_LIST,
  shownSchema: json.listOf(json.text),
  placeholder: 'date,...',
}

function readZone(field: string, value: unknown): string {
  const name = readString(field, value)
  inField(field, () => [Zone.named(name), refuseMisreadZone(name)])
  return name
}

export const CALENDAR_VIEW_KIND = objectKind<CalendarView, CalendarView>('{"days":"MON-FRI","hours":"08:00-21:00"}', {
  timezone: {
    property: 'timezone',
    kind: textKind('zone', readZone),
    description: "An IANA time zone. Without one, each job's own zone counts.",
  },
  days: {
    property: 'days',
    kind: listTextKind('days', (text) => syntax.formatWeekdays(syntax.parseWeekdays(text))),
    description: 'The days of the week on which it opens.',
    default: 'MON-SUN',
  },
  hours: {
    property: 'hours',
    kind: listTextKind('hours', (text) => syntax.formatHours(syntax.parseHours(text))),
    description: 'One range of hours, or several with commas between. A range may cross midnight.',
    default: ALL_DAY,
  },
  except: {
    property: 'except',
    kind: EXCEPT_KIND,
    description: 'Dates on which it is closed, such as 2027-12-25 or 2027-08-01..2027-08-15.',
    default: [],
  },
  if_closed: {
    property: 'if_closed',
    kind: choiceKind(['wait', 'skip']),
    description: 'What a run does that comes due while it is closed. A retry always waits.',
    default: 'wait',
  },
})

export function readCalendar(value: unknown, exceptionsMax: number = LIMITS.calendarExceptions): CalendarView {
  const view = CALENDAR_VIEW_KIND.read('calendar', value)
  if (view.except.length <= exceptionsMax) return view
  const advice = exceptionsMax < LIMITS.calendarExceptions ? ': save the calendar under a name, which allows more' : ''
  const cause = `has ${view.except.length} dates and ranges; the limit is ${exceptionsMax}${advice}`
  throw invalidField('calendar.except', cause, 'too_large')
}

export function readCalendarName(value: unknown): string {
  const name = readString('calendar', value)
  if (name.length <= LIMITS.calendarNameLength && /^\w[\w.-]*$/.test(name)) return name
  const rule = `1 to ${LIMITS.calendarNameLength} of A-Z a-z 0-9 . _ -, and start with a letter or digit`
  throw invalidField('calendar', `the name ${quote(name)} must be ${rule}`)
}

/** Null for an inline calendar. */
export function calendarNameOf(ref: CalendarRef | null): string | null {
  return ref === null || ref.startsWith('{') ? null : ref
}

/** A flag, a query parameter or a CSV cell gives an inline calendar as JSON text. */
function parseInline(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    throw invalidField('calendar', 'is neither a name nor valid JSON')
  }
}

export const CALENDAR_KIND: FieldKind<CalendarRef, string | CalendarView> = {
  read(_, value) {
    if (typeof value === 'string' && !value.startsWith('{')) return readCalendarName(value)
    const inline = typeof value === 'string' ? parseInline(value) : value
    return JSON.stringify(readCalendar(inline, LIMITS.inlineCalendarExceptions))
  },
  show: (ref) => calendarNameOf(ref) ?? (JSON.parse(ref) as CalendarView),
  schema: { ...CALENDAR_VIEW_KIND.schema, type: ['string', 'object'] },
  shownSchema: { ...CALENDAR_VIEW_KIND.shownSchema, type: ['string', 'object'] },
  placeholder: 'name|json',
}

const ZONES_KEPT = 600

/** A calendar that is ready to be asked. */
export class Calendar {
  private readonly weekly: WeeklyHours
  private readonly byZone = new Memo<OpeningHours>(ZONES_KEPT)

  /** `version` changes whenever a named calendar is edited. */
  constructor(
    readonly view: CalendarView,
    readonly version = 0,
  ) {
    this.weekly = {
      weekdays: syntax.parseWeekdays(view.days),
      hours: syntax.parseHours(view.hours),
      closedDays: syntax.parseClosedDays(view.except),
    }
  }

  /** For a job with that time zone. */
  hoursIn(jobTimezone: string): OpeningHours {
    const name = this.view.timezone ?? jobTimezone
    return this.byZone.get(name, () => new OpeningHours(this.weekly, Zone.of(name)))
  }

  /** Whether it has hours and no zone, so that it means nothing without a job's zone. */
  get needsJobZone(): boolean {
    return this.view.timezone === null && this.view.hours !== ALL_DAY
  }

  refuseIfZoneIsMissing(jobZone: string | null): void {
    if (jobZone !== null || !this.needsJobZone) return
    throw invalidField(
      'calendar',
      `has the hours ${this.view.hours}, but neither it nor the job has a time zone: give one of them a timezone, such as "Asia/Tokyo" or "UTC"`,
    )
  }

  refuseIfNeverOpen(now: number, jobTimezone = 'UTC'): void {
    if (!this.hoursIn(jobTimezone).periodFrom(now)) throw invalidField('calendar', 'is never open from now on')
  }
}
