import type { JSX } from 'preact'
import { REFRESH_MS, useLoaded } from '../state/live'
import type { Query } from '../state/location'
import { loadPage } from '../state/paging'
import { type Column, Empty, Loaded, Table } from './layout'
import { Pager } from './pager'

interface LogListProps<Entry> {
  label: string
  path: string
  /** The answer's member that has the entries. */
  member: string
  query: Query
  columns: Column<Entry>[]
  keyOf: (entry: Entry) => string
  /** What to say if the log has no entry at all. */
  empty: string
}

/** A page of a log that the servers keep, newest first. */
export function LogList<Entry>({
  label,
  path,
  member,
  query,
  columns,
  keyOf,
  empty,
}: LogListProps<Entry>): JSX.Element {
  const live = useLoaded(
    JSON.stringify([path, query]),
    (signal) => loadPage<Entry>(path, member, query, signal),
    REFRESH_MS.quick,
  )
  const isWholeLog = !Object.values(query).some(Boolean)
  return (
    <section class="card" aria-label={label}>
      <Loaded live={live}>
        {(page) => (
          <>
            {page.items.length > 0 ? (
              <Table columns={columns} rows={page.items} keyOf={keyOf} />
            ) : (
              <Empty>{page.cursor !== null ? 'None so far.' : isWholeLog ? empty : 'Nothing matches.'}</Empty>
            )}
            <Pager {...page} />
          </>
        )}
      </Loaded>
    </section>
  )
}
