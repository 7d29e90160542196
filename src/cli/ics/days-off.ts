// Reads the days off in an iCalendar file, as Google Calendar, Outlook and Apple Calendar write them.
import { groupBy } from '../../support/group-by'
import { formatClosedDays, merged } from '../../model/time/calendar-syntax'
import { DAY_MS } from '../../model/time/duration'
import type { Range } from '../../model/time/opening-hours'
import { InvalidValue } from '../../support/invalid-value'
import { counted } from '../../support/plural'
import { type Component, eventsIn, inEvent, nameOf } from './components'
import { EventDays } from './event-days'
import { kindsIn, pickByKind } from './kinds'
import { isCancelled, latestOf } from './revisions'
import { type IcsTime, readTime } from './times'

/** An event that repeats without end is followed this far. */
const YEARS = 10
const OCCURRENCES_MAX = 100_000
/** A rule that never fires adds no occurrences, but still has to be followed through all the years. */
const RULES_MAX = 2000

export interface IcsOptions {
  now: number
  /** Of the calendar that the days are for. Null if it takes each job's zone. */
  timezone: string | null
  /** The kinds of day that close the calendar, if the user has chosen them. */
  kinds?: string[]
}

export interface DaysOff {
  /** As a calendar's `except` spells them. Days that have passed are left out. */
  except: string[]
  /** The kinds of day that the file has to choose from. */
  kinds: string[]
  /** What the user should know, such as which events were left out. */
  notes: string[]
}

/** An event that stands, with the RECURRENCE-IDs of those of its occurrences that other events have replaced. */
interface Standing {
  event: Component
  replaced: IcsTime[]
}

/** The lines of `text` end with `\n`. Throws an InvalidValue that names the event, if an event's days are in doubt. */
export function readDaysOff(text: string, { now, timezone, kinds }: IcsOptions): DaysOff {
  // It is still yesterday in some zones.
  const firstDay = Math.floor(now / DAY_MS) - 1
  const window: Range = [firstDay, firstDay + Math.ceil(YEARS * 365.25)]
  const daysByEvent = new Map<Component, Range[]>()
  const partDayEvents: Component[] = []
  let [isCut, occurrenceCount, ruleCount] = [false, 0, 0]

  const series = groupBy(eventsIn(text), (event) => event.text('UID') ?? event).values()
  for (const { event, replaced } of Array.from(series).flatMap((events) => standingOf(events, timezone))) {
    inEvent(event, () => {
      const days = new EventDays(event, timezone)
      if (days.isShort) return void partDayEvents.push(event)
      ruleCount += event.all('RRULE').length + event.all('EXRULE').length
      if (ruleCount > RULES_MAX) throw new InvalidValue(`the file has more than ${RULES_MAX} repeat rules`)
      const ranges = days.daysIn(window, replaced)
      occurrenceCount += ranges.length
      if (occurrenceCount > OCCURRENCES_MAX) {
        throw new InvalidValue(`the file has more than ${OCCURRENCES_MAX} occurrences`)
      }
      if (ranges.some(([from, until]) => from >= until)) partDayEvents.push(event)
      const coming = ranges.filter(([from, until]) => from < until && until > firstDay)
      if (coming.length > 0) daysByEvent.set(event, coming)
      isCut ||= days.isCut
    })
  }

  const events = [...daysByEvent.keys()]
  const { picked, notes } = pickByKind(events, kinds)
  if (partDayEvents[0]) {
    notes.push(
      `left out ${counted(partDayEvents.length, 'event')} with no whole day, such as ${nameOf(partDayEvents[0])}`,
    )
  }
  if (isCut) notes.push(`repeating events were read for the next ${YEARS} years`)
  const except = formatClosedDays(merged(picked.flatMap((event) => daysByEvent.get(event)!)))
  return { except, kinds: kindsIn(events), notes }
}

/** Takes all events with one UID: the versions of a series, and of its moved or cancelled occurrences. */
function standingOf(events: readonly Component[], timezone: string | null): Standing[] {
  const masters = latestOf(events.filter((event) => !event.first('RECURRENCE-ID')))
  const standingMasters = masters.filter((event) => !isCancelled(event))
  const [master] = standingMasters
  if (masters.length > 0 && !master) return []

  const replacements = events.filter((event) => event.first('RECURRENCE-ID'))
  const series = master && replacements.length > 0 ? inEvent(master, () => new EventDays(master, timezone)) : null
  const replacedBy = (event: Component): IcsTime => readTime(event.first('RECURRENCE-ID')!, event)
  const byOccurrence = groupBy(replacements, (event) =>
    inEvent(event, () => {
      if (event.first('RECURRENCE-ID')!.parameters.range !== undefined && !series?.isShort) {
        throw new InvalidValue('it changes all later occurrences too: end the series before it, and begin a new one')
      }
      return series && !series.isShort ? series.dayNamedBy(replacedBy(event)) : replacedBy(event).wall
    }),
  )
  const moved = Array.from(byOccurrence.values()).flatMap(latestOf)
  const replaced = moved.map(replacedBy)
  return [
    ...standingMasters.map((event) => ({ event, replaced })),
    ...moved.filter((event) => !isCancelled(event)).map((event) => ({ event, replaced: [] })),
  ]
}
