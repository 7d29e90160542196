import type { JSX } from 'preact'
import { useEffect } from 'preact/hooks'
import type { FailedRunView } from '../../model/job-view'
import type { FailureGroupView } from '../../model/overview'
import { counted } from '../../support/plural'
import { distance, JobLink, number, Time } from '../parts/format'
import { Action, Ask, Field, valuesOf } from '../parts/forms'
import { Card, type Column, Empty, Heading, Loaded, Pager, Table } from '../parts/layout'
import { command, revision, send } from '../state/api'
import { REFRESH_MS, useLive, useLoaded } from '../state/live'
import { go, linkTo, place, type Query, withQuery } from '../state/location'
import { loadPage } from '../state/paging'

interface Groups {
  matched: number
  exact: boolean
  groups: FailureGroupView[]
}

export function Dead({ query: { type, error, pattern, cursor, redrive, of } }: { query: Query }): JSX.Element {
  const filter = { type, error, pattern }
  const live = useLive<Groups>(withQuery('dead/groups', filter), REFRESH_MS.slow)
  const { matched: runs = 0, exact } = live.data ?? {}
  const isFiltered = Boolean(type ?? error ?? pattern)
  return (
    <>
      <Heading
        title="Dead letters"
        aside={
          runs > 0 && (
            <Redrive label="Retry all" filter={filter} count={`${exact ? '' : 'over '}${counted(runs, 'run')}`} />
          )
        }
      />
      <form
        key={String([type, error])}
        class="filters"
        role="search"
        onSubmit={(event) => (event.preventDefault(), go('dead', valuesOf(event.currentTarget)))}
      >
        <input
          type="search"
          name="error"
          aria-label="Part of the error"
          placeholder="Part of the error"
          defaultValue={error}
        />
        <input name="type" aria-label="Type" placeholder="Type" defaultValue={type} autocapitalize="off" />
        <button>Search</button>
        {isFiltered && (
          <a class="button" href={linkTo('dead')}>
            Show all
          </a>
        )}
      </form>
      <div class="stack">
        {redrive && <Progress id={redrive} matched={Number(of)} />}
        <Card
          title="By error"
          aside={
            runs > 0 && (
              <span class="faint">
                {exact ? '' : 'over '}
                {counted(runs, 'failed run')}
              </span>
            )
          }
        >
          <Loaded live={live}>
            {({ groups }) =>
              groups.length > 0 ? (
                <Table
                  columns={groupColumns(error)}
                  rows={groups}
                  keyOf={({ type, pattern }) => `${type} ${pattern}`}
                />
              ) : (
                <Empty>
                  {!exact
                    ? 'None so far: there are too many to look through.'
                    : isFiltered
                      ? 'No failed run matches.'
                      : 'No run has failed for good.'}
                </Empty>
              )
            }
          </Loaded>
        </Card>
        {runs > 0 && <Runs query={{ ...filter, cursor }} />}
      </div>
    </>
  )
}

function groupColumns(error: string | undefined): Column<FailureGroupView>[] {
  return [
    {
      name: 'Error',
      cell: ({ type, pattern }) => (
        <a class="text" href={linkTo('dead', { type, pattern, error })}>
          {pattern}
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
      cell: ({ type, pattern, count }) => (
        <Redrive label="Retry these" filter={{ type, pattern, error }} count={counted(count, 'run')} />
      ),
    },
  ]
}

function Redrive({ label, filter, count }: { label: string; filter: Query; count: string }): JSX.Element {
  const perform = async ({ spread }: Query): Promise<string> => {
    const { id, matched } = await send<{ id: string; matched: number }>('POST', 'dead/retry', { ...filter, spread })
    go('dead', { ...place.value.query, cursor: undefined, redrive: id, of: String(matched) })
    return `Retrying ${counted(matched, 'run')}.`
  }
  return (
    <Ask label={label} title={`Retry ${count}?`} submit="Retry" perform={perform}>
      <p>
        Each gets fresh attempts. This goes on if you close the page, and cannot be called off; pausing the type holds
        it.
      </p>
      <Field name="spread" label="Spread over" placeholder="10m" hint="Empty to retry them all at once." />
    </Ask>
  )
}

function Progress({ id, matched }: { id: string; matched: number }): JSX.Element {
  const live = useLive<{ retried: number; done: boolean }>(`dead/retry/${encodeURIComponent(id)}`, REFRESH_MS.quick / 2)
  useEffect(() => void (live.data?.done && revision.set(revision.value + 1)), [live.data?.done])
  return (
    <Loaded live={live}>
      {({ retried, done }) => (
        <p class={`notice ${done ? 'good' : 'busy'}`}>
          {!done && <progress aria-label="Retried" max={matched || 1} value={retried} />} {counted(retried, 'run')}{' '}
          retried{done ? '. That is all.' : ' so far.'}
        </p>
      )}
    </Loaded>
  )
}

const RUN_COLUMNS: Column<FailedRunView>[] = [
  { name: 'Job', cell: ({ job_id }) => <JobLink id={job_id} /> },
  { name: 'Error', cell: ({ error }) => <span class="text clipped">{error}</span> },
  { name: 'Attempts', isNumber: true, cell: ({ attempts }) => attempts },
  { name: 'Failed', cell: ({ failed_at }) => <Time at={failed_at} /> },
  {
    name: 'Action',
    isNumber: true,
    cell: ({ job_id, scheduled_time }) => (
      <Action
        label="Retry"
        perform={() => command({ op: 'retry', job_id, scheduled_time }).then(() => `Retrying ${job_id}.`)}
      />
    ),
  },
]

function Runs({ query }: { query: Query }): JSX.Element {
  const page = useLoaded(
    JSON.stringify(query),
    (signal) => loadPage<FailedRunView>('dead', 'runs', query, signal),
    REFRESH_MS.slow,
  )
  return (
    <Card title="Runs">
      <Loaded live={page}>
        {({ items, cursor }) => (
          <>
            <Table columns={RUN_COLUMNS} rows={items} keyOf={({ job_id, scheduled_time }) => job_id + scheduled_time} />
            <Pager cursor={cursor} isShort={items.length === 0} />
          </>
        )}
      </Loaded>
    </Card>
  )
}
