import { isUndecided } from '../../../../model/dependencies'
import type { CallWait, ChildrenWait, JobsWait } from '../../../../model/job-view'
import { SECOND_MS } from '../../../../model/time/duration'
import { type Hold, type Job, nextRunOf } from '../job'
import { callWaitOf } from '../links/calls'
import {
  awaitsDependencies,
  childrenOf,
  DEPENDENCY_FAILED,
  expectedChildrenOf,
  MISSING_WAIT_MS,
  whyDependenciesFailed,
} from '../links/outcomes'
import { type Gate, justAfter } from './gate'

const ASK_AGAIN_MS = 5 * SECOND_MS

/** A job's next run waits until the jobs in its `after` and its children have ended. A failure there cancels it. */
export const dependencyGate: Gate = {
  judge(job, run, context) {
    if (run.stage !== 'next' || !job.dependencies) return null
    const callWait = callWaitOf(job)
    if (callWait) {
      // A family that is merely sent again must not cost its parent its turn.
      const keepsPlace = !job.ties!.lackedCall && !awaitsDependencies(job) && context.orderOn(job.definition.type)
      return { reason: 'dependencies', explain: () => callWait, ...(keepsPlace && { keepsPlace: true }) }
    }
    const error = whyDependenciesFailed(job)
    if (error !== null) return { outcome: 'cancelled', code: DEPENDENCY_FAILED, error }
    const hold: Hold = { reason: 'dependencies', explain: () => explain(job) }
    if (awaitsDependencies(job)) return hold
    if (!job.dependencies.after.some(({ question }) => question)) return null
    // The job only rechecks what it has heard, and an edit must not cost it its turn.
    return context.orderOn(job.definition.type) ? { ...hold, keepsPlace: true } : hold
  },

  wakeup({ dependencies }) {
    if (!dependencies?.after.some(({ state }) => state === 'missing')) return null
    return { lane: 'missing', at: justAfter(dependencies.since + MISSING_WAIT_MS, SECOND_MS), againMs: ASK_AGAIN_MS }
  },
}

function explain(job: Job): JobsWait | ChildrenWait {
  const left = job.dependencies!.after.filter(({ state, question }) => question || isUndecided(state))
  if (left.length === 0) return childrenWaitOf(job)
  const missing = left.filter(({ state }) => state === 'missing')
  return {
    reason: 'jobs',
    since: sinceOf(job),
    jobs: left.map(({ jobId }) => jobId),
    missing: missing.map(({ jobId }) => jobId),
  }
}

function childrenWaitOf(job: Job): ChildrenWait {
  const children = childrenOf(job)
  return { reason: 'children', since: sinceOf(job), expected: expectedChildrenOf(job, children), ...children }
}

function sinceOf({ dependencies }: Job): string {
  return new Date(dependencies!.since).toISOString()
}

/** A wait that the job's definition does not show. It is told even while the job is paused, or an export would lose it. */
export function waitOfCall(job: Job): CallWait | ChildrenWait | null {
  if (!job.ties || !job.dependencies || !nextRunOf(job)) return null
  const children = childrenOf(job)
  const hasExtraChildren =
    children.unfinished > 0 && expectedChildrenOf(job, children) !== (job.definition.children ?? 0)
  return callWaitOf(job) ?? (hasExtraChildren ? childrenWaitOf(job) : null)
}
