import type { ComponentChildren, JSX } from 'preact'
import type { Live } from '../state/live'

export { type Column, Table } from './table'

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
  if (failure?.isForbidden) return <Empty>Your role does not show this: {failure.message}.</Empty>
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
