import type { JSX } from 'preact'
import type { FailureGroupsView, FailureGroupView } from '../../model/overview'
import { counted } from '../../support/plural'
import { ErrorPattern } from '../parts/error-pattern'
import { FailedRunsTable, useFailedRuns } from '../parts/failed-runs'
import { distance, number, Time } from '../parts/format'
import { Card, type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { Pager } from '../parts/pager'
import { SearchForm, SearchText } from '../parts/search'
import { REFRESH_MS, useLive } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'
import { Redrive, RedriveProgress } from '../parts/redrive'

export function Dead({ query }: { query: Query }): JSX.Element {
  const { type, error, pattern, job_id, cursor } = query
  const filter = { type, error, pattern, job_id }
  const live = useLive<FailureGroupsView>(withQuery('dead/groups', filter), REFRESH_MS.slow)
  const { matched = 0, exact } = live.data ?? {}
  const isFiltered = Object.values(filter).some(Boolean)
  return (
    <>
      <Heading title="Dead letters" aside={matched > 0 && <Redrive label="Retry all" filter={filter} />} />
      <SearchForm kept={{ pattern, job_id }}>
        <SearchText name="error" label="Part of the error" value={error} isWide />
        <SearchText name="type" label="Type" value={type} />
        <button>Search</button>
        {isFiltered && (
          <a class="button" href={linkTo('dead')}>
            Show all
          </a>
        )}
      </SearchForm>
      <div class="stack">
        {job_id && <p class="notice busy">Only the job {job_id}.</p>}
        {pattern && (
          <p class="notice busy">
            Only errors like: <ErrorPattern pattern={pattern} />
          </p>
        )}
        {query.redrive && <RedriveProgress {...query} />}
        <Card
          title="By error"
          aside={matched > 0 && <span class="faint">{`${exact ? '' : 'over '}${counted(matched, 'failed run')}`}</span>}
        >
          <Loaded live={live}>{(found) => <Groups {...found} filter={filter} isFiltered={isFiltered} />}</Loaded>
        </Card>
        {matched > 0 && <Runs query={{ ...filter, cursor }} />}
      </div>
    </>
  )
}

function Groups({
  groups,
  matched,
  exact,
  filter,
  isFiltered,
}: FailureGroupsView & { filter: Query; isFiltered: boolean }): JSX.Element {
  if (groups.length === 0) {
    if (!exact) return <Empty>None so far: there are too many to look through.</Empty>
    return <Empty>{isFiltered ? 'No failed run matches.' : 'No run has failed for good.'}</Empty>
  }
  const ungrouped = groups.reduce((rest, { count }) => rest - count, matched)
  return (
    <>
      <Table columns={groupColumns(filter)} rows={groups} keyOf={({ type, pattern }) => `${type} ${pattern}`} />
      {ungrouped > 0 && (
        <p class="notice warn">
          These are the largest groups. {number(ungrouped)} more runs have rarer errors: search to find them.
        </p>
      )}
    </>
  )
}

function groupColumns(filter: Query): Column<FailureGroupView>[] {
  const narrowed = ({ type, pattern }: FailureGroupView): Query => ({ ...filter, type, pattern })
  return [
    {
      name: 'Error',
      cell: (group) => (
        <a href={linkTo('dead', narrowed(group))}>
          <ErrorPattern pattern={group.pattern} />
        </a>
      ),
    },
    { name: 'Type', cell: ({ type }) => <span class="text">{type}</span> },
    { name: 'Runs', isNumber: true, cell: ({ count }) => number(count) },
    { name: 'First', cell: ({ first_failed_at }) => <span class="whole">{distance(first_failed_at)}</span> },
    { name: 'Last', cell: ({ last_failed_at }) => <Time at={last_failed_at} /> },
    {
      name: 'Action',
      isNumber: true,
      cell: (group) => <Redrive label="Retry these" filter={{ ...narrowed(group), to: group.last_failed_at }} />,
    },
  ]
}

function Runs({ query }: { query: Query }): JSX.Element {
  return (
    <Card title="Runs">
      <Loaded live={useFailedRuns(query)}>
        {(page) => (
          <>
            <FailedRunsTable runs={page.items} />
            <Pager {...page} />
          </>
        )}
      </Loaded>
    </Card>
  )
}
