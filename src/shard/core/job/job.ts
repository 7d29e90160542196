// A job as the rules see it. persist/ makes one from stored rows, and back. Times are epoch milliseconds.

import type { Content } from '../../../model/definition'
import type { Definition } from '../../../model/job-fields'
import type { AttemptOutcome, RunOutcome, WaitingFor } from '../../../model/job-view'
import { LIMITS } from '../../../model/limits'
import { splitLaneName, type Target } from '../../../model/target'
import type { Alerts } from './alerts/types'
import type { Saved } from './attempts/saved'
import type { Dependencies, DependencyOutcomes, Links, Ties } from './links/types'

export interface Job extends JobRecord {
  /** All its runs that have not ended, in the order of `STAGES`. */
  runs: Run[]
  content: ContentRef
  /** It has been deleted, or its retention has ended. */
  isRemoved: boolean
}

/** The part of a job that is stored just as it is. */
export interface JobRecord {
  id: string
  definition: Definition
  version: number
  createdAt: number
  /** Set once there is nothing more to run. */
  ending: { status: FinalStatus; expiresAt: number } | null
  /** The run whose outcome will be the job's final status. */
  lastRun: { scheduledTime: number; status: FinalStatus } | null
  /** The job is kept for as long as this run can be retried. */
  lastFailure: { scheduledTime: number; expiresAt: number } | null
  endedRuns: EndedRun[]
  history: Attempt[]
  commandIds: string[]
  /** The size of the largest content that the job has had, so that a step can tell what it will have to read. */
  contentBytes: number
  isPaused: boolean
  /** While it is paused: the bulk pauses that keep it so. Empty if a command has paused it. See ops/bulk.ts. */
  bulkPauseIds: string[]
  /** It stays so when one of the job's runs is retried. */
  isScheduleCancelled: boolean
  /** How many occurrences of its schedule have been let run. */
  runCount: number
  /** No run has had an earlier time, so a backfill before it uses no run key again. */
  earliestTime: number
  /** Occurrences that it did not run because they seemed long past. See schedule/rewind.ts. */
  skippedSpans: Span[]
  /** While it is rewound: the occurrence that it had come to when the clock was put right. */
  frontier: number | null
  /** Set if the job is debounced: when the first command for its latest run was sent. */
  debouncedSince: number | null
  /** Set if the job has `after` or `children`. */
  dependencies: Dependencies | null
  links: Links | null
  /** Set once it has been sent together with a linked job, or may have to tell when it was sent. */
  ties: Ties | null
  /** Set if the job has `alert_after`. */
  alerts: Alerts | null
}

export type FinalStatus = 'SUCCEEDED' | 'FAILED' | 'CANCELLED'
/** What counts and other jobs call each final status. */
export const FINAL_STATES = { SUCCEEDED: 'succeeded', FAILED: 'failed', CANCELLED: 'cancelled' } as const

/**
 * - `open`: it has begun, and keeps the terms that it had then.
 * - `pending`: it was backfilled, missed in an outage, or put behind an open run by `overlap`. It opens when the job has room.
 * - `next`: the coming run of the job's schedule. An edit changes or moves it. A job has at most one.
 */
const STAGES = ['open', 'pending', 'next'] as const
export type Stage = (typeof STAGES)[number]

export interface Run {
  scheduledTime: number
  stage: Stage
  state: RunState
  /** Null until the run is open. Until then it has the job's. */
  terms: Terms | null
  /** Null if the job has no key, or if the place follows from the scheduled time. */
  place: Place | null
  attempt: number
  /** When the current attempt should start. */
  dueAt: number
  /** When a retry set `dueAt`. Null if the run has had none. */
  retriedAt: number | null
  /** A `trigger` has asked for the current attempt, which therefore ignores a pause and a calendar. */
  isTriggered: boolean
  /** It is one of the job's `runCount`. */
  isCounted: boolean
  /** A debounced run with a later payload has been skipped behind it, so its success is not the job's. */
  isOutdated: boolean
  /** Those of earlier attempts, whose success would still count. */
  formerTokens: number[]
  losses: number
  /** How many attempts it had before it was reopened. Its backoff begins again from there. */
  attemptsBefore: number
  /** The worker that was last told that it may start the current attempt. */
  confirmedTo: string | null
  saved: Saved | null
  /** Set while it waits for a callback. That times out this long after `dueAt`. */
  callbackTimeoutMs: number | null
}

export type RunState =
  | { is: 'held'; by: Hold }
  /** It is dispatched at `dueAt`, with no further look at the job. */
  | { is: 'due' }
  | { is: 'queued'; token: number }
  | { is: 'running'; token: number; start: AttemptStart }

export interface Hold {
  reason: string
  /**
   * Set if the run is only put off. It is dispatched at this time, with no further verdict unless its calendar is closed or
   * it has expired. Meanwhile it keeps the later runs of an ordered key behind it, and a recurring job's schedule goes on.
   */
  until?: number
  /** For a hold that has no `until`: the later runs of an ordered key wait behind this one all the same. */
  keepsPlace?: true
  /** Gives the job's `waiting_for`. */
  explain?: () => WaitingFor
}

export const DUE: RunState = { is: 'due' }
/** The state of a run until the gates have judged it. */
export const UNJUDGED: RunState = { is: 'held', by: { reason: 'unjudged' } }

