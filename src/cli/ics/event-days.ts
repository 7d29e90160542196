import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../model/time/duration'
import type { Range } from '../../model/time/opening-hours'
import { InvalidValue } from '../../support/invalid-value'
import type { Component, Property } from './components'
import { RepeatRule } from './repeats'
import { type Clock, clockNamed, type IcsTime, readDuration, readTime, UTC, wallOn } from './times'

/** No shorter event covers a whole day, even when the clocks go forward and the event ends at 23:59. */
const SHORTEST_DAY_MS = 23 * HOUR_MS - MINUTE_MS
const NEEDS_ZONE = 'its times are in UTC, so its days depend on the time zone: give --timezone'

/** One occurrence, in wall times of the clock that its event's start is written in. */
type Occurrence = [start: number, end: number]

/** Works out which whole days one event covers. Days are counted from 1970. */
export class EventDays {
  /** Set by `daysIn`, if the event repeats beyond the days that were asked for. */
  isCut = false
  private readonly start: IcsTime
  private readonly lengthMs: number
  /** The clocks that a time in UTC may have been meant for: the file's own, and the calendar's. */
  private readonly fileClock: Clock | null
  private readonly calendarClock: Clock | null
  /** Set if the event lasts from midnight to midnight, with the clock that shows those midnights, if it is known. */
  private readonly allDay: { clock: Clock | null } | null

  constructor(
    private readonly event: Component,
    timezone: string | null,
  ) {
    const start = event.first('DTSTART')
    if (!start) throw new InvalidValue('it has no DTSTART')
    const fileZone = event.parent?.text('X-WR-TIMEZONE')
    this.fileClock = fileZone === undefined ? null : clockNamed(fileZone, event.parent)
    this.calendarClock = timezone === null ? null : clockNamed(timezone, event.parent)
    this.start = readTime(start, event)
    this.lengthMs = this.readLength()
    if (this.lengthMs < 0) throw new InvalidValue('it ends before it starts')
    this.allDay = this.findAllDay()
  }

  /** Whether it is too short to cover a day, whenever it occurs. */
  get isShort(): boolean {
    const hasPeriods = this.event.all('RDATE').some(({ value }) => value.includes('/'))
    return !this.allDay && this.lengthMs < SHORTEST_DAY_MS && !hasPeriods
  }

  /**
   * The whole days of each occurrence that reaches into `[firstDay, lastDay]` or is listed after it. A range is empty if
   * its occurrence covers no whole day. `replaced` has the RECURRENCE-IDs of occurrences that have events of their own.
   */
  daysIn([firstDay, lastDay]: Range, replaced: readonly IcsTime[]): Range[] {
    const window: Range = [firstDay * DAY_MS - this.lengthMs - DAY_MS, lastDay * DAY_MS]
    // An event that replaces one occurrence may carry a copy of the rules of its series.
    const occurrences = this.event.first('RECURRENCE-ID') ? [this.at(this.start.wall)] : this.seriesIn(window, replaced)
    return occurrences.filter(([, end]) => end >= firstDay * DAY_MS).map((occurrence) => this.daysOf(occurrence))
  }

  /** The day that identifies the occurrence which an EXDATE or a RECURRENCE-ID names, however that is written. */
  dayNamedBy(time: IcsTime): number {
    if (!this.allDay) return Math.floor(wallOn(this.start.clock ?? this.localClock, time) / DAY_MS)
    // Outlook writes the midnight that begins a day in UTC, so 25 December in Berlin is 23:00 on the 24th.
    return time.clock === UTC ? this.nearestMidnight(time.wall) : Math.floor(time.wall / DAY_MS)
  }

  private get localClock(): Clock | null {
    return this.fileClock ?? this.calendarClock
  }

  private at(start: number): Occurrence {
    return [start, start + this.lengthMs]
  }

  private readLength(): number {
    const [end, duration] = [this.event.first('DTEND'), this.event.first('DURATION')]
    if (end) return wallOn(this.start.clock, readTime(end, this.event)) - this.start.wall
    return duration ? readDuration(duration.value) : 0
  }

  private findAllDay(): EventDays['allDay'] {
    const { isDate, clock, wall } = this.start
    if (isDate) return { clock: null }
    const isMarked = /^true$/i.test(this.event.text('X-MICROSOFT-CDO-ALLDAYEVENT') ?? '')
    if (!isMarked && this.lengthMs < SHORTEST_DAY_MS) return null
    // A file that names its zone means its times in UTC as instants, even those that happen to be at 00:00.
    const candidates = clock === UTC ? [this.fileClock ?? UTC, this.calendarClock ?? this.fileClock ?? UTC] : [clock]
    const fitting = candidates.find((candidate) => {
      const [start, end] = this.at(wall).map((time) => wallOn(candidate, { wall: time, clock }))
      return start! % DAY_MS === 0 && (end! + MINUTE_MS) % DAY_MS <= MINUTE_MS
    })
    if (fitting !== undefined) return { clock: fitting }
    return isMarked ? { clock: clock === UTC ? null : clock } : null
  }

