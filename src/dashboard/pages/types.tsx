import type { JSX } from 'preact'
import type { Finding, StatusView } from '../../model/overview'
import { duration } from '../parts/format'
import { type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { LimitType, PauseType, settingsText } from '../parts/type-controls'
import { CountIfKnown, TypeState, TypeWorkers } from '../parts/type-state'
import type { Live } from '../state/live'
import { linkTo } from '../state/location'
import { type KnownType, useKnownTypes } from '../state/type-settings'

const columnsWith = (findings?: Finding[]): Column<KnownType>[] => [
  {
    name: 'Type',
    cell: ({ type }) => (
      <a class="id" href={linkTo('type', { id: type })}>
        {type}
      </a>
    ),
  },
  { name: 'State', cell: (view) => <TypeState view={view} findings={findings} /> },
  { name: 'Settings', cell: (view) => settingsText(view) || <span class="faint">none</span> },
  { name: 'Workers', cell: TypeWorkers },
  { name: 'Consumer lag', isNumber: true, cell: ({ lag }) => <CountIfKnown value={lag} /> },
  { name: 'Waiting', isNumber: true, cell: ({ waiting }) => <CountIfKnown value={waiting} tone="warn" /> },
  { name: 'Queued', isNumber: true, cell: ({ counts }) => <CountIfKnown value={counts?.queued} tone="warn" /> },
  {
    name: 'Oldest queued',
    isNumber: true,
    cell: ({ waiting_since: since, counts }) =>
      since && counts?.queued ? duration(Date.now() - Date.parse(since)) : <CountIfKnown />,
  },
  { name: 'Running', isNumber: true, cell: ({ counts }) => <CountIfKnown value={counts?.running} /> },
  { name: 'Pending', isNumber: true, cell: ({ counts }) => <CountIfKnown value={counts?.pending} /> },
  {
    name: 'Actions',
    isNumber: true,
    cell: (view) => (
      <div class="actions">
        <PauseType {...view} />
        <LimitType {...view} />
      </div>
    ),
  },
]

export function Types({ status }: { status: Live<StatusView> }): JSX.Element {
  const { live, countsFailure, workersFailure } = useKnownTypes()
  return (
    <>
      <Heading title="Types" />
      <div class="stack">
        {workersFailure && !live.failure && (
          <p class="notice warn">Workers and lag are not known: {workersFailure.message}</p>
        )}
        {countsFailure && !live.failure && (
          <p class="notice warn">Counts are not known, but pauses and limits still work: {countsFailure.message}</p>
        )}
        <section class="card types" aria-label="Every type">
          <Loaded live={{ ...live, data: live.data?.filter(({ hasOnlyTopic }) => !hasOnlyTopic) }}>
            {(types) =>
              types.length === 0 ? (
                <Empty>No type has jobs, workers, a pause or a limit.</Empty>
              ) : (
                <Table columns={columnsWith(status.data?.findings)} rows={types} keyOf={({ type }) => type} />
              )
            }
          </Loaded>
        </section>
        <p class="faint">
          Waiting runs are the pending ones whose time has come, such as a paced type's backlog. Queued runs have been
          sent to the workers. Consumer lag is in Kafka offsets, which count transactions' markers too.
        </p>
      </div>
    </>
  )
}
