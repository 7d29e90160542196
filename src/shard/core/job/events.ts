// What the rules publish about a job.

import type { JobStatus, ServerEventName, StatusEvent } from '../../../model/events'
import { sanitize } from '../../../model/field-readers'
import type { Context } from './context'
import { heldUntil, type Job, type Run, tokenOf, typeOfRun } from './job'
import { isMessage } from './terms'

export type EventDetails = Omit<StatusEvent, 'event' | 'job_id' | 'status' | 'at' | 'event_id'>

/** The run that the job's status is about. A list can see a next run that has been dispatched and is not open yet. */
export function latestRunOf({ runs }: Job): Run | undefined {
  return runs.findLast((run) => run.stage === 'open' || tokenOf(run) !== null)
}

const STATUSES = { held: 'PENDING', due: 'PENDING', queued: 'QUEUED', running: 'RUNNING' } as const

export function statusOf(job: Job): JobStatus {
  return job.ending?.status ?? (job.isPaused ? 'PAUSED' : STATUSES[latestRunOf(job)?.state.is ?? 'due'])
}

/** When the job's next attempt is due, whether that is a retry or a new run. */
export function nextRunAt({ runs, isPaused }: Job): number | undefined {
  let earliest: number | undefined
  for (const run of isPaused ? [] : runs) {
    if (run.stage === 'pending' || run.callbackTimeoutMs !== null || tokenOf(run) !== null) continue
    earliest = Math.min(earliest ?? Infinity, heldUntil(run) ?? (run.stage === 'next' ? run.scheduledTime : run.dueAt))
  }
  return earliest
}

export function detailsOf(job: Job, run: Run): EventDetails {
  return { type: typeOfRun(job, run), scheduled_time: run.scheduledTime, attempt: run.terms ? run.attempt : undefined }
}

/** Call it once the job has changed: the event carries its status afterwards. */
export function emit(event: ServerEventName, job: Job | null, details: EventDetails, context: Context): void {
  // Every field is spelled out, as a spread would cost more than all the rest.
  context.output.events.push({
    event,
    job_id: job?.id ?? sanitize(context.jobId),
    type: details.type ?? job?.definition.type,
    status: job ? statusOf(job) : undefined,
    at: context.now,
    scheduled_time: details.scheduled_time,
    attempt: details.attempt,
    event_id: context.settings.idPrefix + context.nextSequence(),
    next_run_at: 'next_run_at' in details || !job ? details.next_run_at : nextRunAt(job),
    owner: details.owner,
    started_at: details.started_at,
    duration_ms: details.duration_ms,
    error: details.error,
    code: details.code,
    result: details.result,
    result_dropped: details.result_dropped,
    command_id: details.command_id,
    sent_by: details.sent_by,
    actor: details.actor,
  })
}

/** Tells workers to drop one of a run's attempts, by default the current one, if any worker can have it. */
export function abortAttempt({ id }: Job, run: Run, { output, settings }: Context, token = tokenOf(run)): void {
  if (token === null || isMessage(run)) return
  output.control.push({ op: 'abort', job_id: id, scheduled_time: run.scheduledTime, token: settings.idPrefix + token })
}
