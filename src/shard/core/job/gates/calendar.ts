import { calendarNameOf } from '../../../../model/calendar'
import { type CalendarsByName, findCalendar } from '../../../../model/calendars'
import type { CalendarWait } from '../../../../model/job-view'
import { isSkippedBy, startAtOpening, timezoneOf } from '../../../../model/schedule'
import { DAY_MS, HOUR_MS } from '../../../../model/time/duration'
import type { ChoreLane } from '../inputs'
import { heldUntil, isFirstTry, typeOfRun } from '../job'
import { type Gate, hasComeDue, justAfter } from './gate'

/** A run whose calendar is missing looks again after this long. Saving the calendar wakes it at once. */
const RECHECK_MS = DAY_MS

/** A calendar is checked only once a run is due, so editing one rewrites no job that is still to come. */
export const calendarGate: Gate = {
  judge(job, run, context) {
    const { id: jobId, definition } = job
    if (definition.calendar === null || run.isTriggered || run.state.is === 'queued') return null
    const { now, front } = context
    const { scheduledTime } = run
    const waitsUntil = heldUntil(run)
    if (waitsUntil === undefined && front?.run !== run && !hasComeDue(job, run, context)) return null

    const [calendar, timezone] = [findCalendar(context.calendars, definition.calendar), timezoneOf(definition)]
    if (calendar && isFirstTry(run) && isSkippedBy(calendar, timezone, scheduledTime)) {
      return { outcome: 'skipped', code: 'calendar', error: 'its calendar was closed at its scheduled time' }
    }
    const from = front?.run === run ? front.at : Math.max(now, run.dueAt)
    const hours = calendar?.hoursIn(timezone)
    const isOpen = hours?.isOpen(from) === true
    if (isOpen && waitsUntil === undefined) return null

    // A spread would shuffle an ordered key's runs.
    const spreadMs = context.orderOn(typeOfRun(job, run)) ? null : definition.spreadMs
    let startsAt = hours ? startAtOpening(hours, from, { jobId, scheduledTime, spreadMs }) : null
    // The run may be waiting out its spread, which must not count from now again.
    if (isOpen) startsAt = Math.min(startsAt!, waitsUntil!)
    if (startsAt !== null && startsAt <= now) return null
    const explain = (): CalendarWait => ({
      reason: 'calendar',
      calendar: calendarNameOf(definition.calendar),
      until: startsAt === null ? null : new Date(startsAt).toISOString(),
    })
    return { reason: 'calendar', until: startsAt ?? waitsUntil ?? from + RECHECK_MS, explain }
  },

  /** It has nothing to do at its own time. It is made due early, when the calendar is edited. */
  wakeup({ definition, runs }, calendars) {
    const opening = definition.calendar === null ? 0 : Math.max(...runs.map((run) => heldUntil(run) ?? 0), 0)
    if (opening === 0) return null
    return {
      lane: calendarLaneOf(calendars, calendarNameOf(definition.calendar)),
      at: justAfter(opening, HOUR_MS),
      againMs: null,
    }
  },
}

/** The chores of waiting runs are in a lane that is named for the calendar's version. An edit makes that lane due. */
function calendarLaneOf(calendars: CalendarsByName, name: string | null): ChoreLane {
  return name === null ? 'calendar' : `calendar ${name} ${calendars.get(name)?.version ?? 'missing'}`
}

export function isStaleCalendarLane(calendars: CalendarsByName, lane: string): boolean {
  const [kind, name] = lane.split(' ')
  return kind === 'calendar' && name !== undefined && lane !== calendarLaneOf(calendars, name)
}
