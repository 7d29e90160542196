import type { JSX } from 'preact'
import { KEY_STATES } from '../../model/key-filter'
import type { KeysView, KeyView } from '../../model/overview'
import { useLive } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'
import { PAGE_ITEMS } from '../state/paging'
import { Count } from './format'
import { type Column, Empty, Loaded, Table } from './layout'
import { Pager } from './pager'
import { SearchChoice, SearchForm, SearchText } from './search'
import { LimitKey, PauseKey } from './type-controls'
import { KeyHold } from './waiting'

/** A paced type's keys, those with the most waiting first. */
export function Keys({ type, query: { prefix, state, cursor } }: { type: string; query: Query }): JSX.Element {
  const path = withQuery('keys', { type, prefix, state, cursor, limit: String(PAGE_ITEMS) })
  const live = useLive<KeysView>(path)
  return (
    <div class="keys">
      <SearchForm kept={{ id: type }}>
        <SearchText name="prefix" label="Key or prefix" value={prefix} isWide />
        <SearchChoice name="state" value={state} any="Any state" choices={[...KEY_STATES]} />
        <button>Search</button>
      </SearchForm>
      <Loaded live={live}>
        {({ keys, cursor: next, exact }) => (
          <>
            {keys.length > 0 ? (
              <Table key={path} columns={columnsOf(type)} rows={keys} keyOf={({ key }) => key} />
            ) : (
              <Empty>{emptiness({ prefix, state, cursor })}</Empty>
            )}
            {!exact && <p class="faint">There are too many keys to list them all. A prefix finds any of the others.</p>}
            <Pager items={keys} cursor={next} />
          </>
        )}
      </Loaded>
    </div>
  )
}

function emptiness({ prefix, state, cursor }: Query): string {
  if (cursor) return 'There are no more.'
  if (prefix) return 'No key matches. A key must begin with what you typed.'
  return state ? `No key is ${state}.` : 'No key has runs waiting, or settings of its own.'
}

function columnsOf(type: string): Column<KeyView>[] {
  return [
    {
      name: 'Key',
      cell: ({ key }) => (
        <a class="id" href={linkTo('jobs', { type, prefix: `{${key}}` })}>
          {key}
        </a>
      ),
    },
    {
      name: 'State',
      cell: (view) => (view.held ? <KeyHold {...view} held={view.held} /> : <span class="faint">not held</span>),
    },
    { name: 'Waiting', isNumber: true, cell: ({ waiting }) => <Count value={waiting} /> },
    { name: 'Dispatched', isNumber: true, cell: ({ running }) => <Count value={running} /> },
    {
      name: 'Own limits',
      cell: ({ rate, concurrency, weight }) =>
        [rate, concurrency && `${concurrency} at once`, weight !== 1 && `weight ${weight}`]
          .filter(Boolean)
          .join(', ') || <span class="faint">none</span>,
    },
    {
      name: 'Actions',
      isNumber: true,
      cell: (view) => (
        <div class="actions">
          <PauseKey type={type} view={view} />
          <LimitKey type={type} view={view} />
        </div>
      ),
    },
  ]
}
