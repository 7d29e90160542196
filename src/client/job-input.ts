import { type CalendarOptions } from './calendars'
import { InputOf, JobTypes } from './job-types'

/** A Date, ISO 8601, or epoch milliseconds. */
export type Time = Date | string | number

/** When a job runs and how it is retried. Give at most one of `runAt`, `delay`, `cron`, `every` and `rrule`; with none it runs now. */
export interface JobOptions extends Conditions {
  /**
   * Scheduling the same id again replaces the job, or changes nothing if the job is identical. Defaults to a UUIDv7.
   */
  jobId?: string
  /** Groups jobs, such as one tenant's, on one shard. `jobId` must begin with `{key}`, and by default it does. */
  key?: string
  /** Under a backlog, high, normal and low jobs start in the ratio 16:4:1. */
  priority?: 'high' | 'normal' | 'low'
  runAt?: Time
  /** A duration such as `'90s'` or `'1h30m'`. */
  delay?: string
  /** Five fields, or six with seconds first. */
  cron?: string
  /**
   * A duration, or months such as `'1 month'` or `'1 year'`, counted from `startAt` or else from the job's creation.
   * Days, weeks and months keep that time of day in the job's zone, and a shorter month has its last day. `'24h'` is
   * always 24 hours.
   */
  every?: string
  /**
   * An RFC 5545 repeat rule such as `'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU'`, with any DTSTART and EXDATE lines. Without
   * DTSTART it counts from `startAt`, or else from the job's creation.
   */
  rrule?: string
  /** A recurring job has no run before this. */
  startAt?: Time
  /** A recurring job has no run after this. */
  endAt?: Time
  /** How many times a recurring job runs. */
  maxRuns?: number
  /** Which of the runs that were missed in an outage still take place. Defaults to `once`: the latest. */
  misfire?: 'once' | 'all' | 'skip'
  /** What a run does if the previous run has not finished. Defaults to `allow`. */
  overlap?: 'allow' | 'skip' | 'queue' | 'replace'
  /** A duration: each run is dispatched up to this much later, by a hash of its key. */
  spread?: string
  /** What a time of day does when the clocks skip or repeat it. Defaults to `{ gap: 'shift', repeat: 'first' }`. */
  dst?: { gap?: 'shift' | 'skip'; repeat?: 'first' | 'last' | 'both' }
  /**
   * An IANA name, for `cron`, `every`, `rrule`, a calendar, and a time that has no offset. Without it, `every` and a calendar take
   * the zone or offset that `startAt` or `runAt` is written with. A Date has none.
   */
  timezone?: string
  /** When runs may start: the name of a calendar that has been saved, or a calendar. */
  calendar?: string | CalendarOptions
  /** A duration. No attempt starts later than that after its scheduled time: the run is skipped instead. */
  expireAfter?: string
  /** A duration. A run that has not succeeded that long after its scheduled time is reported as overdue, and goes on. */
  alertAfter?: string
  /** Up to 100 job ids. This job runs once they have all ended, and its handler gets their `results`. */
  after?: readonly string[]
  /** The id of a job that counts this one among its `children`. Either may be scheduled first. */
  parent?: string
  /** How many children it waits for, or `'open'` until an update gives the number. */
  children?: number | 'open'
  /** What it does if a job that it waits for fails or is cancelled. Defaults to `cancel`. */
  ifFailed?: 'cancel' | 'run'
  /** How many attempts each run gets. Defaults to 10. */
  maxAttempts?: number
  /** Defaults to `{ initial: '5s', factor: 3, max: '1h', jitter: 0.25 }`. `delays` lists the waits instead, and the last one repeats. */
  backoff?: { initial?: string; factor?: number; max?: string; jitter?: number; delays?: readonly string[] }
  /** How long each attempt may take, from its start. Defaults to `'15m'`. */
  timeout?: string
  /** Given to the handler, and copied to the execution's Kafka headers. */
  headers?: Record<string, string>
  /** JSON text to send as it is, in place of `payload`. */
  rawPayload?: string
}

