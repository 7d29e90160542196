// Calendars in the library's spelling.
import { type CalendarView, type NamedCalendarView, readCalendarName } from '../model/calendar'
import { refuseUnknown } from '../model/field-readers'
import { callJson, type Servers } from './servers'

/** When runs may start. What is left out is always open. */
export interface CalendarOptions {
  /** An IANA name. Defaults to each job's own zone, so that one calendar gives every user local quiet hours. */
  timezone?: string | null
  /** Such as `'MON-FRI'` or `'SAT,SUN'`. */
  days?: string | readonly string[]
  /** Such as `'08:00-21:00'`, `'09:00-12:00,13:00-17:00'` or `'22:00-06:00'`. */
  hours?: string | readonly string[]
  /** Dates that are closed, such as `'2027-12-25'` or `'2027-08-01..2027-08-15'`. */
  except?: readonly string[]
  /** What a run does that comes due while the calendar is closed. Defaults to `'wait'`. A retry always waits. */
  ifClosed?: 'wait' | 'skip'
}

/** What `changeCalendar` changes. */
export interface CalendarChanges extends CalendarOptions {
  /** Dates to close, besides those that it has. */
  addExcept?: readonly string[]
  /** Dates to open again. They can be part of a longer range. */
  removeExcept?: readonly string[]
}

/** A calendar as it is read back. */
export interface CalendarSettings extends Omit<CalendarView, 'if_closed'> {
  ifClosed: 'wait' | 'skip'
}

/** A calendar that jobs refer to by its name. */
export interface NamedCalendar extends CalendarSettings {
  name: string
  /** How many unfinished jobs name it. Null while a shard has no owner. */
  jobs: number | null
}

export function calendarToWire({ ifClosed, ...rest }: CalendarOptions): object {
  refuseUnknown(rest, ['timezone', 'days', 'hours', 'except', 'ifClosed'], 'calendar.')
  return { ...rest, if_closed: ifClosed }
}

export function calendarChangesToWire({ addExcept, removeExcept, ...rest }: CalendarChanges): object {
  return { ...calendarToWire(rest), add_except: addExcept, remove_except: removeExcept }
}

export function calendarPath(name: string): string {
  return `/calendars/${readCalendarName(name)}`
}

export async function listCalendarViews(servers: Servers): Promise<NamedCalendarView[]> {
  return (await callJson<{ calendars: NamedCalendarView[] }>(servers, 'GET', '/calendars')).calendars
}
