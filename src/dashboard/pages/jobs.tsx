import type { JSX } from 'preact'
import { JOB_STATUSES } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { StatsView } from '../../model/overview'
import { Badge, JobLink } from '../parts/format'
import { type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { Pager } from '../parts/pager'
import { SearchChoice, SearchForm, SearchText } from '../parts/search'
import { SOME_TYPE, useDenial } from '../state/access'
import { REFRESH_MS, useLive, useLoaded } from '../state/live'
import { linkTo, type Query } from '../state/location'
import { loadPage } from '../state/paging'
import { KnownPauses, usePauses } from '../state/pauses'
import { BulkActions, BulkProgress } from '../parts/bulk'
import { LastOutcome, NextAttempt, ScheduleSummary } from '../parts/job-cells'

const SHARED_COLUMNS: Column<JobView>[] = [
  { name: 'Job', cell: ({ job_id }) => <JobLink id={job_id} /> },
  { name: 'Type', cell: ({ type }) => <span class="text">{type}</span> },
  { name: 'Status', cell: ({ status }) => <Badge text={status} /> },
  { name: 'Schedule', cell: (job) => <ScheduleSummary job={job} /> },
  { name: 'Next attempt', cell: (job) => <NextAttempt job={job} /> },
]
const COLUMNS: Column<JobView>[] = [
  ...SHARED_COLUMNS,
  { name: 'Attempts', isNumber: true, cell: ({ attempts }) => attempts },
]
const RECURRING_COLUMNS: Column<JobView>[] = [
  ...SHARED_COLUMNS,
  { name: 'Last outcome', cell: (job) => <LastOutcome job={job} /> },
]

export function Jobs({
  query: { prefix, status, type, parent, waits_for, calendar, overdue, cursor, bulk },
}: {
  query: Query
}): JSX.Element {
  const links = { parent, waits_for, calendar, overdue }
  const isLinked = Boolean(parent ?? waits_for)
  const isNarrowed = Boolean(calendar ?? overdue)
  const maySchedule = useDenial({ role: 'schedule', type: SOME_TYPE }) === null
  const aside = (
    <>
      {(prefix ?? status ?? type) && !isLinked && !isNarrowed && <BulkActions filter={{ prefix, status, type }} />}
      {maySchedule && (
        <a class="button primary" href={linkTo('new')}>
          New job
        </a>
      )}
    </>
  )
  return (
    <>
      <Heading title="Jobs" aside={aside} />
      {isLinked && (
        <p class="notice busy">
          Only {parent ? 'the children of' : 'jobs that come after'} <JobLink id={(parent ?? waits_for)!} />.{' '}
          <a href={linkTo('jobs')}>Show all.</a>
        </p>
      )}
      {isNarrowed && (
        <p class="notice busy">
          Only jobs that {calendar ? `name the calendar ${calendar}` : 'are overdue'}.{' '}
          <a href={linkTo('jobs')}>Show all.</a>
        </p>
      )}
      {bulk && <BulkProgress id={bulk} filter={{ prefix, status, type }} />}
      <JobList query={{ prefix, status, type, cursor, ...links }} kept={links} columns={COLUMNS} />
    </>
  )
}

export function Recurring({ query: { prefix, status, type, cursor } }: { query: Query }): JSX.Element {
  return (
    <>
      <Heading title="Recurring jobs" />
      <JobList query={{ prefix, status, type, cursor, recurring: 'true' }} columns={RECURRING_COLUMNS} />
    </>
  )
}

function JobList({ query, kept, columns }: { query: Query; kept?: Query; columns: Column<JobView>[] }): JSX.Element {
  const page = useLoaded(
    JSON.stringify(query),
    (signal) => loadPage<JobView>('jobs', 'jobs', query, signal),
    REFRESH_MS.quick,
  )
  const types = useLive<StatsView>('stats', REFRESH_MS.slow).data?.types.map(({ type }) => type) ?? []
  return (
    <KnownPauses.Provider value={usePauses()}>
      <SearchForm kept={kept}>
        <SearchText name="prefix" label="Job id or prefix" value={query.prefix} isWide />
        <SearchChoice
          name="status"
          value={query.status}
          any="Any status"
          choices={JOB_STATUSES.map((name) => name.toLowerCase())}
        />
        <SearchChoice name="type" value={query.type} any="Any type" choices={types} />
        <button>Search</button>
      </SearchForm>
      <section class="card" aria-label="Jobs that match">
        <Loaded live={page}>
          {(found) => (
            <>
              {found.items.length > 0 ? (
                <Table columns={columns} rows={found.items} keyOf={({ job_id }) => job_id} />
              ) : (
                <Empty>{emptiness(query, found.cursor)}</Empty>
              )}
              <Pager {...found} />
            </>
          )}
        </Loaded>
      </section>
    </KnownPauses.Provider>
  )
}

function emptiness({ cursor: start, ...filter }: Query, cursor: string | null): string {
  if (cursor !== null) {
    return 'None so far, and there are more jobs to look through. A prefix narrows the search at once.'
  }
  if (start) return 'There are no more.'
  if (filter.prefix) return 'No job matches. An id must begin with what you typed.'
  return Object.values(filter).some(Boolean) ? 'No job matches.' : 'There are no jobs yet.'
}
