import type { ComponentChildren, JSX } from 'preact'
import type { Live } from '../state/live'

interface Framed {
  title: string
  /** Beside the title. */
  aside?: ComponentChildren
  children?: ComponentChildren
}

export function Heading({ title, aside, children }: Framed): JSX.Element {
  document.title = `${title} · duewheel`
  return (
    <div class="heading">
      <h1>{title}</h1>
      {children}
      <div class="actions">{aside}</div>
    </div>
  )
}

export function Card({ title, aside, children }: Framed): JSX.Element {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  )
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>
}

/** Shows data only as what it is: loading, fresh, or the last that could be had. */
export function Loaded<Data>({
  live: { data, failure },
  children,
}: {
  live: Live<Data>
  children: (data: Data) => ComponentChildren
}): JSX.Element {
  if (data === undefined && !failure) {
    return (
      <p class="empty loading" role="status">
        Loading…
      </p>
    )
  }
  // One banner says so for the whole page.
  const isSaid = failure?.code === 'disconnected' && data !== undefined
  return (
    <>
      {failure && !isSaid && (
        <p class="notice bad" role="alert">
          {data === undefined ? 'This cannot be shown' : 'This is out of date'}: {failure.message}
        </p>
      )}
      {data !== undefined && <div class={failure ? 'stale' : undefined}>{children(data)}</div>}
    </>
  )
}

export interface Column<Row> {
  name: string
  cell: (row: Row) => ComponentChildren
  isNumber?: boolean
}

/** On a narrow screen each row becomes a list, whose labels come from `data-name`. */
export function Table<Row>({
  columns,
  rows,
  keyOf,
}: {
  columns: Column<Row>[]
  rows: Row[]
  keyOf: (row: Row) => string | number
}): JSX.Element {
  const classOf = ({ isNumber }: Column<Row>): string | undefined => (isNumber ? 'number' : undefined)
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th class={classOf(column)} scope="col">
              {column.name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map((column) => (
              <td class={classOf(column)} data-name={column.name}>
                <div>{column.cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  )
}

/** Leaves out what has no value. */
export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }): JSX.Element {
  return (
    <dl class="facts">
      {facts.map(
        ([name, value]) =>
          value != null &&
          value !== false && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  )
}
