import { Signal } from './signal'

// All that a page shows is in its address, after the `#`, so a link can be shared and a proxy can add a prefix.

export type Query = Partial<Record<string, string>>

export interface Place {
  page: string
  query: Query
}

function readPlace(): Place {
  const [, page = '', search] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? []
  return { page, query: Object.fromEntries(new URLSearchParams(search)) }
}

export const place = new Signal(readPlace())
addEventListener('hashchange', () => place.set(readPlace()))

/** Leaves out what is empty. */
export function withQuery(path: string, query: Query = {}): string {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value) as string[][]))
  return search ? `${path}?${search}` : path
}

export function linkTo(page: string, query?: Query): string {
  return withQuery(`#/${page}`, query)
}

export function go(page: string, query?: Query): void {
  location.hash = linkTo(page, query)
}
