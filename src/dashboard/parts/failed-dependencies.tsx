import type { JSX } from 'preact'
import { countsAsFailed, type DependencyState } from '../../model/dependencies'
import type { FailedRunView, JobView } from '../../model/job-view'
import { get } from '../state/api'
import { hasExpired, loadJob, mayUncancel, ownFailureOf } from '../state/job'
import { REFRESH_MS, useLoaded } from '../state/live'
import { linkTo, withQuery } from '../state/location'
import { JobLink } from './format'

/** Each is read, to see whether it can be retried. */
const EXPLAINED_MAX = 5

const CAUSES: Partial<Record<DependencyState, string>> = {
  failed: 'has failed.',
  cancelled: 'was cancelled.',
  never_created: 'did not come within an hour, or its command was refused.',
  recurring: 'recurs, and so has no end to wait for.',
  forbidden: 'is of a type that the role of whoever sent this job does not cover.',
}

/** Why other jobs have cancelled this one, and what would bring it back, if anything would. */
export function FailedDependencies({ job }: { job: JobView }): JSX.Element {
  const { job_id, dependencies, child_counts } = job
  const failed = dependencies?.filter(({ state }) => countsAsFailed(state)) ?? []
  const failedChildren = child_counts ? child_counts.failed + child_counts.cancelled : 0
  const causeCount = failed.length + failedChildren
  const mayComeBack = job.cancelled_by_dependency && !hasExpired(job)
  return (
    <div class="notice warn causes">
      <p>It was cancelled because something that it waits for has failed.</p>
      <ul>
        {failed.slice(0, EXPLAINED_MAX).map(({ job_id: id, state }) => (
          <li key={id}>
            <JobLink id={id} /> {CAUSES[state]}{' '}
            {mayComeBack && <Remedy id={id} state={state} isOnlyCause={causeCount === 1} />}
          </li>
        ))}
        {failed.length > EXPLAINED_MAX && <li>{failed.length - EXPLAINED_MAX} more are marked below.</li>}
        {failedChildren > 0 && (
          <li>
            <a href={linkTo('jobs', { parent: job_id, status: 'failed,cancelled' })}>
              {failedChildren} of its children
            </a>{' '}
            failed or {failedChildren === 1 ? 'was' : 'were'} cancelled.
          </li>
        )}
      </ul>
      {!mayComeBack && (
        <p>
          It will not come back, since it has {job.cancelled_by_dependency ? 'expired' : 'been cancelled for good'}.
        </p>
      )}
      {mayComeBack && causeCount > 1 && <p>It comes back only if all {causeCount} failures are put right.</p>}
    </div>
  )
}

/** Putting one cause right brings the job back only if there is no other. */
function Remedy({ id, state, isOnlyCause }: { id: string; state: DependencyState; isOnlyCause: boolean }): JSX.Element {
  if (state === 'failed' || state === 'cancelled') return <RetryRemedy id={id} isOnlyCause={isOnlyCause} />
  if (state === 'never_created') return <>It can still be sent.</>
  return <>No retry can change that.</>
}

function RetryRemedy({ id, isOnlyCause }: { id: string; isOnlyCause: boolean }): JSX.Element {
  const { data, failure } = useLoaded(id, (signal) => loadUpstream(id, signal), REFRESH_MS.quick)
  if (failure?.code === 'not_found') return <>It no longer exists, so there is nothing to retry.</>
  if (!data) return <></>
  const [upstream, { runs }] = data
  if (upstream.cancelled_by_dependency) return <>That came from a failure further upstream, which its page explains.</>
  if (ownFailureOf(upstream, runs)?.expired === false || mayUncancel(upstream)) {
    return <>{isOnlyCause ? 'Retrying that brings this job back.' : 'It can be retried.'}</>
  }
  return <>It has no run that can be retried, but it can be scheduled anew.</>
}

function loadUpstream(id: string, signal: AbortSignal): Promise<[JobView, { runs: FailedRunView[] }]> {
  return Promise.all([loadJob(id, signal), get<{ runs: FailedRunView[] }>(withQuery('dead', { job_id: id }), signal)])
}
