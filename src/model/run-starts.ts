// When runs that are still to come will start, as their calendar stands now. The shards' gates decide the same once a
// run is due.
import type { Calendar } from './calendar'
import { expiryOf, fireTimeOf, isSkippedBy, recurrenceOf, startAtOpening, type TimedJob, timezoneOf } from './schedule'

/** Bounds the search for a run that starts. Each miss passes over a whole closed period. */
const MISSES_IN_A_ROW_MAX = 500

/** A time, or why the run will not start. Null if it waits for a calendar that is missing or never opens. */
export type Start = number | 'calendar' | 'expired' | null

export interface Circumstances {
  /** Null if the run needs none, and undefined if the one that it names is missing. */
  calendar: Calendar | null | undefined
  now: number
  /** The runs of an ordered key get no spread at an opening. */
  isOrdered?: boolean
}

export interface ComingAttempt {
  scheduledTime: number
  dueAt: number
  expiresAt: number | null
  /** A calendar skips only a run that has not been tried. */
  isFirstTry: boolean
}

export function startOf(job: TimedJob, attempt: ComingAttempt, { calendar, now, isOrdered }: Circumstances): Start {
  const { scheduledTime, dueAt, expiresAt } = attempt
  const timezone = timezoneOf(job.definition)
  if (calendar === undefined) return null
  if (calendar && attempt.isFirstTry && isSkippedBy(calendar, timezone, scheduledTime)) return 'calendar'
  const [hours, from] = [calendar?.hoursIn(timezone), Math.max(dueAt, now)]
  const spreadMs = isOrdered ? null : job.definition.spreadMs
  const startsAt =
    !hours || hours.isOpen(from) ? dueAt : startAtOpening(hours, from, { jobId: job.id, scheduledTime, spreadMs })
  return expiresAt !== null && Math.max(startsAt ?? Infinity, now) > expiresAt ? 'expired' : startsAt
}

/** A job's runs from the one at `first` on. After one that will not start, it leaves out those that share its fate. */
export function* startsFrom(
  job: TimedJob,
  first: number | null,
  circumstances: Circumstances,
): Generator<{ scheduledTime: number; start: Start }, void, void> {
  const recurrence = recurrenceOf(job)
  for (let [time, misses] = [first, 0]; time !== null && misses < MISSES_IN_A_ROW_MAX;) {
    const [dueAt, expiresAt] = [fireTimeOf(job, time), expiryOf(job.definition, time)]
    const start = startOf(job, { scheduledTime: time, dueAt, expiresAt, isFirstTry: true }, circumstances)
    yield { scheduledTime: time, start }
    if (!recurrence || start === null) return
    const hopeAt = typeof start === 'number' ? time : firstHopeAfter(job, time, start, circumstances)
    if (hopeAt === null) return
    misses = typeof start === 'number' ? 0 : misses + 1
    time = recurrence.next(Math.max(time, hopeAt - 1))
  }
}

/** The earliest scheduled time that could escape what has stopped the run at `time`. Null if none could. */
function firstHopeAfter(
  { definition }: TimedJob,
  time: number,
  cause: 'calendar' | 'expired',
  { calendar, now }: Circumstances,
): number | null {
  const from = cause === 'calendar' ? time : Math.max(time, now)
  const opensAt = calendar ? calendar.hoursIn(timezoneOf(definition)).periodFrom(from)?.opensAt : from
  if (opensAt === undefined) return null
  return cause === 'calendar' ? opensAt : opensAt - definition.expireAfterMs!
}
