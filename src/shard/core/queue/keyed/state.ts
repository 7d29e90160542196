// What a shard stores for its paced types. key-scheduler.ts explains how the parts work together.
import { keyOfJobId } from '../../../../model/job-id'
import { PRIORITIES, type Priority } from '../../../../model/key-settings'
import type { Span } from '../../job/job'
import type { Entry } from '../lanes/lane'
import type { DueRow, RowPosition, SortKey } from '../rows'

/** Jobs whose ids have no key share this one. No limit applies to it, since those jobs are spread over all shards. */
export const NO_KEY = ''

export function tenantKeyOf(jobId: string): string {
  return keyOfJobId(jobId) ?? NO_KEY
}

/** A key has two queues for each priority. Retries that were planned while it was not ordered have their own, and go first once it is. */
export function queueIdOf(priority: Priority, isRetry: boolean): number {
  return 2 * PRIORITIES.indexOf(priority) + Number(isRetry)
}

export const priorityOfQueue = (queueId: number): Priority => PRIORITIES[Math.floor(queueId / 2)]!
export const isRetryQueue = (queueId: number): boolean => queueId % 2 === 1

/** Enough to decide whether a run may be dispatched, without reading its payload. */
export interface QueueRow extends Pick<
  DueRow,
  'jobId' | 'scheduledTime' | 'attempt' | 'recurs' | 'expiresAt' | 'calendar'
> {
  /** The size of a delayed message's record, or 0 for a job that has a worker. */
  messageBytes: number
}

export type QueueEntry = Entry<QueueRow>

/** Where a row lies in its key's queue. */
export function orderOf({ place }: RowPosition): SortKey {
  return { fireAt: place!.orderAt, sequence: place!.arrival }
}

/**
 * A key that can start a run stands in the line of that run's priority. A key that cannot is `held` until it can, and
 * is `stuck` once a failed run has held it for long.
 */
export type Line = Priority | 'held' | 'stuck'

export interface KeyWakeup {
  key: string
}

/** Starts that were heard of at nearly the same time. They all count as if they were at `lastAt`. */
export interface Starts {
  firstAt: number
  lastAt: number
  count: number
}

export interface HoldingRun {
  jobId: string
  scheduledTime: number
  failedAt: number
}

/** It is deleted once the key has no runs, and no limit needs to remember anything. */
export interface KeyRecord {
  /** Those that have rows. None of a queue's rows lies before its `from`. `notBefore` is its first row's, or 0. */
  queues: { id: number; count: number; from: SortKey; notBefore: number }[]
  /** No row in the queues is due later. */
  latestAt: number
  turns: { line: Line; position: RowPosition }[]
  /** For a rate: when the last run would have been dispatched if all were evenly spaced. */
  lastDispatchAt: number
  /** For a rate: the starts within its period, oldest first. */
  recentStarts: Starts[]
  /** The wait that a report with `hold_key` asked for. */
  hold: Span | null
  /** On a strictly ordered type: the runs that must be retried or dismissed before another starts. */
  failedRuns: HoldingRun[]
}

/** An attempt that has been dispatched and has not ended. */
export interface InFlightRow {
  /** Of the attempt's due row. */
  sequence: number
  type: string
  key: string
  dispatchedAt: number
}