  private seriesIn(window: Range, replaced: readonly IcsTime[]): Occurrence[] {
    const { event, start } = this
    const startsOf = (name: string): number[] =>
      event.all(name).flatMap(({ value }) => this.startsOfRule(new RepeatRule(value), window))
    const dayOf = (wall: number): number => this.dayNamedBy({ ...start, wall })
    const exceptions = [...listed(event.all('EXDATE')).map((date) => readTime(date, event)), ...replaced]
    const excludedDays = new Set([...exceptions.map((time) => this.dayNamedBy(time)), ...startsOf('EXRULE').map(dayOf)])
    return [
      ...[...new Set([start.wall, ...startsOf('RRULE')])].map((wall) => this.at(wall)),
      ...listed(event.all('RDATE')).map((date) => this.listedOccurrence(date)),
    ].filter(([wall]) => excludedDays.size === 0 || !excludedDays.has(dayOf(wall)))
  }

  private startsOfRule(rule: RepeatRule, [from, to]: Range): number[] {
    const until = rule.until === undefined ? Infinity : this.lastStartBy(rule.until)
    const starts = rule.startsBetween(this.start.wall, [rule.count ? this.start.wall : from, Math.min(to, until)])
    this.isCut ||= until > to && starts.length < (rule.count ?? Infinity)
    // DTSTART is the first of COUNT occurrences, even if the rule would not give it.
    return rule.count && starts[0] !== this.start.wall ? starts.slice(0, rule.count - 1) : starts
  }

  private lastStartBy(value: string): number {
    const until = readTime({ value, parameters: {} }, this.event)
    if (until.isDate) return this.wallOnDay(until.wall / DAY_MS)
    if (until.clock !== UTC || this.start.clock === UTC) return until.wall
    if (!this.allDay) return wallOn(this.start.clock ?? this.localClock, until)
    // Programs write either the midnight that begins the last day, or the last second of that day.
    const isEndOfDay = until.wall % (15 * MINUTE_MS) >= 14 * MINUTE_MS
    return this.wallOnDay(this.nearestMidnight(until.wall) - (isEndOfDay ? 1 : 0))
  }

  /** When an occurrence would start that `dayNamedBy` puts on a given day. */
  private wallOnDay(day: number): number {
    return this.start.wall + (day - this.dayNamedBy(this.start)) * DAY_MS
  }

  /** An RDATE is a date, a time, or a period: a time with its own end or duration after a slash. */
  private listedOccurrence({ value, parameters }: Property): Occurrence {
    const [start = '', end] = value.split('/')
    const time = readTime({ value: start, parameters }, this.event)
    if (end === undefined) {
      const isWholeDay = time.isDate || this.allDay
      return this.at(isWholeDay ? this.wallOnDay(this.dayNamedBy(time)) : wallOn(this.start.clock, time))
    }
    const lengthMs = /^\+?P/i.test(end)
      ? readDuration(end)
      : readTime({ value: end, parameters }, this.event).wall - time.wall
    if (this.allDay && lengthMs < SHORTEST_DAY_MS) {
      throw new InvalidValue('it lasts all day, but one of its RDATEs does not')
    }
    const wall = this.allDay ? this.wallOnDay(this.dayNamedBy(time)) : wallOn(this.start.clock, time)
    return [wall, wall + lengthMs]
  }

  private daysOf([start, end]: Occurrence): Range {
    if (this.allDay) {
      const first = this.dayNamedBy({ ...this.start, wall: start })
      return [first, first + Math.max(Math.round((end - start) / DAY_MS), 1)]
    }
    if (end - start < SHORTEST_DAY_MS) return [0, 0]
    const { clock: written } = this.start
    const clock = this.calendarClock ?? (written === UTC ? this.fileClock : written)
    if (written === UTC && !clock) throw new InvalidValue(NEEDS_ZONE)
    const [from, until] = [start, end].map((wall) => wallOn(clock, { wall, clock: written }))
    // Some programs end a day at 23:59.
    return [Math.ceil(from! / DAY_MS), Math.floor((until! + MINUTE_MS) / DAY_MS)]
  }

  /** The day whose beginning is nearest to an instant. */
  private nearestMidnight(instant: number): number {
    // Zones reach from 12 hours behind UTC to 14 ahead, so from 10:00 to 12:00 UTC it is midnight on two dates.
    const hour = ((instant + MINUTE_MS) % DAY_MS) / HOUR_MS
    if (hour < 10 || hour > 12.1) return Math.round(instant / DAY_MS)
    const clock = this.allDay?.clock ?? this.localClock
    if (!clock) throw new InvalidValue(NEEDS_ZONE)
    return Math.round(clock.wallAt(instant) / DAY_MS)
  }
}

/** One property can list several values. */
function listed(properties: readonly Property[]): Property[] {
  return properties.flatMap(({ value, parameters }) =>
    value.split(',').flatMap((item) => (item.trim() === '' ? [] : { value: item.trim(), parameters })),
  )
}
