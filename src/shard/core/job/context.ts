import type { AllowedTypes } from '../../../model/access'
import type { CalendarsByName } from '../../../model/calendars'
import type { Content } from '../../../model/definition'
import type { ControlRecord, StatusEvent } from '../../../model/events'
import type { Definition } from '../../../model/job-fields'
import type { PerKey } from '../../../model/key-settings'
import type { TypeConfig } from '../../../model/live-config'
import type { PauseScope } from '../../../model/pause-scope'
import type { Refusal } from '../../../model/rejected-command'
import type { RejectionCode } from '../../../model/rejection'
import type { ContentRef, FailedRun, Run } from './job'
import type { Outbox } from './links/messages'
import type { ChildRecord, Links, WaiterPage } from './links/types'

/** All that the rules may know or do, beside the job in hand. */
export interface Context {
  readonly jobId: string
  readonly now: number
  /**
   * The job's commands that were committed before this have been applied. It can be long before `now`. To a command, a
   * run that is due after this time has not come due yet.
   */
  readonly commandsUpTo: number
  /** The same for workers' reports. */
  readonly reportsUpTo: number
  /** A run that dispatch has stopped at, and the time at which it would start. It has all the inputs that it needs. */
  readonly front: { run: Run; at: number } | null
  /** If the input reopens its job: the time of the retry that caused this. See `Dependencies.reopenedAt`. */
  reopenedAt: number
  /** The types that the input's sender may touch. */
  readonly allowedTypes: AllowedTypes
  /** When the input's command was sent, as well as can be told. */
  readonly commandAt: number
  /** After a reshard or a restore, a shard applies the messages that were under way before it reads any command. */
  readonly isInPrelude: boolean
  readonly settings: JobSettings
  readonly calendars: CalendarsByName
  readonly output: { events: StatusEvent[]; control: ControlRecord[]; refusals: Refusal[]; outbox: Outbox }

  /** Whether the job's inputs until then have been applied. If they have not, the shard is asked to catch up. */
  hasInputsUpTo(kind: 'commands' | 'reports', time: number): boolean
  /** Whether the shard knows of a command about the job, from before that time, that it has yet to apply. */
  hasUnappliedCommand(before: number): boolean
  /** When dispatch last became possible again for a type, after an outage or the type's pause. */
  resumedAtOf(type: string): number
  /** Whether the type is paused, or the whole namespace. */
  isPaused(type: string): boolean
  typeConfigOf(type: string): TypeConfig | undefined
  allowsFollowUps(type: string): boolean
  /** False if a new type or target would be over the shard's limit. */
  hasRoomForLane(lane: string): boolean
  /** Call it whenever the job gets a definition. */
  noteDefinition(definition: Definition): void

  /** How the job's key is ordered on a type. */
  orderOn(type: string): PerKey['ordered']
  /** Makes the job's whole key wait. A hold never shortens an earlier one, and null ends it. */
  holdKey(type: string, until: number | null): void
  /** The `at` of a place that comes after those of all earlier commands. */
  nextPlaceTime(): number
  /** The present, as late as any clock has it. */
  readonly latestPlaceTime: number

  /** These find only what reads.ts has asked for, and what the step has stored itself. */
  read(content: ContentRef): Content
  readonly failedRuns: FailedRuns
  readonly receipts: Table<string, Receipt>
  readonly linksWithoutJob: Table<string, Links>
  readonly waiterPages: Table<number, WaiterPage>
  readonly childRecords: Table<string, ChildRecord>

  /** For what has no job to be woken by. A job's own timers are in wakeups.ts. */
  addChore(
    kind: 'forget' | 'erase' | 'unlink' | 'forgetChild' | 'dropPages',
    at: number,
    subject: string,
    sequence?: number,
  ): void
  nextSequence(): number
}

export interface JobSettings {
  /** Starts every token and event id, and is unique to this shard of this namespace. */
  idPrefix: string
  /** Modulo the number of shards, it is the job's shard. */
  homeHashOf(jobId: string): number
  /** How long a job is kept after it has succeeded or been cancelled. */
  retentionMs: number
  failedRetentionMs: number
}

export interface Table<Key, Row> {
  get(key: Key): Row | null
  /** Null deletes. */
  set(key: Key, row: Row | null): void
}

export interface FailedRuns {
  get(jobId: string, scheduledTime: number): FailedRun | null
  /** What a scan from that time has found, and the time to go on from if it has stopped early. */
  scanned(jobId: string, from: number): { runs: FailedRun[]; restFrom: number | undefined }
  /** Lists the run, publishes its dead letter, and blocks its key if that is strictly ordered. */
  add(jobId: string, run: FailedRun, token: number): void
  /** If the step has not read the run, `type` says where it may block a key. */
  drop(jobId: string, scheduledTime: number, type?: string): void
}

/** Remembers a command id that its job cannot. See ops/repeats.ts. */
export interface Receipt {
  /** Null if the command was applied. */
  refusal: {
    code: RejectionCode
    /** Of the whole command. */
    fingerprint: number
  } | null
}

/** Which pause holds all of a type's jobs back, if one does. */
export function pauseScopeOf(type: string, context: Context): PauseScope | null {
  if (!context.isPaused(type)) return null
  return context.typeConfigOf(type)?.isPaused ? 'type' : 'namespace'
}
