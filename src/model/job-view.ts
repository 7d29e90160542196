import type { ChildCounts, DependencyState } from './dependencies'
import type { JobStatus } from './events'
import type { DefinitionView } from './job-fields'
import type { OverdueReason } from './overdue'
import type { PauseScope } from './pause-scope'

export type AttemptOutcome = 'succeeded' | 'failed' | 'timed_out' | 'lost' | 'snoozed' | 'cancelled'

export interface AttemptView {
  scheduled_time: string
  attempt: number
  owner: string | null
  started_at: string | null
  finished_at: string | null
  /** Null while the attempt is running. */
  outcome: AttemptOutcome | null
  error: string | null
  stack: string | null
  logs: string[]
  /** The handler returned a result that was too large, or was not JSON. */
  result_dropped: boolean
  /** It was snoozed by its worker and not by its handler, as in a deploy. */
  handed_back: boolean
  /** JSON text. */
  result: string | null
}

/** What keeps a key's runs from starting. */
export const KEY_HOLDS = ['paused', 'failed_run', 'hold_key', 'rate', 'concurrency', 'order'] as const

export interface KeyHoldView {
  held: (typeof KEY_HOLDS)[number]
  /** When the hold ends, if that is known. */
  until: string | null
  /** For `failed_run`: the run to retry or dismiss. */
  failed_run: { job_id: string; scheduled_time: string; failed_at: string } | null
}

export interface CalendarWait {
  reason: 'calendar'
  /** Null for an inline calendar. */
  calendar: string | null
  /** When the run will start. Null if the calendar has been deleted, or never opens. */
  until: string | null
}

export interface JobsWait {
  reason: 'jobs'
  since: string
  /** Those in `after` that have not ended. */
  jobs: string[]
  /** Of those, the ones that do not exist yet, or lack the command that was sent with this job. */
  missing: string[]
}

export interface ChildrenWait extends ChildCounts {
  reason: 'children'
  since: string
  expected: number | 'open'
}

/** The job was sent together with linked jobs, and some of those commands have been refused or have not come. */
export interface CallWait {
  reason: 'call'
  since: string
  /** The call has changed a job that this one waits for, and this one's own command is missing. */
  own_command: boolean
  /** How many of its children lack theirs. */
  child_commands: number
}

/** Follows the words "it waits for". */
export function missingCommandsText({ own_command, child_commands }: CallWait): string {
  return own_command
    ? 'its own command, which was sent with a change to a job that it waits for, and was refused or has not come'
    : `the commands of ${child_commands} of its children, which were sent with it, and were refused or have not come`
}

export interface CallbackWait {
  reason: 'callback'
  /** Of the run that waits. A callback names it if the job has several open runs. */
  scheduled_time: string
  since: string
  /** When the attempt fails if none has come. */
  until: string
}

export interface PauseWait {
  reason: 'pause'
  /** `type` if both are paused. */
  scope: PauseScope
}

/** What holds a run back: its key, other runs that go first, a pause, its calendar, a callback, or other jobs. */
export type WaitingFor =
  | { reason: 'turn' }
  | ({ reason: 'key'; key: string } & KeyHoldView)
  | PauseWait
  | CalendarWait
  | CallbackWait
  | JobsWait
  | ChildrenWait
  | CallWait

/** Whether a job with that wait may have a run in its key's queue. */
export function mayWaitForKey(wait: WaitingFor | null): boolean {
  return wait === null || wait.reason === 'pause'
}

/** A key's hold outlasts the namespace's pause, so it is still told. But no run has a turn during the pause. */
export function noteKeyWait(view: JobView, wait: WaitingFor): void {
  if (view.waiting_for === null || wait.reason === 'key') view.waiting_for = wait
}

export const RUN_OUTCOMES = ['succeeded', 'failed', 'cancelled', 'skipped'] as const
export type RunOutcome = (typeof RUN_OUTCOMES)[number]

/** Why a run will not start: the code with which it will end, and words that follow "it". */
export const NO_START_REASONS = {
  calendar: 'will be skipped, since its calendar is closed then',
  expired: 'will expire before its next attempt can start',
  overlap: 'will be skipped, since an earlier run will still be open',
}
export type NoStartCode = keyof typeof NO_START_REASONS

/** A job as it is read back. Times are ISO 8601 in UTC; durations are spelled as commands spell them. */
export interface JobView extends DefinitionView {
  job_id: string
  /** `acme` for the id `{acme}invoice-42`. */
  key: string | null
  status: JobStatus
  waiting_for: WaitingFor | null
  /** For a job that has failed or was cancelled: the code with which its last run ended, if that had one. */
  end_code: string | null
  /** A recurring job has been cancelled. That stays so while one of its runs is retried. */
  schedule_cancelled: boolean
  /** A failure upstream has cancelled the job, and the job comes back if that is put right. */
  cancelled_by_dependency: boolean
  /** Up to 20 of the jobs that have this one in their `after`. */
  waiters: string[]
  /** What the job has last heard of each job in its `after`. */
  dependencies: { job_id: string; state: DependencyState }[] | null
  /** Null unless the job has `children`. */
  child_counts: ChildCounts | null
  headers: Record<string, string>
  /** The scheduled time of the latest open run, or else of the next run, or else of the last run. */
  scheduled_time: string | null
  /** Of the run that has not begun, which the job's schedule and payload are for. An earlier run may still be open. */
  next_scheduled_time: string | null
  /** When the next attempt starts, with its spread and its wait for a calendar. Runs that will not start are passed over. */
  next_run_at: string | null
  /** The first run that `next_run_at` has passed over. */
  will_not_start: { scheduled_time: string; code: NoStartCode } | null
  /** The latest run that has ended, even with no attempt. One that a cancel took away before it began does not count. */
  last_run: { scheduled_time: string; outcome: RunOutcome; code: string | null } | null
  /** The earliest run that has not succeeded within `alert_after`. */
  overdue: { scheduled_time: string; reason: OverdueReason } | null
  /** How many attempts the latest run has been given. */
  attempts: number
  /** How many scheduled runs have come due. This is the count that `max_runs` limits. */
  runs: number
  lock_until: string | null
  owner: string | null
  progress: number | null
  /** JSON text: what the latest open run has last saved. */
  checkpoint: string | null
  version: number
  created_at: string
  history: AttemptView[]
  /** JSON text. */
  payload: string
}

/** A run that failed, and has not been retried. */
export interface FailedRunView {
  job_id: string
  type: string
  scheduled_time: string
  attempts: number
  failed_at: string
  code: string
  error: string
  /** Its one-off job has succeeded since, or its job has been cancelled. */
  superseded: boolean
  /** It is past its job's `expire_after`, so it cannot be retried. */
  expired: boolean
  /** Null if the job has been forgotten. */
  job_version: number | null
}