export interface AttemptStart {
  at: number
  owner: string | null
  progress: number | null
  logs: string | null
}

/** What a run's executions say, and where they go. */
export interface Terms {
  lane: string
  maxAttempts: number
  timeoutMs: number
  /** No attempt starts after this. */
  expiresAt: number | null
  content: ContentRef
  /** These two are undefined while they are as stored with the content. */
  target?: Target | null
  outcomes?: DependencyOutcomes | null
}

/** A payload and its headers, which are read from disk only if they must be compared, shown or stored again. */
export interface ContentRef {
  /** Only persist/ knows what this is. Null if `overrides` has the whole content. */
  readonly source: object | null
  readonly overrides: Partial<Content>
}

/** An ordered key runs its jobs by `at`, and then by `arrival`. No two of a shard's runs have the same place. */
export interface Place {
  at: number
  arrival: number
}

export interface RunEnding {
  outcome: RunOutcome
  code?: string
  error?: string
  /** For an occurrence that is skipped: when the job runs instead. */
  nextRunAt?: number | null
}

export interface EndedRun {
  scheduledTime: number
  attempts: number
  wasCancelled: boolean
  /** That of the event with which it failed, or was cancelled or skipped. */
  code?: string | null
  /** Kept for a cancelled run, which a retry can bring back. */
  place?: Place | null
}

/** A run that has failed for good, with all that a retry of it needs. */
export interface FailedRun {
  scheduledTime: number
  attempts: number
  terms: Terms
  place: Place | null
  saved: Saved | null
  failedAt: number
  /** Tells a redrive or a deletion whether the run failed before it began. */
  sequence: number
  code: string
  error: string
}

export interface Attempt {
  scheduledTime: number
  attempt: number
  owner: string | null
  startedAt: number | null
  finishedAt: number
  outcome: AttemptOutcome
  error: string | null
  result: string | null
  stack: string | null
  logs: string | null
  isResultDropped: boolean
  wasHandedBack: boolean
}

/** It includes `from`, and not `until`. */
export interface Span {
  from: number
  until: number
}

/** A first attempt that is due at its scheduled time. It is not yet among any job's runs. */
export function newRun(stage: Stage, scheduledTime: number): Run {
  return {
    scheduledTime,
    stage,
    state: UNJUDGED,
    terms: null,
    place: null,
    attempt: 1,
    dueAt: scheduledTime,
    retriedAt: null,
    isTriggered: false,
    isCounted: false,
    isOutdated: false,
    formerTokens: [],
    losses: 0,
    attemptsBefore: 0,
    confirmedTo: null,
    saved: null,
    callbackTimeoutMs: null,
  }
}

/** Makes the run the job's last of that stage, whether the job had it before or not. */
export function putRun(job: Job, run: Run, stage: Stage): Run {
  dropRun(job, run)
  run.stage = stage
  const rank = STAGES.indexOf(stage)
  job.runs.splice(job.runs.findLastIndex((other) => STAGES.indexOf(other.stage) <= rank) + 1, 0, run)
  job.ending = null
  job.earliestTime = Math.min(job.earliestTime, run.scheduledTime)
  return run
}

export function dropRun({ runs }: Job, run: Run): void {
  if (runs.includes(run)) runs.splice(runs.indexOf(run), 1)
}

export function nextRunOf({ runs }: Job): Run | undefined {
  return runs.at(-1)?.stage === 'next' ? runs.at(-1) : undefined
}

export function runsOf({ runs }: Job, stage: Stage): Run[] {
  return runs.filter((run) => run.stage === stage)
}

/** The times of the job's open and pending runs. */
export function begunTimesOf({ runs }: Job): Set<number> {
  return new Set(runs.flatMap(({ stage, scheduledTime }) => (stage === 'next' ? [] : scheduledTime)))
}

export function hasUnendedRun({ runs }: Job, scheduledTime: number): boolean {
  return runs.some((run) => run.scheduledTime === scheduledTime)
}

/** Null unless the run's current attempt has been dispatched. */
export function tokenOf({ state }: Run): number | null {
  return state.is === 'queued' || state.is === 'running' ? state.token : null
}

export function heldUntil({ state }: Run): number | undefined {
  return state.is === 'held' ? state.by.until : undefined
}

export function attemptsGiven(run: Run): number {
  return tokenOf(run) === null ? run.attempt - 1 : run.attempt
}

export function isFirstTry({ attempt, retriedAt, formerTokens }: Run): boolean {
  return attempt === 1 && retriedAt === null && formerTokens.length === 0
}

/** Its last attempt came to nothing. One that has handed its work to another system is still under way. */
export function awaitsRetry(run: Run): boolean {
  const hasHandedOn = run.callbackTimeoutMs !== null || run.saved?.callback != null
  return run.formerTokens.length > 0 && tokenOf(run) === null && !hasHandedOn
}

export function typeOfRun({ definition }: Job, { terms }: Pick<Run, 'terms'>): string {
  return terms ? splitLaneName(terms.lane).type : definition.type
}

export function runsLeft({ definition, runCount }: Pick<Job, 'definition' | 'runCount'>): number {
  return (definition.maxRuns ?? Infinity) - runCount
}

export function pushRecent<Item>(items: Item[], item: Item): void {
  if (items.push(item) > LIMITS.remembered) items.shift()
}
