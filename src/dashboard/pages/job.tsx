import type { JSX } from 'preact'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { StatusView } from '../../model/overview'
import { indented, rawMember, rawMembers } from '../../support/raw-json'
import { Findings } from '../parts/findings'
import { FailedRunsTable, useFailedRuns } from '../parts/failed-runs'
import { Badge } from '../parts/format'
import { Card, Empty, Heading, Loaded } from '../parts/layout'
import { WhyWaiting } from '../parts/waiting'
import { call } from '../state/api'
import { type Live, REFRESH_MS, useLoaded } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'
import { JobActions } from '../parts/job-actions'
import { Details, Schedule } from '../parts/job-facts'
import { mayHaveLinks, JobLinks } from '../parts/job-links'
import { Timeline } from '../parts/job-timeline'

async function loadJob(id: string, signal: AbortSignal): Promise<JobView> {
  // In a path, a browser would resolve the id `..`, and a proxy may decode a slash.
  const json = await call('GET', withQuery('job', { job_id: id }), undefined, signal)
  const job = JSON.parse(json) as JobView
  const results = rawMembers(rawMember(json, 'history')!).map(({ text }) => rawMember(text, 'result')!)
  const history = job.history.map((attempt, index) => ({
    ...attempt,
    result: results[index] === 'null' ? null : results[index]!,
  }))
  return { ...job, payload: rawMember(json, 'payload')!, history }
}

const ENDINGS: Partial<Record<string, string>> = {
  expired: 'It expired: no attempt could start in time.',
  calendar: 'It was skipped, since its calendar was closed.',
  dependency_failed: 'It was cancelled because something that it waits for has failed.',
}

export function Job({ query: { id = '' }, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const live = useLoaded(id, (signal) => loadJob(id, signal), REFRESH_MS.quick / 2)
  const job = live.failure?.code === 'not_found' ? null : live.data
  const failed = useFailedRuns({ job_id: id }, REFRESH_MS.quick).data
  const ending = ENDINGS[job?.end_code ?? '']
  const remedy = job?.cancelled_by_dependency && ' Retrying that brings it back.'
  return (
    <>
      <Heading title={id} aside={job && <JobActions job={job} failedRuns={failed?.items ?? []} />}>
        {job && <Badge text={job.status} />}
      </Heading>
      {job && !isFinished(job.status) && (
        <Findings findings={status.data?.findings.filter(({ type }) => type === job.type) ?? []} />
      )}
      {job === null ? (
        <Empty>
          There is no job with this id. A finished job is forgotten when its retention ends.{' '}
          <a href={linkTo('jobs', { prefix: id })}>Search by it.</a>
        </Empty>
      ) : (
        <Loaded live={live}>
          {(job) => (
            <div class="stack">
              {(ending ?? job.waiting_for) && (
                <p class="notice warn">
                  {ending ?? <WhyWaiting job={job} />}
                  {remedy}
                </p>
              )}
              {mayHaveLinks(job) && (
                <Card title="Dependencies">
                  <JobLinks job={job} />
                </Card>
              )}
              <div class="columns">
                <div class="stack">
                  <Card title="Schedule">
                    <Schedule job={job} />
                  </Card>
                  <Card title="Payload">
                    <pre tabIndex={0}>{indented(job.payload)}</pre>
                  </Card>
                  <Card title="Details">
                    <Details job={job} />
                  </Card>
                </div>
                <Card title="Attempts" aside={<span class="faint">newest first</span>}>
                  <Timeline job={job} />
                </Card>
              </div>
              {failed && failed.items.length > 0 && (
                <Card
                  title="Failed runs"
                  aside={failed.cursor !== null && <a href={linkTo('dead', { job_id: id })}>There are more</a>}
                >
                  <FailedRunsTable runs={failed.items} isOfOneJob />
                </Card>
              )}
            </div>
          )}
        </Loaded>
      )}
    </>
  )
}
