// The records that users read and write. Their fields are spelled as on the wire; schemas/ defines them.

import type { EndedChildren } from './dependencies'
import { formatDuration } from './time/duration'

export const JOB_STATUSES = ['PENDING', 'QUEUED', 'RUNNING', 'SUCCEEDED', 'FAILED', 'CANCELLED', 'PAUSED'] as const
/**
 * A `PENDING` job waits for its time, and a `QUEUED` job for a worker. A recurring job has the status of its latest
 * open run.
 */
export type JobStatus = (typeof JOB_STATUSES)[number]

export function isFinished(status: JobStatus | undefined): boolean {
  return status === 'SUCCEEDED' || status === 'FAILED' || status === 'CANCELLED'
}

export const UNFINISHED_STATUSES = JOB_STATUSES.filter((status) => !isFinished(status))

export const REPORT_NAMES = [
  'attempt.asked',
  'attempt.started',
  'attempt.heartbeat',
  'attempt.succeeded',
  'attempt.failed',
  'attempt.snoozed',
] as const
export type ReportName = (typeof REPORT_NAMES)[number]

export type ServerEventName =
  | 'job.scheduled'
  | 'job.updated'
  | 'job.unchanged'
  | 'job.cancelled'
  | 'job.deleted'
  | 'job.paused'
  | 'job.resumed'
  | 'job.exhausted'
  | 'run.queued'
  | 'run.retrying'
  | 'run.succeeded'
  | 'run.failed'
  | 'run.cancelled'
  | 'run.skipped'
  | 'run.reopened'
  | 'run.overdue'
  | 'command.rejected'

/** A record on the status topic. Times are epoch milliseconds. */
export interface StatusEvent {
  event: ServerEventName | ReportName
  job_id: string
  type?: string
  /** The job's status after the event. */
  status?: JobStatus
  at?: number
  scheduled_time?: number
  attempt?: number
  event_id?: string
  next_run_at?: number
  owner?: string
  started_at?: number
  duration_ms?: number
  error?: string
  code?: string
  /** JSON text. */
  result?: string
  progress?: number
  command_id?: string
  token?: string
  lease_ms?: number
  retry?: boolean
  delay_ms?: number
  hold_key?: boolean
  stack?: string
  /** All that the attempt has logged so far, one entry a line. */
  logs?: string
  result_dropped?: boolean
  handed_back?: boolean
  /** With `attempt.asked`: the answer has this as its `token`. */
  question_id?: string
  /** JSON text: a list of commands. */
  follow_ups?: string
  /** The job that sent a rejected command as its follow-up. */
  sent_by?: string
  /** Who sent the command that this event answers, if it came over HTTP. */
  actor?: string
  /** On a report that came over HTTP from a worker with only some types. Its shard ignores it for any other. */
  allowed_types?: string
  /** JSON text, for the run's later attempts. */
  checkpoint?: string
  /** With `attempt.snoozed`: the run waits for a callback, for up to `delay_ms`. */
  callback?: boolean
}

/** What a worker says about an attempt. */
export interface Report extends StatusEvent {
  event: ReportName
  scheduled_time: number
  token: string
}

/** What an execution says about the jobs that its job has waited for. */
export interface WaitFields {
  /** JSON text, by the id of each job in `after` that succeeded. */
  results?: Record<string, string>
  /** The jobs that succeeded, and whose results were dropped or did not fit. */
  results_omitted?: string[]
  failed_dependencies?: string[]
  children?: EndedChildren
}

/** What an execution says about its run's earlier attempts. Both are JSON text. */
export interface SavedFields {
  checkpoint?: string
  /** What has ended the run's last wait for a callback. */
  callback?: string
}

/** A request for one attempt. */
export interface Execution extends WaitFields, SavedFields {
  job_id: string
  type: string
  scheduled_time: number
  attempt: number
  max_attempts: number
  timeout_ms: number
  token: string
  /** Set if the execution was published early, under its type's `lead`. No handler may start before this. */
  not_before?: number
  /** Set if the job has `expire_after`. No handler may start after this. */
  expires_at?: number
  /** Set if the job has a calendar. From this time on, a worker hands the execution back instead of starting it. */
  closes_at?: number
  /** Set if that calendar has a name, with the job's time zone. */
  calendar?: string
  timezone?: string
  /** JSON, exactly as it was sent. */
  payload: Buffer
}

export interface DeadLetter extends Execution {
  error: string
  code: string
}

/** Tells workers that an execution is no longer wanted. */
export interface Abort {
  op: 'abort'
  job_id: string
  scheduled_time: number
  token: string
}

/**
 * A shard's answer to `attempt.asked`. `postpone` means that the shard has commands to read first. The `token` is the
 * question's id, so a worker that takes every record for an abort drops nothing.
 */
export interface Answer extends Omit<Abort, 'op'> {
  op: 'confirm' | 'decline' | 'postpone'
}

/** A record on the control topic. */
export type ControlRecord = Abort | Answer

/** As an abort's token, it counts only for that type's workers over HTTP. */
export function tokenWithinType(type: string, token: string): string {
  return `${type}:${token}`
}

/** How a worker reports an attempt that has run out of time. */
export function timeoutFailure({ timeout_ms }: Execution): Pick<Report, 'event' | 'code' | 'error'> {
  return {
    event: 'attempt.failed',
    code: 'timeout',
    error: `the attempt took longer than ${formatDuration(timeout_ms)}`,
  }
}

export function runKey(jobId: string, scheduledTime: number): string {
  return `${jobId}@${scheduledTime}`
}
