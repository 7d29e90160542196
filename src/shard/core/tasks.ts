// What goes into a step, and what comes out. Every task is about one job.
import type { Bulk } from '../../model/bulk'
import type { Command } from '../../model/command'
import type { ControlRecord, DeadLetter, Execution, Report, StatusEvent } from '../../model/events'
import type { Header } from '../../model/field-readers'
import type { JobView } from '../../model/job-view'
import type { CommandSource, Refusal } from '../../model/rejected-command'
import type { Rejection } from '../../model/rejection'
import type { ForecastChanges } from './persist/job-counts'
import type { TimetableChanges } from './queue/lanes/timetable'
import type { FollowUpMessage, Outbox, ShardMessage } from './outbox'
import type { PacingChanges } from './queue/keyed/key-scheduler'
import type {
  BulkProgress,
  CalendarCount,
  Chore,
  ChoreKind,
  ChoreLane,
  DueRow,
  LeaseRow,
  RedriveProgress,
  RowPosition,
  Success,
  TypeCounts,
} from './state'
import type { WorkingSetChanges } from './working-set'

/** Where a forwarded record was first written. For a message from another shard: that shard, and a sequence number. */
export interface Origin {
  source: string
  offset: number
}

export interface CommandTask {
  kind: 'command'
  jobId: string
  command: Command | Rejection
  commandId: string | null
  /** The producer's timestamp, from which `delay` counts. */
  sentAt: number
  /** When Kafka took the record, or `sentAt` if the topic does not say. */
  committedAt: number
  /** When the shard first saw it. */
  readAt: number
  offset: number
  /** Set if a request is waiting for the outcome. */
  requestId: string | null
  wantsView: boolean
  /** For a follow-up: the job that sent it. */
  sentBy?: string
  /** It is kept if the command is refused. */
  source?: CommandSource
  origin: Origin | null
}

export interface ReportTask {
  kind: 'report'
  jobId: string
  report: Report
  offset: number
  origin: Origin | null
}

export interface ReadTask {
  kind: 'read'
  jobId: string
  requestId: string
}

export interface ChoreTask {
  kind: ChoreKind
  lane: ChoreLane
  jobId: string
  through: RowPosition | null
  /** As the chore has it: the job's id, or for `forget` and `erase` a run key. */
  subject: string
}

/** A failed run that a redrive has found. */
export interface RedriveTask {
  kind: 'redrive'
  jobId: string
  scheduledTime: number
  fireAt: number
  skipsSuperseded: boolean
  progress: RedriveProgress
}

/** A job that a bulk operation has found. */
export interface BulkTask {
  kind: 'bulk'
  jobId: string
  bulk: Bulk
  progress: BulkProgress
}

/** A message from a shard, for one job. A follow-up becomes a CommandTask instead. */
export type MessageTask<Message = Exclude<ShardMessage, FollowUpMessage>> = Message & {
  jobId: string
  offset: number
  origin: Origin
}

/** A task that comes from a record in Kafka. */
export type LoggedInput = CommandTask | ReportTask | MessageTask

export type Input = LoggedInput | ReadTask | RedriveTask | BulkTask

/** A lease whose worker has sent no heartbeat in time. */
export interface LapseTask {
  kind: 'lapse'
  jobId: string
  lease: LeaseRow
}

/** A due row that may not be dispatched, and so holds up its lane. */
export interface BlockedRowTask {
  kind: 'missed' | 'oversized' | 'unpaced' | 'unwritable' | 'closed' | 'expired'
  jobId: string
  position: RowPosition
}

export type Task = Input | ChoreTask | LapseTask | BlockedRowTask

export type Outcome =
  | { kind: 'created' | 'changed' | 'unchanged'; version: number; job?: JobView }
  | { kind: 'rejected'; rejection: Rejection }

export interface StateChanges extends WorkingSetChanges {
  /** By the sequence number of each run's due row. */
  successes: Map<number, Success>
  due: TimetableChanges<DueRow>
  chores: TimetableChanges<Chore>
  leases: Map<number, LeaseRow | null>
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
