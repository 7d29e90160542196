// A calendar is checked when a run is due, so editing one rewrites no job. While it is open, dispatch reads no job either.
//
// A run that finds its calendar closed gets a new row at the next opening, and costs nothing until then. It also leaves a
// chore in a lane that is named for the calendar's version. When the calendar is edited, the core makes that lane due,
// and the runs that can now start earlier are moved. One that must start later finds that out when its row is due.
import { calendarNameOf } from '../../../model/calendar'
import { type CalendarsByName, findCalendar } from '../../../model/calendars'
import { recurs } from '../../../model/definition'
import type { CalendarWait } from '../../../model/job-view'
import { fireTimeOf, isSkippedBy, startAtOpening, timezoneOf } from '../../../model/schedule'
import { splitLaneName } from '../../../model/target'
import { DAY_MS, HOUR_MS } from '../../../model/time/duration'
import type { ChoreLane, Job, RowCalendar, RowPosition } from '../state'
import type { CoreState, Step } from '../step'
import type { BlockedRowTask, ChoreTask } from '../tasks'
import { addBlockedRow, replaceRow, runAtRow } from './blocked-rows'
import { rowCalendarOf } from './job-times'
import { CALENDAR_SKIP, isSkippedByCalendar, openNextAndPlan, skipUnstartedRun } from './occurrences'
import { isOrdered } from './paced-runs'
import { ifJobExists } from './rule'

/** A run whose calendar is missing looks again after this long. Saving the calendar wakes it at once. */
const RECHECK_MS = DAY_MS

function calendarLaneOf(calendars: CalendarsByName, name: string | null): ChoreLane {
  return name === null ? 'calendar' : `calendar ${name} ${calendars.get(name)?.version ?? 'missing'}`
}

/** Whether a lane has the chores of runs that were moved under an earlier version of their calendar. */
export function isStaleCalendarLane(calendars: CalendarsByName, lane: string): boolean {
  const [kind, name] = lane.split(' ')
  return kind === 'calendar' && name !== undefined && lane !== calendarLaneOf(calendars, name)
}

/** Whether the calendar keeps a row from being dispatched at this time. */
export function isClosedFor({ calendars }: CoreState, row: RowCalendar, scheduledTime: number, time: number): boolean {
  const calendar = findCalendar(calendars, row.ref)
  if (!calendar?.hoursIn(row.timezone).isOpen(time)) return true
  return row.maySkip && isSkippedBy(calendar, row.timezone, scheduledTime)
}

export const CLOSED_RULE = ifJobExists<BlockedRowTask>({
  reads: addBlockedRow,
  apply(step, job, { position }) {
    const run = runAtRow(job, position)
    if (!run) return
    const { calendar, dueAt } = step.workingSet.row(position)
    if (calendar?.maySkip && isSkippedByCalendar(step, job, run.scheduledTime)) {
      return skipUnstartedRun(step, job, run.scheduledTime, CALENDAR_SKIP)
    }
    // The schedule goes on meanwhile, and the overlap policy decides how many runs may wait.
    if (run === job.next && recurs(job.definition)) openNextAndPlan(step, job, run.scheduledTime, position)
    const from = Math.max(step.now, position.place ? 0 : (dueAt ?? position.fireAt))
    const startsAt = startUnderCalendar(step, job, run.scheduledTime, from) ?? from + RECHECK_MS
    moveToOpening(step, job, position, startsAt)
    addWakeChore(step, job, startsAt)
  },
})

export const CALENDAR_CHORE_RULE = ifJobExists<ChoreTask>({
  reads: (reads, job, _, step) => reads.addRunRows(job, (position) => awaitsOpening(step, position)),
  apply: (step, job) => wakeCalendarWaits(step, job),
})

/** Moves each of the job's waiting runs that its calendar now lets start earlier. */
export function wakeCalendarWaits(step: Step, job: Job): void {
  let latestAt = 0
  for (const { position, scheduledTime } of job.next ? [...job.runs, job.next] : job.runs) {
    if (!position || !awaitsOpening(step, position)) continue
    // After the clock has been put back, the run may not be due at all.
    const from = Math.max(step.now, fireTimeOf(job, scheduledTime))
    const startsAt = Math.min(startUnderCalendar(step, job, scheduledTime, from) ?? Infinity, position.fireAt)
    const hasOtherCalendar = step.workingSet.row(position).calendar?.ref !== job.definition.calendar
    if (startsAt < position.fireAt || hasOtherCalendar) moveToOpening(step, job, position, startsAt)
    latestAt = Math.max(latestAt, startsAt)
  }
  if (latestAt > step.now) addWakeChore(step, job, latestAt)
}

export function viewOfCalendarWait(step: Step, job: Job): CalendarWait | null {
  const run = [...job.runs, job.next].find((other) => other?.position && awaitsOpening(step, other.position))
  if (!run || job.definition.calendar === null) return null
  const { fireAt } = run.position!
  const hours = findCalendar(step.core.calendars, job.definition.calendar)?.hoursIn(timezoneOf(job.definition))
  const startsAt = hours?.isOpen(fireAt) ? fireAt : startUnderCalendar(step, job, run.scheduledTime, fireAt)
  return {
    reason: 'calendar',
    calendar: calendarNameOf(job.definition.calendar),
    until: startsAt === null ? null : new Date(startsAt).toISOString(),
  }
}

function awaitsOpening(step: Step, position: RowPosition): boolean {
  return position.isCalendarWait === true && position.fireAt > step.now && !step.isDispatched(position)
}

/** Null if the job's calendar is missing, or never opens. An edit may have taken the job's calendar away. */
function startUnderCalendar({ core }: Step, job: Job, scheduledTime: number, from: number): number | null {
  const { id: jobId, definition } = job
  if (definition.calendar === null) return from
  const hours = findCalendar(core.calendars, definition.calendar)?.hoursIn(timezoneOf(definition))
  // A spread would shuffle an ordered key's runs.
  const spreadMs = isOrdered(core, definition.type, jobId) ? null : definition.spreadMs
  return hours ? startAtOpening(hours, from, { jobId, scheduledTime, spreadMs }) : null
}

function moveToOpening(step: Step, job: Job, position: RowPosition, startsAt: number): void {
  const run = job.runs.find((other) => other.position.sequence === position.sequence)
  // The wake chore deals with a clock that goes back, so the rule for retries must not.
  if (run) run.movedAt = null
  replaceRow(step, job, position, (lane, row, isRetry) => {
    const moved = { ...row, recurs: false, calendar: rowCalendarOf(job, row.calendar?.maySkip ?? false) }
    // As a retry does, the run keeps an ordered key's later runs behind it.
    const options = { isRetry: isRetry || isOrdered(step.core, splitLaneName(lane).type, job.id) }
    return Object.assign(step.addRow(job, lane, startsAt, moved, options), { isCalendarWait: true })
  })
}

/** It is due only once the run has left, and is rounded up so that a step's runs share one. */
function addWakeChore(step: Step, { id, definition }: Job, startsAt: number): void {
  const lane = calendarLaneOf(step.core.calendars, calendarNameOf(definition.calendar))
  step.addChore(lane, Math.ceil((startsAt + 1) / HOUR_MS) * HOUR_MS, id)
}
