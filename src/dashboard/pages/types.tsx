import type { JSX } from 'preact'
import type { StatusView, TypeView, WorkersView } from '../../model/overview'
import { Badge, Count, duration, NOTHING } from '../parts/format'
import { type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { LimitType, PauseType, settingsText } from '../parts/type-controls'
import { type Live, useLive } from '../state/live'
import { linkTo } from '../state/location'
import { type TypeSettingsView, useTypeSettings } from '../state/type-settings'

/** It has no counts while a shard has no owner. */
type Row = TypeSettingsView & Partial<Pick<TypeView, 'counts'> & WorkersView> & { isBlocked: boolean }

const unknown = <span class="faint zero">{NOTHING}</span>

const COLUMNS: Column<Row>[] = [
  {
    name: 'Type',
    cell: ({ type }) => (
      <a class="id" href={linkTo('type', { id: type })}>
        {type}
      </a>
    ),
  },
  {
    name: 'State',
    cell: ({ paused, isBlocked, workers }) =>
      paused ? (
        <Badge text="paused" />
      ) : isBlocked ? (
        <Badge text="blocked" tone="bad" />
      ) : (
        <Badge text="not paused" tone={workers?.length ? 'good' : 'plain'} />
      ),
  },
  {
    name: 'Settings',
    cell: (row) => settingsText(row) || <span class="faint">none</span>,
  },
  { name: 'Workers', cell: Workers },
  { name: 'Consumer lag', isNumber: true, cell: ({ lag }) => (lag === undefined ? unknown : <Count value={lag} />) },
  {
    name: 'Queued',
    isNumber: true,
    cell: ({ counts }) => (counts ? <Count value={counts.queued} tone="warn" /> : unknown),
  },
  {
    name: 'Oldest',
    isNumber: true,
    cell: ({ waiting_since: since, counts }) =>
      since && counts?.queued ? duration(Date.now() - Date.parse(since)) : unknown,
  },
  { name: 'Running', isNumber: true, cell: ({ counts }) => (counts ? <Count value={counts.running} /> : unknown) },
  { name: 'Pending', isNumber: true, cell: ({ counts }) => (counts ? <Count value={counts.pending} /> : unknown) },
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

const NAMES_SHOWN = 3

function Workers({ workers, counts }: Row): JSX.Element {
  if (!workers) return unknown
  if (workers.length === 0) return <Badge text="none" tone={counts?.queued ? 'bad' : 'warn'} />
  const hosts = [...new Set(workers.map(({ host }) => host))]
  const names = workers.flatMap(({ via, client_id }) => (via === 'http' ? client_id : []))
  const someNames = names.slice(0, NAMES_SHOWN).join(', ') + (names.length > NAMES_SHOWN ? ', …' : '')
  return (
    <span title={[...hosts, ...names].join('\n')}>
      {workers.length} <span class="faint">on {hosts.length === 1 ? hosts[0] : `${hosts.length} hosts`}</span>
      {names.length > 0 && <div class="faint">over HTTP: {someNames}</div>}
    </span>
  )
}

export function Types({ status }: { status: Live<StatusView> }): JSX.Element {
  const blocked = status.data?.findings.flatMap(({ code, type }) => (code === 'blocked_lane' ? type : [])) ?? []
  const counted = useLive<{ types: TypeView[] }>('types')
  const { live, settingsOf } = useTypeSettings()
  const workers = useLive<{ types: WorkersView[] }>('workers')
  const byType = new Map(workers.failure ? [] : workers.data?.types.map((view) => [view.type, view]))
  const counts = new Map(counted.failure ? [] : counted.data?.types.map((view) => [view.type, view.counts]))
  // Without the shards, the types that have a topic stand in for those that have jobs.
  const withTopics = counted.failure ? (workers.data?.types ?? []) : []
  const names = new Set(
    [...(live.data?.types ?? []), ...(counted.data?.types ?? []), ...withTopics].map(({ type }) => type),
  )
  const rows = [...names].sort().map((type) => ({
    ...byType.get(type),
    ...settingsOf(type),
    counts: counts.get(type),
    isBlocked: blocked.includes(type),
  }))
  const isLoading = !counted.data && !counted.failure && rows.length === 0
  return (
    <>
      <Heading title="Types" />
      <div class="stack">
        {workers.failure && !live.failure && (
          <p class="notice warn">Workers and lag are not known: {workers.failure.message}</p>
        )}
        {counted.failure && !live.failure && (
          <p class="notice warn">Counts are not known, but pauses and limits still work: {counted.failure.message}</p>
        )}
        <section class="card" aria-label="Every type">
          <Loaded live={isLoading ? {} : live}>
            {() =>
              rows.length === 0 ? (
                <Empty>No type has jobs, a pause or a limit.</Empty>
              ) : (
                <Table columns={COLUMNS} rows={rows} keyOf={({ type }) => type} />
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
