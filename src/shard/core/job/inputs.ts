// All that can happen to a job.

import type { Bulk } from '../../../model/bulk'
import type { Command } from '../../../model/command'
import type { Report } from '../../../model/events'
import type { CommandSource } from '../../../model/rejected-command'
import type { Rejection } from '../../../model/rejection'
import type { JobMessage } from './links/messages'

export interface SentCommand {
  command: Command | Rejection
  commandId: string | null
  /** The producer's timestamp, from which `delay` counts. */
  sentAt: number
  /** For a follow-up: the job that sent it. */
  sentBy?: string
  /** Who sent it over HTTP. */
  actor?: string
  /** It is kept if the command is refused. */
  source?: CommandSource
}

/** A bulk operation has found the job. */
export interface BulkInput {
  kind: 'bulk'
  bulk: Bulk
  progress: { changed: number }
}

/** A redrive has found one of the job's failed runs. */
export interface RedriveInput {
  kind: 'redrive'
  scheduledTime: number
  dueAt: number
  skipsSuperseded: boolean
  /** A run that has failed since `sequence` is left alone. */
  progress: { sequence: number; retried: number; hasLeftovers: boolean }
}

/**
 * A chore is a stored note to look at a job later. It says no more than that, so a stale chore does no harm.
 *
 * | Kind          | What it is for                                          |
 * | ------------- | ------------------------------------------------------- |
 * | `plan`        | a recurring job's next occurrence                       |
 * | `deadline`    | runs that are past their `expire_after`                 |
 * | `callback`    | runs whose wait for a callback has timed out            |
 * | `overdue`     | runs that are past their `alert_after`                  |
 * | `calendar`    | runs that wait for a calendar which has been edited     |
 * | `missing`     | asking again about dependencies that did not exist      |
 * | `rewind`      | undoing what a clock that was ahead has planned         |
 * | `audit`       | executions that no worker has taken                     |
 * | `expire`      | the end of a job's retention                            |
 * | `forget`      | the end of a failed run's retention                     |
 * | `erase`       | the rest of a deleted job's failed runs                 |
 * | `unlink`      | the links of an id that has no job                      |
 * | `forgetChild` | a parent's record of a child that has left it           |
 * | `dropPages`   | the pages of waiters of a job that another shard has    |
 */
export type ChoreKind =
  | 'plan'
  | 'deadline'
  | 'callback'
  | 'overdue'
  | 'calendar'
  | 'missing'
  | 'rewind'
  | 'audit'
  | 'expire'
  | 'forget'
  | 'erase'
  | 'unlink'
  | 'forgetChild'
  | 'dropPages'

/** A type's audits have their own lane so that they can be made due alone, and its plans so that no burst delays them. */
export type ChoreLane = Exclude<ChoreKind, 'audit' | 'plan'> | `${'audit' | 'plan' | 'calendar'} ${string}`

export type JobInput =
  | ({ kind: 'command' } & SentCommand)
  | BulkInput
  | RedriveInput
  | { kind: 'report'; report: Report }
  /** An attempt's worker has sent no heartbeat in time, or the attempt has run for too long. */
  | { kind: 'lapse'; token: number; isTimeout: boolean }
  /** No worker has started these executions in the time that they had. */
  | { kind: 'unheard'; tokens: number[]; isPaced: boolean }
  /** These attempts were queued or running when the namespace was backed up. */
  | { kind: 'restored'; tokens: number[] }
  /** The message of the run at the front is too large for its topic. */
  | { kind: 'oversized'; error: string }
  | JobMessage
  | { kind: 'forget' | 'erase'; scheduledTime: number; sequence: number }
  | { kind: 'dropPages'; page: number }
  | { kind: 'callback' | 'overdue' | 'missing' | 'rewind' | 'expire' | 'unlink' | 'forgetChild' }
  /** Nothing but the passing of time, which the gates see to. */
  | { kind: 'look' }
