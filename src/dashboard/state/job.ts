// Reading one job, and what can be done with it.
import { recurs } from '../../model/definition'
import type { FailedRunView, JobView } from '../../model/job-view'
import { parseDuration } from '../../model/time/duration'
import { rawMember, rawMembers } from '../../support/raw-json'
import { call } from './api'
import { withQuery } from './location'

/** The payload, the checkpoint and the results stay JSON text, since parsing would round their numbers. */
export async function loadJob(id: string, signal?: AbortSignal): Promise<JobView> {
  // In a path, a browser would resolve the id `..`, and a proxy may decode a slash.
  const json = await call('GET', withQuery('job', { job_id: id }), undefined, signal)
  const job = JSON.parse(json) as JobView
  const history = rawMembers(rawMember(json, 'history')!).map(({ text }, index) => ({
    ...job.history[index]!,
    result: rawUnlessNull(text, 'result'),
  }))
  return { ...job, payload: rawMember(json, 'payload')!, checkpoint: rawUnlessNull(json, 'checkpoint'), history }
}

function rawUnlessNull(json: string, name: string): string | null {
  const text = rawMember(json, name)!
  return text === 'null' ? null : text
}

/** What a command about the job needs. */
export function needOf({ type }: JobView): { role: 'schedule'; type: string } {
  return { role: 'schedule', type }
}

/** The zone on whose wall clock the job recurs, if it does. Only such a job has a `dst`. */
export function wallZoneOf({ dst, timezone, cron, start_zone }: JobView): string | undefined {
  // A cron expression does not count in the zone of its start.
  return dst ? (timezone ?? (cron === null ? start_zone : null) ?? 'UTC') : undefined
}

/** Whether a one-off job's run is with the workers. */
export function isDispatched(job: JobView): boolean {
  return !recurs(job) && (job.status === 'QUEUED' || job.status === 'RUNNING')
}

/** Whether the job's latest run has had an attempt, and waits out its backoff. */
export function awaitsRetry({ status, attempts, waiting_for, scheduled_time, next_scheduled_time }: JobView): boolean {
  // Between a recurring job's runs, `attempts` is of the last run, and `scheduled_time` of the next.
  const hasOpenRun = scheduled_time !== next_scheduled_time
  return status === 'PENDING' && hasOpenRun && attempts > 0 && waiting_for?.reason !== 'callback'
}

export function hasExpired({ expire_after, scheduled_time }: JobView): boolean {
  return expire_after !== null && Date.parse(scheduled_time!) + parseDuration(expire_after) < Date.now()
}

/** Whether somebody has cancelled a one-off job, and a retry would undo that. */
export function mayUncancel(job: JobView): boolean {
  return job.status === 'CANCELLED' && !recurs(job) && job.end_code === null && !hasExpired(job)
}

/** The run with which a one-off job has failed, unless that has been dismissed. */
export function ownFailureOf(job: JobView, failedRuns: FailedRunView[]): FailedRunView | undefined {
  if (job.status !== 'FAILED' || recurs(job)) return undefined
  return failedRuns.find(({ scheduled_time }) => scheduled_time === job.scheduled_time)
}