/** What any command can carry. */
export interface Conditions {
  /** Makes a repeat of this command harmless, and is echoed in the event that answers it. */
  commandId?: string
  /** Apply the command only to this version of the job; 0 for a job that must not exist. */
  ifVersion?: number
}

/** A record to publish when it is due, with no worker. The topic must match the servers' `--allow-target`. */
export interface DelayedMessage extends JobOptions {
  target: {
    topic: string
    key?: string | Buffer
    /** `text` publishes a string payload without its quotes. Defaults to `json`. */
    encoding?: 'json' | 'text' | 'base64'
  }
  /** Defaults to `message`. */
  type?: string
  /** A Buffer is published unchanged. A null or missing payload is published as a tombstone. */
  payload?: unknown
}

/** A job to schedule, whose payload fits its type, or a delayed message. */
export type NewJob<Jobs = JobTypes> =
  | DelayedMessage
  | {
      [Type in keyof Jobs & string]: JobOptions & { type: Type } & (undefined extends InputOf<Jobs[Type]>
          ? { payload?: InputOf<Jobs[Type]> }
          : { payload: InputOf<Jobs[Type]> } | { rawPayload: string })
    }[keyof Jobs & string]

/** What `schedule` takes. With `op: 'create'`, a different job under the same id is a conflict, and is not replaced. */
export type JobToSchedule<Jobs = JobTypes, Type extends string = string> = NewJob<Jobs> & {
  type?: Type
  op?: 'upsert' | 'create'
}

/** A job that runs once its commands have stopped coming. */
export type DebouncedJob<Jobs = JobTypes> = NewJob<Jobs> & {
  jobId: string
  /** How long after the last command it runs. */
  delay: string
  /** It runs no later than this after the first command, however many follow. */
  maxWait?: string
}

/** The fields to change in a job. Null sets one back to its default. A new schedule replaces the old. */
export type JobChanges = Conditions & {
  [Name in keyof Omit<JobOptions, 'jobId' | 'key' | keyof Conditions>]?: JobOptions[Name] | null
} & { type?: string; payload?: unknown; target?: DelayedMessage['target'] | null }

/** What `update` takes. Changes that name a type must name one of the job types, and give its payload or none. */
export type TypedChanges<Jobs, Type extends string> = JobChanges & { type?: Type } & NoInfer<
    string extends Type
      ? unknown
      : Type extends keyof Jobs
        ? { payload?: InputOf<Jobs[Type]> }
        : { type: keyof Jobs } | Pick<DelayedMessage, 'target'>
  >

/** TypeScript has its own from version 5.4 on. */
type NoInfer<Type> = [Type][Type extends unknown ? 0 : never]

/** Which run to retry, and with what. */
export interface Retry extends Pick<JobOptions, 'rawPayload'> {
  /** Picks the run. Defaults to the latest. */
  scheduledTime?: Time
  /** Replaces the run's payload, unless it is null. A recurring job's other runs keep theirs. */
  payload?: unknown
}

/** Any command: a job to upsert or create, an update, or an action such as `cancel`. */
export type NewCommand<Jobs = JobTypes> =
  | (NewJob<Jobs> & { op?: 'upsert' | 'create' })
  | (DebouncedJob<Jobs> & { op: 'debounce' })
  | (JobChanges & { op: 'update'; jobId: string })
  | (Conditions & { op: 'cancel' | 'delete' | 'pause' | 'resume' | 'trigger'; jobId: string })
  | (Conditions & Retry & { op: 'retry'; jobId: string })
  | (Conditions & { op: 'callback'; jobId: string; payload?: unknown; rawPayload?: string; scheduledTime?: Time })
  | (Conditions & { op: 'dismiss'; jobId: string; scheduledTime?: Time })
  | (Conditions & { op: 'backfill'; jobId: string; from: Time; to: Time })

/** A command as Kafka carries it: the job's id, and JSON. */
export interface CommandRecord {
  key: string
  value: string
  /** The trace context, if the command was made inside an OpenTelemetry span. */
  headers?: Record<string, string>
}
