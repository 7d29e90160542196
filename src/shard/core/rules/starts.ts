// Which run comes first when a job is created or edited.
import { type Definition, recurs } from '../../../model/definition'
import { MISFIRE_AFTER_MS } from '../../../model/live-config'
import { invalidField } from '../../../model/rejection'
import { recurrenceOf, type TimedJob } from '../../../model/schedule'
import { TIME_MAX } from '../../../model/time/time'
import type { Job } from '../state'
import type { Step } from '../step'

/** Both are null if the schedule has no more times. */
export interface Start {
  /** The schedule's first time. */
  firstTime: number | null
  /** The time of the first run. It is later than `firstTime` if the command was read long after it was sent. */
  scheduledTime: number | null
}

export function startOfNewSchedule(job: TimedJob, sentAt: number, now: number): Start {
  return refuseIfNever(startFrom(job, sentAt, now), job.definition)
}

/**
 * | The edit                                    | The first run                                              |
 * | ------------------------------------------- | ---------------------------------------------------------- |
 * | keeps the time, and an occurrence is due    | the occurrence after that one, which runs as it was        |
 * | keeps the time, and a run is planned        | that run                                                   |
 * | gives a one-off schedule                    | its time, counted from the command                         |
 * | gives a recurring schedule                  | the first occurrence after the command and all earlier runs |
 */
export function startAfterEdit(
  step: Step,
  job: Job,
  definition: Definition,
  keepsTime: boolean,
  sentAt: number,
): Start {
  const edited = { ...job, definition }
  const dueTime = dueOccurrenceTime(step, job)
  const planned = job.next ?? (recurs(definition) ? undefined : job.runs[0])

  if (keepsTime && dueTime !== null) return startFrom(edited, dueTime, dueTime)
  if (keepsTime && planned) return { firstTime: planned.scheduledTime, scheduledTime: planned.scheduledTime }
  if (!recurs(definition)) return startOfNewSchedule(edited, sentAt, step.now)

  // A sender whose clock is behind must not bring back occurrences that have run.
  const start = startFrom(edited, Math.max(sentAt, dueTime ?? 0, ...usedTimes(step, job)), step.now)
  // Moving `end_at` to now is allowed: it lets a job's open runs end, and no more begin.
  return job.ending || definition.endAt === null ? refuseIfNever(start, definition) : start
}

/** The time of a recurring job's next occurrence, if that has a row and came due before the current command. */
export function dueOccurrenceTime(step: Step, { next, definition }: Job): number | null {
  return recurs(definition) && next?.position && next.scheduledTime <= step.commandsUpTo ? next.scheduledTime : null
}

/** A rewound job has runs in the future. It avoids those by itself, so they must not push its start forward. */
function usedTimes(step: Step, job: Job): number[] {
  const runs = [...job.runs, ...job.endedRuns.filter(({ wasCancelled }) => !wasCancelled)]
  const times = [...runs.map(({ scheduledTime }) => scheduledTime), ...job.waiting]
  return job.frontier === null ? times : times.filter((time) => time <= step.now)
}

/** If a command is read long after it was sent, its job starts with the latest occurrence since, not with them all. */
function startFrom(job: TimedJob, from: number, now: number): Start {
  const { runAt, delayMs, misfire } = job.definition
  const recurrence = recurrenceOf(job)
  const firstTime = recurrence ? recurrence.next(from) : (runAt ?? from + (delayMs ?? 0))
  const isLongAgo = recurrence && firstTime !== null && misfire === null && firstTime < now - MISFIRE_AFTER_MS
  return { firstTime, scheduledTime: isLongAgo ? recurrence.latest(firstTime, now) : firstTime }
}

function refuseIfNever(start: Start, { cron, every, endAt }: Definition): Start {
  if (start.firstTime !== null && start.firstTime <= TIME_MAX) return start
  if (endAt !== null) throw invalidField('end_at', 'leaves the job no time at which to run')
  throw invalidField(cron !== null ? 'cron' : every ? 'every' : 'delay', 'never comes due from now on')
}
