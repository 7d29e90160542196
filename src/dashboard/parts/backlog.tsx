import type { JSX } from 'preact'
import type { FailureGroupsView, Finding, ListedTypeView, StatsView, TypesView } from '../../model/overview'
import { type Flow, noFlow } from '../../model/stats'
import { counted } from '../../support/plural'
import { REFRESH_MS, useLive } from '../state/live'
import { linkTo } from '../state/location'
import { Count, NOTHING } from './format'
import { type Column, Empty, Table } from './layout'
import { TypeState } from './type-state'

const TYPES_LISTED_MAX = 15

interface Row extends ListedTypeView {
  recent: Flow
  isOverdueExact: boolean
  /** Undefined until the dead letters have been counted. */
  deadCount?: number
  isDeadCountExact?: boolean
}

const columnsWith = (findings?: Finding[]): Column<Row>[] => [
  {
    name: 'Type',
    cell: ({ type }) => (
      <a class="id" href={linkTo('type', { id: type })}>
        {type}
      </a>
    ),
  },
  { name: 'State', cell: (row) => <TypeState view={row} findings={findings} /> },
  { name: 'Waiting', isNumber: true, cell: ({ waiting }) => <Count value={waiting} tone="warn" /> },
  {
    name: 'Queued',
    isNumber: true,
    cell: ({ type, counts }) => (
      <Count value={counts.queued} tone="warn" href={linkTo('jobs', { type, status: 'queued' })} />
    ),
  },
  {
    name: 'Running',
    isNumber: true,
    cell: ({ type, counts }) => <Count value={counts.running} href={linkTo('jobs', { type, status: 'running' })} />,
  },
  {
    name: 'Pending',
    isNumber: true,
    cell: ({ type, counts }) => <Count value={counts.pending} href={linkTo('jobs', { type, status: 'pending' })} />,
  },
  { name: 'Succeeded/min', isNumber: true, cell: ({ recent }) => <Count value={recent.succeeded} /> },
  { name: 'Retried/min', isNumber: true, cell: ({ recent }) => <Count value={recent.retrying} tone="warn" /> },
  {
    name: 'Failed/min',
    isNumber: true,
    cell: ({ type, recent }) => <Count value={recent.failed} tone="bad" href={linkTo('dead', { type })} />,
  },
  {
    name: 'Dead letters',
    isNumber: true,
    cell: ({ type, deadCount, isDeadCountExact }) =>
      deadCount === undefined ? (
        NOTHING
      ) : (
        <>
          {!isDeadCountExact && 'at least '}
          <Count value={deadCount} tone="bad" href={linkTo('dead', { type })} />
        </>
      ),
  },
]

/** The types that are in trouble, and those with the longest backlogs. */
export function Backlog({
  listed,
  stats,
  findings,
}: {
  listed: TypesView
  stats: StatsView
  findings?: Finding[]
}): JSX.Element {
  const dead = useLive<FailureGroupsView>('dead/groups', 3 * REFRESH_MS.slow).data
  if (listed.types.length === 0) {
    return (
      <Empty>
        There are no jobs yet. <a href={linkTo('new')}>Schedule the first.</a>
      </Empty>
    )
  }
  const deadCounts = new Map(dead?.types.map(({ type, count }) => [type, count]))
  const flows = new Map(stats.types.map(({ type, recent }) => [type, recent]))
  const rows = listed.types.map((view) => ({
    ...view,
    recent: flows.get(view.type) ?? noFlow(),
    isOverdueExact: listed.overdue_exact,
    deadCount: dead && (deadCounts.get(view.type) ?? 0),
    isDeadCountExact: dead?.exact,
  }))
  const busiest = rows.toSorted((left, right) => backlogOf(right) - backlogOf(left)).slice(0, TYPES_LISTED_MAX)
  const shown = rows.filter((row) => isInTrouble(row) || busiest.includes(row))
  return (
    <>
      <Table columns={columnsWith(findings)} rows={shown} keyOf={({ type }) => type} />
      {shown.length < rows.length && (
        <p class="faint">
          Not shown: <a href={linkTo('types')}>{counted(rows.length - shown.length, 'more type')}</a> with no failures,
          and no longer queues than these.
        </p>
      )}
    </>
  )
}

function backlogOf({ waiting, counts }: Row): number {
  return waiting + counts.queued
}

function isInTrouble({ deadCount, counts, recent, overdue, blocked_keys }: Row): boolean {
  return (deadCount ?? counts.failed) + recent.failed + recent.retrying + overdue + blocked_keys > 0
}
