// Jobs and events in the library's spelling: camelCase, with Dates.
import type { ChildCounts, DependencyState } from '../model/dependencies'
import type { JobStatus, StatusEvent } from '../model/events'
import type { AttemptOutcome, JobView, NoStartCode, RunOutcome } from '../model/job-view'
import type { OverdueReason } from '../model/overdue'
import { notFound } from '../model/rejection'
import { rawPayloadOf } from '../protocol/job-json'
import { parseExact } from '../support/exact-json'
import type { CalendarSettings } from './calendars'
import type { CodecError } from './codec'
import { JobFailedError, ResultDroppedError } from './errors'
import { fromWire } from './from-wire'
import { InputOf, JobTypes } from './job-types'
import type { WaitingFor } from './type-settings'

/** One attempt in a job's history. */
export interface JobHistoryEntry {
  scheduledTime: Date
  attempt: number
  owner: string | null
  startedAt: Date | null
  finishedAt: Date | null
  /** Null while the attempt is running. */
  outcome: AttemptOutcome | null
  error: string | null
  stack: string | null
  /** The end of what the handler has logged, line by line. */
  logs: string[]
  result: unknown
  /** The handler returned a result that was too large, or was not JSON. */
  resultDropped: boolean
  /** It was snoozed by its worker and not by its handler, as in a deploy. */
  handedBack: boolean
}

/** A job as a server returns it. Checking `type` narrows the TypeScript type of `payload`. */
export type Job<Jobs = JobTypes> = {
  [Type in keyof Jobs & string]: JobState & { type: Type; payload: InputOf<Jobs[Type]> }
}[keyof Jobs & string]

interface JobState extends Pick<
  JobView,
  | 'key'
  | 'delay'
  | 'cron'
  | 'every'
  | 'rrule'
  | 'misfire'
  | 'overlap'
  | 'dst'
  | 'spread'
  | 'priority'
  | 'after'
  | 'waiters'
  | 'parent'
  | 'children'
  | 'runs'
  | 'timezone'
  | 'backoff'
  | 'timeout'
  | 'headers'
  | 'attempts'
  | 'owner'
  | 'progress'
  | 'version'
> {
  jobId: string
  status: JobStatus
  /** For a job that has failed or was cancelled: the code with which its last run ended, if that had one. */
  endCode: string | null
  calendar: string | CalendarSettings | null
  expireAfter: string | null
  alertAfter: string | null
  /** What the latest open run has last saved. Null if it has saved nothing. */
  checkpoint: unknown
  /** A recurring job has been cancelled. That stays so while one of its runs is retried. */
  scheduleCancelled: boolean
  /** A failure upstream has cancelled the job, and the job comes back if that is put right. */
  cancelledByDependency: boolean
  ifFailed: 'cancel' | 'run' | null
  /** What the job has last heard of each job in its `after`. */
  dependencies: { jobId: string; state: DependencyState }[] | null
  /** Null unless the job has `children`. */
  childCounts: ChildCounts | null
  /** What holds its run back. */
  waitingFor: WaitingFor | null
  /** The payload's JSON text, exactly as it was sent. */
  rawPayload: string
  runAt: Date | null
  startAt: Date | null
  /** The zone of `startAt` or `runAt`, if the job uses it and `timezone` cannot show it. */
  startZone: string | null
  /** An earlier release stored the schedule, so its days have 24 hours, and with no `timezone` its zone is UTC. */
  keepsOldTimes: boolean
  endAt: Date | null
  maxRuns: number | null
  target: { topic: string; key: string | null; keyEncoding: string; encoding: string } | null
  maxAttempts: number
  /** The scheduled time of the latest open run, or else of the next run, or else of the last run. */
  scheduledTime: Date | null
  /** Of the run that has not begun, which the job's schedule and payload are for. An earlier run may still be open. */
  nextScheduledTime?: Date | null
  /** When the next attempt starts, with its spread and its wait for a calendar. Runs that will not start are passed over. */
  nextRunAt: Date | null
  /** The first run that `nextRunAt` has passed over. */
  willNotStart: { scheduledTime: Date; code: NoStartCode } | null
  /** The latest run that has ended, even with no attempt. */
  lastRun: { scheduledTime: Date; outcome: RunOutcome; code: string | null } | null
  /** The earliest run that has not succeeded within `alertAfter`. */
  overdue: { scheduledTime: Date; reason: OverdueReason } | null
  lockUntil: Date | null
  createdAt: Date
  /** The attempts of the latest runs, oldest first. */
  history: JobHistoryEntry[]
  /** Set if the client's codec could not decode one of its values, which is then undefined. */
  decodeError?: CodecError
}

/** A server's event or a worker's report. Each has only the fields that apply to it. */
export interface JobEvent extends Pick<
  StatusEvent,
  'event' | 'type' | 'status' | 'attempt' | 'owner' | 'error' | 'code' | 'progress' | 'actor'
> {
  jobId: string
  at?: Date
  scheduledTime?: Date
  /** Unique; on every event from a server. */
  eventId?: string
  nextRunAt?: Date
  startedAt?: Date
  durationMs?: number
  result?: unknown
  /** On a success, in place of `result`: the handler returned one that was too large, or was not JSON. */
  resultDropped?: boolean
  /** In a worker's report. */
  checkpoint?: unknown
  commandId?: string
  /** The job that sent a rejected command as its follow-up. */
  sentBy?: string
  /** Set if the client's codec could not decode one of its values, which is then undefined. */
  decodeError?: CodecError
}

export function readJob(json: string): Job {
  return { ...fromWire(parseExact(json) as JobView), rawPayload: rawPayloadOf(json) }
}

/** What `schedule` has done, once a server has applied it. */
export interface Scheduled<Id extends string = string> {
  jobId: Id
  /** `unchanged` means that the same job was there already. If that job has finished, it does not run again. */
  outcome: 'created' | 'changed' | 'unchanged'
  /** The job's status afterwards. Null if the `commandId` is a repeat, and the job no longer exists. */
  status: JobStatus | null
}

export function scheduledOf({ job_id: jobId, event, status }: StatusEvent): Scheduled {
  const outcome = event === 'job.scheduled' ? 'created' : event === 'job.unchanged' ? 'unchanged' : 'changed'
  return { jobId, outcome, status: status ?? null }
}

export function readEvent(wire: StatusEvent): JobEvent {
  const event: JobEvent = fromWire(wire)
  if (typeof wire.result === 'string') event.result = parseExact(wire.result)
  if (typeof wire.checkpoint === 'string') event.checkpoint = parseExact(wire.checkpoint)
  return event
}

/** What the job's last attempt returned. Throws if the job does not exist, failed or was cancelled, or its result was dropped. */
export function resultOf(jobId: string, job: Job | null): unknown {
  if (!job) throw notFound(jobId)
  const last = job.history.at(-1)
  if (job.status === 'FAILED' || job.status === 'CANCELLED') {
    throw new JobFailedError(jobId, job.status, last?.error, { code: job.endCode, stack: last?.stack })
  }
  if (last?.resultDropped) throw new ResultDroppedError(jobId)
  return last?.result ?? null
}

/** The same, for the event `run.succeeded`. */
export function resultOfEvent({ job_id: jobId, result, result_dropped }: StatusEvent): unknown {
  if (result_dropped) throw new ResultDroppedError(jobId)
  return parseExact(result ?? 'null')
}
