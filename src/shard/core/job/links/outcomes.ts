// What follows from all that a job has heard of the jobs that it waits for.

import {
  type ChildCounts,
  countsAsFailed,
  type DependencyState,
  endedCount,
  isUndecided,
  noChildren,
} from '../../../../model/dependencies'
import { HOUR_MS } from '../../../../model/time/duration'
import { type Job, nextRunOf } from '../job'
import type { DependencyOutcomes } from './types'

export const DEPENDENCY_FAILED = 'dependency_failed'
/** How long a job that does not exist is waited for. */
export const MISSING_WAIT_MS = HOUR_MS

const FAILURE_WORDS: Partial<Record<DependencyState, string>> = {
  failed: 'has failed',
  cancelled: 'was cancelled',
  never_created: 'was not created within an hour',
  recurring: 'recurs, and so has no end to wait for',
  forbidden: 'is of a type that the sender of this job may not use',
}

const EXPECTED_IN_VAIN = 'was sent with this one, but its command was refused, or did not come within an hour'

/** Whether a failure upstream has cancelled the job, so that a retry there would bring it back. */
export function isCancelledByDependency({ ending, dependencies }: Job): boolean {
  return ending?.status === 'CANCELLED' && dependencies?.cancelledRunTime != null
}

/** The children of the job's next run, or else of its last. */
export function childrenOf(job: Job): ChildCounts {
  const { links } = job
  if (!links) return noChildren()
  return links.lastRound && !nextRunOf(job) && !isCancelledByDependency(job) ? links.lastRound.children : links.children
}

/** The job's next run is leaving, so children that come from now on count for the run after it. */
export function closeRound({ links, ties, definition }: Job): void {
  if (ties) ties.awaitedChildren = null
  if (!links || definition.children === null) return
  links.lastRound = { round: links.round, children: links.children }
  links.round = links.departed = null
  links.children = noChildren()
}

/** Children of an earlier round must not make up the number in place of those that a parent was sent with. */
export function expectedChildrenOf({ definition, ties }: Job, children: ChildCounts): number | 'open' {
  const expected = definition.children ?? 0
  if (expected === 'open' || !ties?.awaitedChildren?.isWholeFamily) return expected
  return Math.max(expected, endedCount(children) + children.unfinished)
}

export function awaitsDependencies(job: Job, children = childrenOf(job)): boolean {
  const expected = expectedChildrenOf(job, children)
  if (expected === 'open' || endedCount(children) < expected) return true
  return job.dependencies?.after.some(({ state }) => isUndecided(state)) ?? false
}

/** Null unless something that the job waits for has failed, and the job is to be cancelled for that. */
export function whyDependenciesFailed(job: Job, { failed, cancelled } = childrenOf(job)): string | null {
  if (job.definition.ifFailed !== null) return null
  const dependency = job.dependencies?.after.find(({ state, question }) => !question && countsAsFailed(state))
  if (dependency) {
    const words = dependency.expected ? EXPECTED_IN_VAIN : FAILURE_WORDS[dependency.state]
    return `the job ${JSON.stringify(dependency.jobId)} ${words}`
  }
  if (job.definition.children === null || failed + cancelled === 0) return null
  return `${failed + cancelled} of its children failed or were cancelled`
}

export function outcomesOf(job: Job, children?: ChildCounts): DependencyOutcomes | null {
  if (!job.dependencies) return null
  const { succeeded, failed, cancelled } = children ?? childrenOf(job)
  return {
    after: job.dependencies.after.map(({ jobId, state, result }) => ({ jobId, state, result })),
    children: job.definition.children === null ? null : { succeeded, failed, cancelled },
  }
}
