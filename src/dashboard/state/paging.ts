import { get } from './api'
import { type Query, withQuery } from './location'

export const PAGE_ITEMS = 50
/** A filter can have millions of jobs to look through, so a search comes back after this long and can be continued. */
const SEARCH_MS = 3000

export interface Page<Item> {
  items: Item[]
  cursor: string | null
}

/** Joins a server's pages, which may be short or empty, into a full one. `name` is the member that has the items. */
export async function loadPage<Item>(
  path: string,
  name: string,
  query: Query,
  signal: AbortSignal,
): Promise<Page<Item>> {
  const items: Item[] = []
  const deadline = Date.now() + SEARCH_MS
  let cursor = query.cursor ?? null
  do {
    const rest = { ...query, cursor: cursor ?? undefined, limit: String(PAGE_ITEMS - items.length) }
    const page = await get<Record<string, unknown>>(withQuery(path, rest), signal)
    items.push(...(page[name] as Item[]))
    cursor = page.cursor as string | null
  } while (cursor !== null && items.length < PAGE_ITEMS && Date.now() < deadline)
  return { items, cursor }
}
