// What goes into a step, and what comes out. Every task is about one job.

import type { AllowedTypes } from '../../model/access'
import type { ControlRecord, DeadLetter, Execution, Report, StatusEvent } from '../../model/events'
import type { Header } from '../../model/field-readers'
import type { JobView } from '../../model/job-view'
import type { Refusal } from '../../model/rejected-command'
import type { Rejection } from '../../model/rejection'
import type { BulkInput, RedriveInput, SentCommand } from './job/inputs'
import type { HandoverMessage, JobMessage, Outbox } from './job/links/messages'
import type { ForecastChanges } from './persist/job-counts'
import type { CalendarCount, Success, TypeCounts } from './persist/stored'
import type { WorkingSet } from './persist/working-set'
import type { ChoreTask } from './queue/chores'
import type { PacingChanges } from './queue/keyed/key-scheduler'
import type { TimetableChanges } from './queue/lanes/timetable'
import type { LeaseChanges } from './queue/leases'
import type { BlockedRowTask, Chore, DueRow } from './queue/rows'

/** Where a forwarded record was first written. For a message from another shard: that shard, and a sequence number. */
export interface Origin {
  source: string
  offset: number
}

/** A task that comes from a record in Kafka. */
interface Logged {
  jobId: string
  offset: number
  origin: Origin | null
}

export interface CommandTask extends SentCommand, Logged {
  kind: 'command'
  /** When Kafka took the record, or `sentAt` if the topic does not say. */
  committedAt: number
  /** When the shard first saw it. */
  readAt: number
  /** Set if a request is waiting for the outcome. */
  requestId: string | null
  wantsView: boolean
  allowedTypes?: AllowedTypes
}

export interface ReportTask extends Logged {
  kind: 'report'
  report: Report
}

/** A message from a shard. A follow-up becomes a CommandTask instead. */
export type MessageTask = JobMessage & Logged & Pick<CommandTask, 'readAt'> & { origin: Origin }

export type HandoverTask = HandoverMessage & Logged & { origin: Origin }

/** Rows that belong to another shard since a reshard. For a child record, `jobId` is the record's name. */
export type PruneTask = { kind: 'prune'; jobId: string } & (
  | { rows: 'job' | 'childRecord' }
  | { rows: 'failedRun'; scheduledTime: number; type: string }
  | { rows: 'waiterPages'; page: number }
)

/** What a bulk operation, a redrive or pruning has found. */
export type ScanTask = ((BulkInput | RedriveInput) & { jobId: string }) | (PruneTask & { key: string })

/** A lease whose worker has sent no heartbeat in time. */
export interface LapseTask {
  kind: 'lapse'
  jobId: string
  token: number
}

export type LoggedInput = CommandTask | ReportTask | MessageTask | HandoverTask | (PruneTask & Logged)
export type Input = LoggedInput | ScanTask
export type Task = Input | ChoreTask | LapseTask | BlockedRowTask

export type Outcome =
  | { kind: 'created' | 'changed' | 'unchanged'; version: number; job?: JobView }
  | { kind: 'rejected'; rejection: Rejection }

export interface StateChanges {
  workingSet: WorkingSet
  /** By the sequence number of each run's due row. */
  successes: Map<number, Success>
  due: TimetableChanges<DueRow>
  chores: TimetableChanges<Chore>
  leases: LeaseChanges
  counts: Map<string, TypeCounts | null>
  calendarCounts: Map<string, CalendarCount | null>
  forecast: ForecastChanges
  pacing: PacingChanges
}

/**
 * What a step has decided. The driver must commit the changes and all the records in one transaction, then write the
 * changes to the store, and only then give the answers. If any of that fails, it must drop the core and restore.
 */
export interface Effects {
  changes: StateChanges
  /** By type. */
  executions: Map<string, { execution: Execution; headers: Header[] }[]>
  /** Rows that have a target, by lane. */
  messages: Map<string, DueRow[]>
  events: StatusEvent[]
  deadLetters: { letter: DeadLetter; headers: Header[] }[]
  refusals: Refusal[]
  control: ControlRecord[]
  outbox: Outbox
  /** How long after they were due its rows were dispatched. */
  lateness: [lateMs: number, count: number][]
  /** By request id. */
  answers: Map<string, Outcome>
}
