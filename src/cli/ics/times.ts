// The dates and times of an iCalendar file. A "wall" time is what a clock shows, counted as if that were UTC.
import { DAY_MS, SECOND_MS } from '../../model/time/duration'
import { Zone } from '../../model/time/zone'
import { InvalidValue, quote } from '../../support/invalid-value'
import type { Component, Property } from './components'
import { ical } from './libraries'

export interface IcsTime {
  wall: number
  isDate: boolean
  /** The clock that shows `wall`. Null for a date, and for a time that names no zone. */
  clock: Clock | null
}

export interface Clock {
  wallAt(instant: number): number
  instantAt(wall: number): number
}

export const UTC: Clock = { wallAt: (instant) => instant, instantAt: (wall) => wall }
const DATE_TIME = /^(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d):?(\d\d)?(Z)?)?$/i

/** The value's own form says whether it is a date, since many programs leave out VALUE=DATE. */
export function readTime({ value, parameters: { tzid } }: Property, event: Component): IcsTime {
  const [, year, month, day, hour, minute = '00', second = '00', utcMark] = DATE_TIME.exec(value) ?? []
  const wall = Date.parse(`${year}-${month}-${day}T00:00Z`)
  const timeOfDay = Date.parse(`1970-01-01T${hour ?? '00'}:${minute}:${second}Z`)
  // Date rolls 30 February over into March.
  if (new Date(wall).getUTCDate() !== Number(day) || Number.isNaN(timeOfDay)) {
    throw new InvalidValue(`${quote(value)} is not a date like 20271225, or a time like 20271225T090000`)
  }
  if (hour === undefined) return { wall, isDate: true, clock: null }
  const clock = utcMark ? UTC : tzid === undefined ? null : clockNamed(tzid, event.parent)
  return { wall: wall + timeOfDay, isDate: false, clock }
}

export function readDuration(text: string): number {
  return ical.Duration.fromString(text.toUpperCase()).toSeconds() * SECOND_MS
}

/** What `clock` shows at a time. A date, and a time with no zone, are the same on every clock. */
export function wallOn(clock: Clock | null, { wall, clock: own }: Omit<IcsTime, 'isDate'>): number {
  return clock && own && clock !== own ? clock.wallAt(own.instantAt(wall)) : wall
}

const clocks = new WeakMap<Component, Map<string, Clock>>()

/** The zone is looked up at its first use, since most events can be read without it. */
export function clockNamed(name: string, calendar: Component | undefined): Clock {
  if (/^(Etc\/)?(UTC|GMT)$/i.test(name)) return UTC
  const known = (calendar && clocks.get(calendar)) ?? new Map<string, Clock>()
  if (calendar) clocks.set(calendar, known)
  if (!known.has(name)) {
    let offsetAt: OffsetAt | undefined
    const wallAt = (instant: number): number => instant + (offsetAt ??= offsetsOf(name, calendar))(instant)
    const instantAt = (wall: number): number => {
      const [before, after] = [wall - DAY_MS, wall + DAY_MS].map((near) => wall - (wallAt(near) - near))
      return wallAt(before!) !== wall && wallAt(after!) === wall ? after! : before!
    }
    known.set(name, { wallAt, instantAt })
  }
  return known.get(name)!
}

type OffsetAt = (instant: number) => number

/** Outlook's zones, such as "W. Europe Standard Time", are known only from the file's own VTIMEZONE. */
function offsetsOf(name: string, calendar: Component | undefined): OffsetAt {
  const definition = calendar?.timezones.get(name)
  if (!definition || /^[a-z]+\/[\w/+-]+$/i.test(name)) {
    const zone = Zone.named(name)
    return (instant) => zone.offsetAt(instant)
  }
  const timezone = new ical.Timezone(ical.Component.fromString(definition.lines.join('\r\n')))
  return (instant) => ical.Time.fromJSDate(new Date(instant), true).convertToZone(timezone).utcOffset() * SECOND_MS
}
