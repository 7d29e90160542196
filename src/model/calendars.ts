import { quote } from '../support/invalid-value'
import { Memo } from '../support/memo'
import { counted } from '../support/plural'
import { Calendar, calendarNameOf, type CalendarRef, type CalendarView } from './calendar'
import { type CalendarEdit, editedCalendar } from './calendar-edit'
import { nearest } from './field-readers'
import { LIMITS } from './limits'
import { invalidField, Rejection } from './rejection'

export type CalendarsByName = ReadonlyMap<string, Calendar>

/** A namespace's named calendars. */
export class Calendars {
  /** A change makes a new map, so that a shard can keep one for a whole step, and can tell cheaply that it has changed. */
  byName: CalendarsByName = new Map()

  /** Null deletes the calendar. */
  set(name: string, view: CalendarView | null, version: number): void {
    const byName = new Map(this.byName)
    if (view) byName.set(name, new Calendar(view, version))
    else byName.delete(name)
    this.byName = byName
  }

  /** An edit of a calendar that has been deleted meanwhile changes nothing. */
  edit(name: string, edit: CalendarEdit, version: number): void {
    const current = this.byName.get(name)
    if (current) this.set(name, editedCalendar(current.view, edit), version)
  }

  refuseDeletion(name: string, jobCount: number): void {
    if (!this.byName.has(name)) throw calendarNotFound(name)
    if (jobCount === 0) return
    const advice = `cancel them, or give them another calendar ("duewheel list --calendar ${name}" finds them)`
    throw new Rejection(
      'conflict',
      `the calendar ${name} is named by ${counted(jobCount, 'unfinished job')}: ${advice}`,
    )
  }

  /** Whether saving the calendar would make it depend on its jobs' zones, which it has not done so far. */
  comesToNeedJobZone(name: string, view: CalendarView): boolean {
    return this.byName.get(name)?.needsJobZone === false && new Calendar(view).needsJobZone
  }

  /** The same calendar again is no conflict, so that a request can be repeated after a lost answer. */
  refuseIfTaken(name: string, view: CalendarView): void {
    if (JSON.stringify(this.byName.get(name)?.view ?? view) === JSON.stringify(view)) return
    throw new Rejection('conflict', `there is a different calendar ${quote(name)} already`, 'name')
  }

  refuseExtraCalendar(name: string): void {
    if (this.byName.has(name) || this.byName.size < LIMITS.calendars) return
    throw new Rejection('too_large', `the namespace has ${LIMITS.calendars} calendars, which is the limit`)
  }
}

/** For an edit that gives a calendar hours and no zone. */
export function refuseZonelessJobs(name: string, zonelessJobs: number): void {
  if (zonelessJobs === 0) return
  const jobs = counted(zonelessJobs, 'unfinished job')
  throw invalidField('calendar.timezone', `is required with hours, since ${name} is named by ${jobs} with no time zone`)
}

export function calendarNotFound(name: string): Rejection {
  return new Rejection('not_found', `there is no calendar ${quote(name)}`)
}

const inlineCalendars = new Memo<Calendar>(1000)

/** Undefined if no calendar has that name. */
export function findCalendar(named: CalendarsByName, ref: CalendarRef): Calendar | undefined {
  if (calendarNameOf(ref) !== null) return named.get(ref)
  return inlineCalendars.get(ref, () => new Calendar(JSON.parse(ref) as CalendarView))
}

/** Throws a Rejection if the calendar does not exist. */
export function existingCalendar(named: CalendarsByName, ref: CalendarRef): Calendar {
  const calendar = findCalendar(named, ref)
  if (calendar) return calendar
  const meant = nearest(ref, [...named.keys()])
  const advice = meant === null ? 'create it first, with "duewheel calendars"' : `did you mean "${meant}"?`
  throw invalidField('calendar', `there is no calendar ${quote(ref)}: ${advice}`, 'unknown_calendar')
}

/** Throws a Rejection if the calendar does not exist, would never let a run start, or has hours in no zone. */
export function usableCalendar(
  named: CalendarsByName,
  ref: CalendarRef,
  jobZone: string | null,
  now: number,
): Calendar {
  const calendar = existingCalendar(named, ref)
  calendar.refuseIfNeverOpen(now, jobZone ?? 'UTC')
  calendar.refuseIfZoneIsMissing(jobZone)
  return calendar
}
