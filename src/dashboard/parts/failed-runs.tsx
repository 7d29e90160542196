import type { JSX } from 'preact'
import type { FailedRunView } from '../../model/job-view'
import { command } from '../state/commands'
import { REFRESH_MS, useLoaded, type Live } from '../state/live'
import type { Query } from '../state/location'
import { loadPage, type Page } from '../state/paging'
import { Action, Ask } from './actions'
import { Badge, dateAndTime, JobLink, Time } from './format'
import { type Column, Table } from './layout'

export function useFailedRuns(query: Query, refreshMs = REFRESH_MS.slow): Live<Page<FailedRunView>> {
  return useLoaded(JSON.stringify(query), (signal) => loadPage<FailedRunView>('dead', 'runs', query, signal), refreshMs)
}

export function RetryRun({
  job_id,
  type,
  scheduled_time,
  superseded,
  expired,
  job_version,
}: FailedRunView): JSX.Element {
  if (expired) return <Badge text="expired" />
  const perform = (): Promise<string> =>
    command(
      { op: 'retry', job_id, scheduled_time, if_version: job_version ?? undefined },
      `The run of ${job_id} has fresh attempts.`,
    )
  if (!superseded) return <Action label="Retry" role="schedule" type={type} perform={perform} />
  return (
    <Ask
      label="Retry"
      role="schedule"
      type={type}
      title="Retry a superseded run?"
      submit="Retry it anyway"
      isDangerous
      perform={perform}
    >
      <p>
        Its job has succeeded or been cancelled since. This runs the old payload again, and the job then has the outcome
        of that.
      </p>
    </Ask>
  )
}

/** A run can fail anew only once it has been retried, which changes its job's version. */
function DismissRun({ job_id, type, scheduled_time, job_version }: FailedRunView): JSX.Element {
  const perform = (): Promise<string> =>
    command(
      { op: 'dismiss', job_id, scheduled_time, if_version: job_version ?? undefined },
      'The failed run is dismissed.',
    )
  return (
    <Ask
      label="Dismiss"
      role="schedule"
      type={type}
      title="Dismiss this failed run?"
      submit="Dismiss it"
      isDangerous
      perform={perform}
    >
      <p>
        The run of {dateAndTime(scheduled_time)} of {job_id} leaves the dead letters, and can never be retried.
      </p>
    </Ask>
  )
}

const JOB_COLUMN: Column<FailedRunView> = { name: 'Job', cell: ({ job_id }) => <JobLink id={job_id} /> }
const RUN_COLUMN: Column<FailedRunView> = {
  name: 'Run',
  cell: ({ scheduled_time }) => <Time at={scheduled_time} bare />,
}
const COLUMNS: Column<FailedRunView>[] = [
  {
    name: 'Error',
    cell: ({ error, superseded }) => (
      <>
        <span class="text clipped">{error}</span> {superseded && <Badge text="superseded" />}
      </>
    ),
  },
  { name: 'Attempts', isNumber: true, cell: ({ attempts }) => attempts },
  { name: 'Failed', cell: ({ failed_at }) => <Time at={failed_at} /> },
  {
    name: 'Actions',
    isNumber: true,
    cell: (run) => (
      <div class="actions">
        <RetryRun {...run} />
        <DismissRun {...run} />
      </div>
    ),
  },
]

export function FailedRunsTable({ runs, isOfOneJob }: { runs: FailedRunView[]; isOfOneJob?: boolean }): JSX.Element {
  return (
    <Table
      columns={[isOfOneJob ? RUN_COLUMN : JOB_COLUMN, ...COLUMNS]}
      rows={runs}
      keyOf={({ job_id, scheduled_time }) => job_id + scheduled_time}
    />
  )
}
