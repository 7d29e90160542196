import type { JSX } from 'preact'
import { JOB_STATUSES } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { StatsView } from '../../model/overview'
import { Badge, JobLink, scheduleOf, Time } from '../parts/format'
import { valuesOf } from '../parts/forms'
import { type Column, Empty, Heading, Loaded, Pager, Table } from '../parts/layout'
import { REFRESH_MS, useLive, useLoaded } from '../state/live'
import { go, linkTo, type Query } from '../state/location'
import { loadPage } from '../state/paging'

const COLUMNS: Column<JobView>[] = [
  { name: 'Job', cell: ({ job_id }) => <JobLink id={job_id} /> },
  { name: 'Type', cell: ({ type }) => <span class="text">{type}</span> },
  { name: 'Status', cell: ({ status }) => <Badge text={status} /> },
  { name: 'Schedule', cell: (job) => <code>{scheduleOf(job)}</code> },
  { name: 'Next run', cell: ({ next_run_at }) => <Time at={next_run_at} /> },
  { name: 'Attempts', isNumber: true, cell: ({ attempts }) => attempts },
]

export function Jobs({ query: { prefix, status, type, cursor } }: { query: Query }): JSX.Element {
  const query = { prefix, status, type, cursor }
  const page = useLoaded(
    JSON.stringify(query),
    (signal) => loadPage<JobView>('jobs', 'jobs', query, signal),
    REFRESH_MS.quick,
  )
  const known = useLive<StatsView>('stats', REFRESH_MS.slow).data?.types.map(({ type }) => type) ?? []
  const search = (form: HTMLFormElement): void => go('jobs', valuesOf(form))
  const filter = (name: string, value: string | undefined, any: string, choices: string[]): JSX.Element => (
    <select
      name={name}
      aria-label={name}
      value={value ?? ''}
      onChange={({ currentTarget }) => search(currentTarget.form!)}
    >
      <option value="">{any}</option>
      {[...new Set([...choices, ...(value ? [value] : [])])].map((choice) => (
        <option key={choice} value={choice}>
          {choice}
        </option>
      ))}
    </select>
  )
  return (
    <>
      <Heading
        title="Jobs"
        aside={
          <a class="button primary" href={linkTo('new')}>
            New job
          </a>
        }
      />
      <form class="filters" role="search" onSubmit={(event) => (event.preventDefault(), search(event.currentTarget))}>
        <input
          key={prefix}
          type="search"
          name="prefix"
          aria-label="Job id or prefix"
          placeholder="Job id or prefix"
          defaultValue={prefix}
          autocapitalize="off"
        />
        {filter(
          'status',
          status,
          'Any status',
          JOB_STATUSES.map((name) => name.toLowerCase()),
        )}
        {filter('type', type, 'Any type', known)}
        <button>Search</button>
      </form>
      <section class="card" aria-label="Jobs that match">
        <Loaded live={page}>
          {({ items, cursor }) => (
            <>
              {items.length > 0 ? (
                <Table columns={COLUMNS} rows={items} keyOf={({ job_id }) => job_id} />
              ) : (
                <Empty>{emptiness(query, cursor)}</Empty>
              )}
              <Pager cursor={cursor} isShort={items.length === 0} />
            </>
          )}
        </Loaded>
      </section>
    </>
  )
}

function emptiness({ prefix, status, type, cursor: start }: Query, cursor: string | null): string {
  if (cursor !== null) {
    return 'None so far, and there are more jobs to look through. A prefix narrows the search at once.'
  }
  if (prefix && !start) return 'No job matches. An id must begin with what you typed.'
  return start ? 'There are no more.' : (status ?? type) ? 'No job matches.' : 'There are no jobs yet.'
}
