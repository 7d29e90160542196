// What a shard knows about the jobs that are linked to its own. rules/dependencies.ts has the rules for a job that
// waits, and rules/dependents.ts those for a job that is waited for.

import {
  type ChildCounts,
  countsAsFailed,
  type DependencyState,
  type EndedChildren,
  endedCount,
  isUndecided,
  noChildren,
} from '../../model/dependencies'
import type { WaitFields } from '../../model/events'
import type { ChildrenWait, JobsWait } from '../../model/job-view'
import type { Job } from './state'

/** One job in another's `after`. */
export interface Dependency {
  jobId: string
  state: DependencyState
  /** JSON text. For a job that has succeeded, null means that the result did not fit. */
  result: string | null
}

/** A job with `after` or `children` has this. */
export interface Wait {
  since: number
  after: Dependency[]
  /** Set while the job is cancelled because something that it waits for has failed: the time of its run. */
  cancelledRunTime: number | null
  /**
   * The time of the latest retry upstream that has brought this job back. A retry brings each job back only once, or in
   * a cycle the news of it and the news of the cancel would chase each other for ever.
   */
  reopenedAt: number
}

/** What other jobs have said about an id. It is part of the job's head, or a row of its own while there is no job. */
export interface Links {
  /** The latest jobs that have this one in their `after`. */
  waiterIds: string[]
  /** The page that has the waiters before those. */
  page: number | null
  children: ChildCounts
  changedAt: number
}

/** It never changes once it is written. */
export interface WaiterPage {
  waiterIds: string[]
  /** The page before this one. */
  page: number | null
}

/** What a run's execution says about the jobs that the run has waited for. */
export interface WaitOutcomes {
  after: Dependency[]
  children: EndedChildren | null
}

export function childrenOf({ links }: Job): ChildCounts {
  return links?.children ?? noChildren()
}

/** Whether the job may run, must wait, or must be cancelled. */
export function judgeWait(job: Job): 'ready' | 'waiting' | 'failed' {
  const { wait, definition } = job
  if (!wait) return 'ready'
  if (definition.ifFailed === null && whyWaitHasFailed(job) !== null) return 'failed'
  return awaitsChildren(job) || wait.after.some(({ state }) => isUndecided(state)) ? 'waiting' : 'ready'
}

function awaitsChildren(job: Job): boolean {
  const { children } = job.definition
  return children === 'open' || endedCount(childrenOf(job)) < (children ?? 0)
}

const FAILURE_WORDS: Partial<Record<DependencyState, string>> = {
  failed: 'has failed',
  cancelled: 'was cancelled',
  never_created: 'was not created within an hour',
  recurring: 'recurs, and so has no end to wait for',
}

/** Null if nothing that the job waits for has failed. */
export function whyWaitHasFailed(job: Job): string | null {
  const dependency = job.wait?.after.find(({ state }) => countsAsFailed(state))
  if (dependency) return `the job ${JSON.stringify(dependency.jobId)} ${FAILURE_WORDS[dependency.state]}`
  const { failed, cancelled } = childrenOf(job)
  if (job.definition.children === null || failed + cancelled === 0) return null
  return `${failed + cancelled} of its children failed or were cancelled`
}

/** Whether a failure upstream has cancelled the job, so that a retry there would bring it back. */
export function isCancelledByDependency({ ending, wait }: Job): boolean {
  return ending !== null && wait !== null && wait.cancelledRunTime !== null
}

/** From when a job's run is held back by other jobs, and not by its own time. Null if it is not. */
export function heldBackFrom({ wait, next, isPaused }: Job): number | null {
  return wait && next && !next.position && !isPaused ? Math.max(wait.since, next.scheduledTime) : null
}

export function outcomesOf(job: Job): WaitOutcomes | null {
  if (!job.wait) return null
  const { succeeded, failed, cancelled } = childrenOf(job)
  return {
    after: job.wait.after.map((dependency) => ({ ...dependency })),
    children: job.definition.children === null ? null : { succeeded, failed, cancelled },
  }
}

export function outcomesBytes(outcomes: WaitOutcomes | null): number {
  return outcomes?.after.reduce((sum, { jobId, result }) => sum + jobId.length + (result?.length ?? 0), 0) ?? 0
}

export function executionFieldsOf({ after, children }: WaitOutcomes): WaitFields {
  const succeeded = after.filter(({ state }) => state === 'succeeded')
  const idsOf = (dependencies: Dependency[]): string[] | undefined =>
    dependencies.length > 0 ? dependencies.map(({ jobId }) => jobId) : undefined
  const results = succeeded.flatMap(({ jobId, result }) => (result === null ? [] : [[jobId, result] as const]))
  return {
    results: after.length > 0 ? Object.fromEntries(results) : undefined,
    results_omitted: idsOf(succeeded.filter(({ result }) => result === null)),
    failed_dependencies: idsOf(after.filter(({ state }) => countsAsFailed(state))),
    children: children ?? undefined,
  }
}

export function viewOfWait(job: Job): JobsWait | ChildrenWait | null {
  const { wait, definition } = job
  if (!wait || !job.next || judgeWait(job) !== 'waiting') return null
  const since = new Date(wait.since).toISOString()
  const left = wait.after.filter(({ state }) => isUndecided(state))
  if (left.length === 0) return { reason: 'children', since, expected: definition.children!, ...childrenOf(job) }
  const missing = left.filter(({ state }) => state === 'missing')
  return { reason: 'jobs', since, jobs: left.map(({ jobId }) => jobId), missing: missing.map(({ jobId }) => jobId) }
}
