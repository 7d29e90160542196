// A change to a part of a named calendar. It is stored as it is, and not as the calendar that results, so two edits that
// are made at once both count.
import { CALENDAR_VIEW_KIND, type CalendarView, readClosedDays } from './calendar'
import { refuseUnknown } from './field-readers'
import { formatClosedDays, merged, parseClosedDays } from './time/calendar-syntax'
import type { Range } from './time/opening-hours'

/** `except` replaces all the dates. Then `remove_except` opens dates, and last `add_except` closes some. */
export interface CalendarEdit extends Partial<CalendarView> {
  add_except?: string[]
  remove_except?: string[]
}

const SETTING_NAMES = Object.keys(CALENDAR_VIEW_KIND.members!) as (keyof CalendarView)[]
const DATE_LISTS = ['add_except', 'remove_except'] as const

/** Null stands for a setting's default. */
export function readCalendarEdit(values: Record<string, unknown>): CalendarEdit {
  refuseUnknown(values, [...SETTING_NAMES, ...DATE_LISTS], 'calendar.')
  const given = SETTING_NAMES.filter((name) => values[name] !== undefined)
  const view = CALENDAR_VIEW_KIND.read('calendar', Object.fromEntries(given.map((name) => [name, values[name]])))
  const edit: CalendarEdit = Object.fromEntries(given.map((name) => [name, view[name]]))
  for (const name of DATE_LISTS) if (values[name] != null) edit[name] = readClosedDays(`calendar.${name}`, values[name])
  return edit
}

export function editedCalendar(view: CalendarView, edit: CalendarEdit): CalendarView {
  const { add_except: added = [], remove_except: removed = [], ...settings } = edit
  const kept = withoutDays(parseClosedDays(settings.except ?? view.except), parseClosedDays(removed))
  return { ...view, ...settings, except: formatClosedDays(merged([...kept, ...parseClosedDays(added)])) }
}

/** The edit that turns one list of dates into another, and names no other day. */
export function editOfDates(before: readonly string[], after: readonly string[]): CalendarEdit {
  const [oldDays, newDays] = [parseClosedDays(before), parseClosedDays(after)]
  return {
    add_except: formatClosedDays(withoutDays(newDays, oldDays)),
    remove_except: formatClosedDays(withoutDays(oldDays, newDays)),
  }
}

/** Both lists are sorted, and neither has ranges that overlap. */
function withoutDays(ranges: readonly Range[], unwanted: readonly Range[]): Range[] {
  return ranges.flatMap(([from, until]) => {
    const gaps = unwanted.filter(([start, end]) => start < until && end > from)
    const starts = [from, ...gaps.map(([, end]) => end)]
    return starts.map((start, index): Range => [start, gaps[index]?.[0] ?? until]).filter(([start, end]) => start < end)
  })
}
