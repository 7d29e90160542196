import { isUndecided } from '../../../../model/dependencies'
import type { ChildrenWait, JobsWait } from '../../../../model/job-view'
import type { Job } from '../job'
import { awaitsDependencies, childrenOf, DEPENDENCY_FAILED, whyDependenciesFailed } from '../links/outcomes'
import type { Gate } from './gate'

/** A job's next run waits until the jobs in its `after` and its children have ended. A failure there cancels it. */
export const dependencyGate: Gate = (job, run) => {
  if (run.stage !== 'next' || !job.dependencies) return null
  const error = whyDependenciesFailed(job)
  if (error !== null) return { outcome: 'cancelled', code: DEPENDENCY_FAILED, error }
  return awaitsDependencies(job) ? { reason: 'dependencies', explain: () => explain(job) } : null
}

function explain(job: Job): JobsWait | ChildrenWait {
  const since = new Date(job.dependencies!.since).toISOString()
  const left = job.dependencies!.after.filter(({ state }) => isUndecided(state))
  if (left.length === 0) return { reason: 'children', since, expected: job.definition.children!, ...childrenOf(job) }
  const missing = left.filter(({ state }) => state === 'missing')
  return { reason: 'jobs', since, jobs: left.map(({ jobId }) => jobId), missing: missing.map(({ jobId }) => jobId) }
}
