import type { JSX } from 'preact'
import type { StatusView, TypeView, WorkersView } from '../../model/overview'
import { Badge, Count, duration, NOTHING } from '../parts/format'
import { type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { LimitType, PauseType } from '../parts/type-controls'
import { type Live, useLive } from '../state/live'
import { linkTo } from '../state/location'

type Row = TypeView & Partial<WorkersView> & { isBlocked: boolean }

const unknown = <span class="faint zero">{NOTHING}</span>

const COLUMNS: Column<Row>[] = [
  {
    name: 'Type',
    cell: ({ type }) => (
      <a class="id" href={linkTo('jobs', { type })}>
        {type}
      </a>
    ),
  },
  {
    name: 'State',
    cell: ({ paused, isBlocked }) =>
      paused ? (
        <Badge text="paused" />
      ) : isBlocked ? (
        <Badge text="blocked" tone="bad" />
      ) : (
        <Badge text="active" tone="good" />
      ),
  },
  {
    name: 'Settings',
    cell: ({ rate, concurrency, lead, events, paced }) =>
      [
        rate,
        concurrency && `${concurrency} at once`,
        lead && `lead ${lead}`,
        events === 'outcomes' && 'outcomes only',
        paced && 'paced',
      ]
        .filter(Boolean)
        .join(', ') || <span class="faint">none</span>,
  },
  { name: 'Workers', cell: Workers },
  { name: 'Consumer lag', isNumber: true, cell: ({ lag }) => (lag === undefined ? unknown : <Count value={lag} />) },
  { name: 'Queued', isNumber: true, cell: ({ counts }) => <Count value={counts.queued} tone="warn" /> },
  {
    name: 'Oldest',
    isNumber: true,
    cell: ({ waiting_since: since, counts }) =>
      since && counts.queued > 0 ? duration(Date.now() - Date.parse(since)) : unknown,
  },
  { name: 'Running', isNumber: true, cell: ({ counts }) => <Count value={counts.running} /> },
  { name: 'Pending', isNumber: true, cell: ({ counts }) => <Count value={counts.pending} /> },
  {
    name: 'Actions',
    isNumber: true,
    cell: (row) => (
      <div class="actions">
        <PauseType {...row} />
        <LimitType {...row} />
      </div>
    ),
  },
]

function Workers({ workers, counts }: Row): JSX.Element {
  if (!workers) return unknown
  if (workers.length === 0) return <Badge text="none" tone={counts.queued > 0 ? 'bad' : 'warn'} />
  const hosts = [...new Set(workers.map(({ host }) => host))]
  return (
    <span title={hosts.join('\n')}>
      {workers.length} <span class="faint">on {hosts.length === 1 ? hosts[0] : `${hosts.length} hosts`}</span>
    </span>
  )
}

export function Types({ status }: { status: Live<StatusView> }): JSX.Element {
  const blocked = status.data?.findings.flatMap(({ code, type }) => (code === 'blocked_lane' ? type : [])) ?? []
  const types = useLive<{ types: TypeView[] }>('types')
  const workers = useLive<{ types: WorkersView[] }>('workers')
  const byType = new Map(workers.failure ? [] : workers.data?.types.map((view) => [view.type, view]))
  return (
    <>
      <Heading title="Types" />
      <div class="stack">
        {workers.failure && !types.failure && (
          <p class="notice warn">Workers and lag are not known: {workers.failure.message}</p>
        )}
        <section class="card" aria-label="Every type">
          <Loaded live={types}>
            {({ types }) =>
              types.length === 0 ? (
                <Empty>No type has jobs, a pause or a limit.</Empty>
              ) : (
                <Table
                  columns={COLUMNS}
                  rows={types.map((row) => ({
                    ...byType.get(row.type),
                    ...row,
                    isBlocked: blocked.includes(row.type),
                  }))}
                  keyOf={({ type }) => type}
                />
              )
            }
          </Loaded>
        </section>
        <p class="faint">
          Consumer lag is in Kafka offsets, which count transactions' markers too. Queued is the exact number of runs.
        </p>
      </div>
    </>
  )
}
