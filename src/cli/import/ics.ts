// Reads the days off in an iCalendar file, as Google Calendar, Outlook and Apple Calendar write them.
import type ICAL from 'ical.js' with { 'resolution-mode': 'import' }
import { formatClosedDays, merged } from '../../model/time/calendar-syntax'
import { DAY_MS } from '../../model/time/duration'
import type { Range } from '../../model/time/opening-hours'
import { InvalidValue } from '../../support/invalid-value'
import { messageOf } from '../../support/logger'

/** An event that repeats without end is followed this far. */
export const ICS_YEARS = 10
const OCCURRENCES_MAX = 100_000

export interface DaysOff {
  /** As a calendar's `except` spells them. Days that have passed are left out. */
  except: string[]
  /** How many events were left out because they last only part of a day, or are marked as not being a day off. */
  partDayCount: number
  observanceCount: number
  /** Whether some event repeats beyond the last year that was read. */
  isCut: boolean
}

export function readIcs(text: string, now: number): DaysOff {
  if (!/^\s*BEGIN:VCALENDAR/i.test(text)) {
    throw new InvalidValue('it is not an iCalendar file: that begins with BEGIN:VCALENDAR')
  }
  // Loaded here, so that other commands start without it.
  const ical = require('ical.js') as typeof ICAL
  try {
    const parsed = ical.parse(
      text.trim().replace(/^((?:BEGIN|END|DT\w+|\w*DATE|RRULE)\b.*?)[ \t]+$(?![\r\n]+[ \t])/gm, '$1'),
    ) as unknown[]
    const calendars = (typeof parsed[0] === 'string' ? [parsed] : parsed).map(
      (data) => new ical.Component(data as unknown[]),
    )
    const components = calendars.flatMap((calendar) => calendar.getAllSubcomponents('vevent'))
    const events = components.map((component) => new ical.Event(component, { strictExceptions: true, exceptions: [] }))
    return daysOffIn(events, Math.floor(now / DAY_MS) - 1)
  } catch (error) {
    throw new InvalidValue(`it is not a valid iCalendar file: ${messageOf(error)}`)
  }
}

function daysOffIn(events: ICAL.Event[], firstDay: number): DaysOff {
  const lastDay = firstDay + Math.ceil(ICS_YEARS * 365.25)
  const found = { partDayCount: 0, observanceCount: 0, isCut: false }
  const ranges: Range[] = []
  // One occurrence of a series can be moved or cancelled by an event of its own, which counts in its place.
  const replaced = new Set(
    events.flatMap(({ uid, recurrenceId }) => (recurrenceId ? `${uid} ${dayNearest(recurrenceId)}` : [])),
  )
  let occurrenceCount = 0
  for (const event of events) {
    const days = wholeDaysOf(event) ?? daysWithin(event)
    const dayOf = wholeDaysOf(event) === null ? dayFrom : dayNearest
    // The library drops an occurrence only if its date is written the same way, and Outlook writes these with a time.
    const excluded = event.component
      .getAllProperties('exdate')
      .flatMap((property) => (property.getValues() as ICAL.Time[]).map(dayOf))
    if (String(event.component.getFirstPropertyValue('status')).toUpperCase() === 'CANCELLED') continue
    // Google's holiday calendars also list days such as Valentine's Day, and mark them like this.
    if (event.description?.startsWith('Observance')) found.observanceCount++
    else if (days === null) found.partDayCount++
    else {
      for (const start of startsOf(event)) {
        if (++occurrenceCount > OCCURRENCES_MAX) throw new Error(`its events repeat more than ${OCCURRENCES_MAX} times`)
        const day = dayOf(start)
        if (excluded.includes(day) || isShiftedLeapDay(event, start)) continue
        found.isCut ||= event.isRecurring() && day > lastDay
        if (event.isRecurring() && day > lastDay) break
        if (day + days > firstDay && (event.recurrenceId || !replaced.has(`${event.uid} ${day}`))) {
          ranges.push([day, day + days])
        }
      }
    }
  }
  return { ...found, except: formatClosedDays(merged(ranges)) }
}

function* startsOf(event: ICAL.Event): Generator<ICAL.Time, void, void> {
  if (!event.isRecurring()) return yield event.startDate
  // The iterator of an event that only lists more dates leaves out the event's own.
  if (!event.component.hasProperty('rrule')) yield event.startDate
  const iterator = event.iterator()
  for (let start: ICAL.Time | undefined; (start = iterator.next());) yield start
}

/** How many days the event covers. Null if it does not cover whole days. */
function wholeDaysOf({ startDate, endDate, component }: ICAL.Event): number | null {
  const isMarked = /^true$/i.test(String(component.getFirstPropertyValue('x-microsoft-cdo-alldayevent')))
  const days = (wallTimeOf(endDate) - wallTimeOf(startDate)) / DAY_MS
  // Some programs end a day at 23:59.
  const isFromMidnightToMidnight = wallTimeOf(startDate) % DAY_MS === 0 && Math.ceil(days) - days < 0.001 && days > 0
  return startDate.isDate || isMarked || isFromMidnightToMidnight ? Math.max(Math.round(days), 1) : null
}

/** How many whole days lie inside an event that has times. Null if none does. */
function daysWithin({ startDate, endDate }: ICAL.Event): number | null {
  const days = Math.floor(wallTimeOf(endDate) / DAY_MS) - dayFrom(startDate)
  return days > 0 ? days : null
}

/** The first day that begins at or after a time. */
function dayFrom(time: ICAL.Time): number {
  return Math.ceil(wallTimeOf(time) / DAY_MS)
}

/** The library repeats 29 February on 1 March in other years. RFC 5545 leaves those years out. */
function isShiftedLeapDay({ startDate, component }: ICAL.Event, { month, day }: ICAL.Time): boolean {
  const rule = component.getFirstPropertyValue('rrule') as ICAL.Recur | null
  return (
    startDate.month === 2 &&
    startDate.day === 29 &&
    rule?.freq === 'YEARLY' &&
    !rule.parts.BYDAY &&
    month === 3 &&
    day === 1
  )
}

/** Outlook can write the start of a day in UTC, so that 25 December in Berlin begins at 23:00 on the 24th. */
function dayNearest(time: ICAL.Time): number {
  return Math.round(wallTimeOf(time) / DAY_MS)
}

function wallTimeOf({ year, month, day, hour, minute, second }: ICAL.Time): number {
  return Date.UTC(year, month - 1, day, hour, minute, second)
}
