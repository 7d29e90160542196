import type { JSX } from 'preact'
import { isFinished } from '../../model/events'
import type { StatusView } from '../../model/overview'
import { indented } from '../../support/raw-json'
import { FailedRunsTable, useFailedRuns } from '../parts/failed-runs'
import { Findings } from '../parts/findings'
import { Badge } from '../parts/format'
import { JobActions } from '../parts/job-actions'
import { JobEvents } from '../parts/job-events'
import { Details, Schedule } from '../parts/job-facts'
import { hasLinks, JobLinks } from '../parts/job-links'
import { JobNotices } from '../parts/job-notices'
import { Timeline } from '../parts/job-timeline'
import { Card, Empty, Heading, Loaded } from '../parts/layout'
import { loadJob } from '../state/job'
import { type Live, REFRESH_MS, useLoaded } from '../state/live'
import { linkTo, type Query } from '../state/location'
import { KnownPauses, usePauses } from '../state/pauses'

export function Job({ query: { id = '' }, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const live = useLoaded(id, (signal) => loadJob(id, signal), REFRESH_MS.quick / 2)
  const job = live.failure?.code === 'not_found' ? null : live.data
  const failed = useFailedRuns({ job_id: id }, REFRESH_MS.quick).data
  return (
    <KnownPauses.Provider value={usePauses()}>
      <Heading title={id} aside={job && <JobActions job={job} failedRuns={failed?.items ?? []} />}>
        {job && <Badge text={job.status} />}
      </Heading>
      {job && !isFinished(job.status) && (
        <Findings
          findings={status.data?.findings.filter(({ type, code }) => type === job.type && code !== 'run_overdue') ?? []}
        />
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
              <JobNotices job={job} />
              {hasLinks(job) && (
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
                <div class="stack">
                  {job.checkpoint !== null && (
                    <Card title="Checkpoint" aside={<span class="faint">what its next attempt goes on from</span>}>
                      <pre tabIndex={0}>{indented(job.checkpoint)}</pre>
                    </Card>
                  )}
                  <Card title="Attempts" aside={<span class="faint">newest first</span>}>
                    <Timeline job={job} />
                  </Card>
                  <Card title="Events">
                    <JobEvents key={id} job={job} />
                  </Card>
                </div>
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
    </KnownPauses.Provider>
  )
}
