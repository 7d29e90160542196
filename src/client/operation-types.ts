// What the methods of `client.operations` take and return.
import type { AuditEntryView } from '../model/audit'
import type { BulkView } from '../model/bulk'
import type { JobStatus } from '../model/events'
import type { RejectedCommandView } from '../model/rejected-command'
import type { InLibrary } from './from-wire'
import type { JobOptions, Time } from './job-input'

/** Selects failed runs. An empty filter matches all of them. */
export interface FailedRunFilter {
  type?: string
  /** Failed at or after this. */
  from?: Time
  /** Failed at or before this. */
  to?: Time
  /** A case-insensitive substring of the error or its code. */
  error?: string
  /** The `pattern` of one of the `failureGroups`. With that group's `type`, it selects the group. */
  pattern?: string
  /** Another name for `pattern`. */
  group?: string
  jobId?: string
  /** Leave out the runs that are `superseded`. Defaults to true for a redrive, and to false otherwise. */
  skipSuperseded?: boolean
  /** Leave out the runs that have `expired`. A redrive always does. */
  skipExpired?: boolean
}

/** A run that failed, and has not been retried. */
export interface FailedRun {
  jobId: string
  type: string
  scheduledTime: Date
  attempts: number
  failedAt: Date
  code: string
  error: string
  /** Its one-off job has succeeded since, or its job has been cancelled. */
  superseded: boolean
  /** It is past its job's `expireAfter`, so it cannot be retried. */
  expired: boolean
  /** For `ifVersion`. Null if the job has been forgotten. */
  jobVersion: number | null
}

/** A command that a server has refused. `command` is its text, as on the wire. */
export type RejectedCommand = InLibrary<RejectedCommandView>

/** Selects refused commands. An empty filter matches all of them. */
export interface RejectedCommandFilter {
  jobId?: string
  code?: string
  /** Refused at or after this. */
  from?: Time
}

/** Who has changed a setting or started an operation. `changes` and `details` are spelled as over HTTP. */
export type AuditEntry = InLibrary<AuditEntryView>

/** Selects entries of the audit log. An empty filter matches all of them. */
export interface AuditFilter {
  actor?: string
  action?: AuditEntry['action']
  type?: string
  from?: Time
}

/** How failed runs are retried. */
export interface RedriveOptions {
  /** A duration over which the retries are spread. */
  spread?: string
  /** Count the matching runs, but retry none. */
  dryRun?: boolean
  /** Calling again with the same id and arguments starts nothing, and resolves to what the first call has done. */
  requestId?: string
  onProgress?: (progress: { matched: number; retried: number }) => void
}

/** Selects jobs. A bulk operation needs at least one of these. */
export interface BulkFilter {
  /** Of the job's id. */
  prefix?: string
  type?: string
  status?: JobStatus | readonly JobStatus[]
  /** For `resume`: the id of a bulk pause. Only the jobs that it has paused, and nobody has paused since, are resumed. */
  undoes?: string
}

/** How a bulk operation is made. */
export interface BulkOptions {
  /** Count the jobs that would change, but change none. */
  dryRun?: boolean
  /** Calling again with the same id and arguments starts nothing, and resolves to what the first call has done. */
  requestId?: string
  /** For `move`: the type that the jobs get. */
  toType?: string
  onProgress?: (progress: BulkView) => void
}

/** What a bulk operation has done. */
export interface BulkResult {
  /** A resume's `undoes` takes that of a pause. Null for a dry run. */
  id: string | null
  matched: number
  /** In a dry run of a pause or its undoing: how many more jobs it covers that another bulk pause keeps paused. */
  shared?: number
  /** False if there were too many to count them all beforehand. */
  exact: boolean
  changed: number
  /** Whether it was called off. */
  stopped: boolean
}

type ScheduleField =
  'runAt' | 'delay' | 'cron' | 'every' | 'rrule' | 'startAt' | 'endAt' | 'timezone' | 'dst' | 'spread' | 'calendar'
export type PreviewedSchedule = Pick<JobOptions, 'jobId' | ScheduleField>
