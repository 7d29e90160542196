// Turns a stored job into the definition that carries it on in another namespace.
import type { CalendarsByName } from '../../model/calendars'
import { recurs } from '../../model/definition'
import { endedCount, isUndecided } from '../../model/dependencies'
import { isFinished } from '../../model/events'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import type { JobView } from '../../model/job-view'
import { scheduleZoneOf } from '../../model/job-zone'
import { LATE_START_MAX_MS } from '../../model/schedule'
import { timedJobOf } from '../../model/schedule-preview'
import { namesMonths } from '../../model/time/months'
import { defaultStartOf, parseRuleText } from '../../model/time/rrule/rrule'
import { formatWithZone } from '../../model/time/time'
import type { TypeSettings } from '../../model/type-settings'
import { rawPayloadOf } from '../../protocol/job-json'

export interface ExportContext {
  types: ReadonlyMap<string, TypeSettings>
  calendars: CalendarsByName
  hasFinishedJobs: boolean
  now: number
}

export interface ExportedJob {
  /** With `headers`. */
  fields: { job_id: string } & Record<string, unknown>
  /** JSON text, as it was sent. */
  payload: string
  isPaused: boolean
}

/**
 * The jobs that have ended are not exported, so wherever this one is imported, it must not wait for them. It does go on
 * waiting for one whose failure would cancel it, since it would otherwise run.
 */
function remainingWaits(job: JobView): Partial<JobView> {
  const { dependencies, child_counts: counts, if_failed, waiting_for: wait } = job
  const children = wait?.reason === 'children' ? wait.expected : job.children
  const mayFail = if_failed === 'run'
  const after = dependencies?.flatMap(({ job_id, state }) =>
    (mayFail ? isUndecided(state) : state !== 'succeeded') ? job_id : [],
  )
  const doneCount = counts && (mayFail ? endedCount(counts) : counts.succeeded)
  return {
    after: after?.length ? after : null,
    if_failed: after?.length || children !== null ? if_failed : null,
    children: doneCount !== null && typeof children === 'number' ? Math.max(children - doneCount, 0) : children,
  }
}

/**
 * An interval with no `start_at` counts from the job's creation. A `start_at` that is recent gets a run of its own, which
 * this job has had, or never had. The next occurrence gives the same times, unless a short month has moved its day.
 */
function startOf(job: JobView): string | null {
  const { every, rrule, start_at, created_at, next_scheduled_time: next } = job
  if (rrule) return start_at ?? defaultStartOfRule(job)
  const start = start_at ?? (every && created_at)
  const ageMs = Date.now() - Date.parse(start ?? '')
  if (start === null || next === null || ageMs < 0 || ageMs > LATE_START_MAX_MS) return start
  return namesMonths(every) && new Date(next).getUTCDate() !== new Date(start).getUTCDate() ? start : next
}

function defaultStartOfRule(job: JobView): string | null {
  const { definition, createdAt } = timedJobOf(job)
  if (parseRuleText(job.rrule!).start) return null
  return new Date(defaultStartOf(job.rrule!, scheduleZoneOf(definition)!, createdAt)).toISOString()
}

function hasProgress({ checkpoint, waiting_for }: JobView): boolean {
  return checkpoint !== null || waiting_for?.reason === 'callback' || waiting_for?.reason === 'call'
}

/** Null if the job has no runs to come. A definition cannot carry a run that has begun, so that goes to `onRunLeftOut`. */
export function exportedJobOf(
  json: string,
  { types, hasFinishedJobs }: ExportContext,
  onRunLeftOut: (job: JobView) => void,
): ExportedJob | null {
  const job = JSON.parse(json) as JobView
  const { job_id, status, max_runs, runs, headers } = job
  const isRecurring = recurs(job)
  const hasNoNextRun =
    (job.next_scheduled_time === null || job.schedule_cancelled) && status !== 'PAUSED' && !isFinished(status)
  const isOver = isRecurring && (runs >= (max_runs ?? Infinity) || hasNoNextRun)
  const hasOpenRun = isRecurring && !isFinished(status) && job.scheduled_time !== job.next_scheduled_time
  // A busy namespace always has runs that are with its workers, and those soon end there.
  const isRunWaiting = hasOpenRun && (isOver || status === 'PENDING' || status === 'PAUSED')
  // Imported, it would do its finished steps again, wait for a callback that goes to this namespace, or lose its hold.
  const isHalfDone = !isRecurring && !isFinished(status) && hasProgress(job)
  if (isRunWaiting || isHalfDone) onRunLeftOut(job)
  if (isOver || isHalfDone) return null

  // An import would restart the delay, the interval and the run count, so write them relative to the job's progress.
  const withZone = (time: string | null): string | null => time && formatWithZone(Date.parse(time), job.start_zone)
  const progress = isRecurring
    ? { start_at: withZone(startOf(job)), max_runs: max_runs && max_runs - runs }
    : {
        run_at: withZone(job.next_scheduled_time ?? job.scheduled_time),
        delay: null,
        ...(!hasFinishedJobs && remainingWaits(job)),
      }
  // An earlier release read a calendar in UTC for want of a zone. Imported as a new job, it must say so.
  const timezone = job.timezone ?? (job.keeps_old_times && job.calendar !== null ? 'UTC' : null)
  // A type that has opted out of pacing ignores its jobs' priorities, and refuses new ones.
  const priority = types.get(job.type)?.paced === false ? null : job.priority
  const current = { ...job, ...progress, timezone, priority }
  const fields = JOB_FIELD_LIST.flatMap(({ name }) => (current[name] == null ? [] : [[name, current[name]] as const]))
  return {
    fields: { job_id, ...Object.fromEntries(fields), headers },
    payload: rawPayloadOf(json),
    isPaused: status === 'PAUSED',
  }
}
