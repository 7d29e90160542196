// Turns a stored job into the definition that carries it on in another namespace.
import type { CalendarsByName } from '../../model/calendars'
import { endedCount, isUndecided } from '../../model/dependencies'
import { isFinished } from '../../model/events'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import type { JobView } from '../../model/job-view'
import { LATE_START_MAX_MS } from '../../model/schedule'
import { namesMonths } from '../../model/time/months'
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

/** The jobs that have ended are not exported, so wherever this one is imported, it must not wait for them. */
function remainingWaits({ dependencies, children, child_counts: counts, if_failed }: JobView): Partial<JobView> {
  const after = dependencies?.flatMap(({ job_id, state }) => (isUndecided(state) ? job_id : []))
  return {
    after: after?.length ? after : null,
    if_failed: after?.length || children !== null ? if_failed : null,
    children: counts && typeof children === 'number' ? Math.max(children - endedCount(counts), 0) : children,
  }
}

/**
 * What an interval with no `start_at` counts from. That is the job's creation, but a `start_at` so recent would get a run
 * of its own. The next occurrence gives the same times, unless a short month has moved its day.
 */
function anchorOf({ every, created_at: createdAt, next_scheduled_time: next }: JobView): string {
  if (next === null || Date.now() - Date.parse(createdAt) > LATE_START_MAX_MS) return createdAt
  return namesMonths(every) && new Date(next).getUTCDate() !== new Date(createdAt).getUTCDate() ? createdAt : next
}

/** Null if the job has no runs left. */
export function exportedJobOf(json: string, { types, hasFinishedJobs }: ExportContext): ExportedJob | null {
  const job = JSON.parse(json) as JobView
  const { job_id, status, every, max_runs, runs, headers } = job
  const recurs = (job.cron ?? every) !== null
  const hasNoNextRun =
    (job.next_run_at === null || job.schedule_cancelled) && status !== 'PAUSED' && !isFinished(status)
  if (recurs && (runs >= (max_runs ?? Infinity) || hasNoNextRun)) return null

  // An import would restart the delay, the interval and the run count, so write them relative to the job's progress.
  const withZone = (time: string | null): string | null => time && formatWithZone(Date.parse(time), job.start_zone)
  const progress = recurs
    ? { start_at: withZone(job.start_at ?? (every && anchorOf(job))), max_runs: max_runs && max_runs - runs }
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
