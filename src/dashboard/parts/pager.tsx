import type { JSX } from 'preact'
import { linkTo, place } from '../state/location'
import { PAGE_ITEMS, type Page } from '../state/paging'

/** A cursor only goes forward, so the address also keeps those of the earlier pages. No cursor has a comma. */
export function Pager({ items, cursor }: Page<unknown>): JSX.Element | null {
  const { page, query } = place.value
  if (cursor === null && !query.cursor) return null
  const earlier = query.back?.split(',') ?? []
  const link = (label: string, to: string | undefined, back: string[]): JSX.Element => (
    <a class="button" href={linkTo(page, { ...query, cursor: to, back: back.join() })}>
      {label}
    </a>
  )
  const isCutShort = cursor !== null && items.length < PAGE_ITEMS
  return (
    <nav class="pager" aria-label="Pages">
      {isCutShort && <span class="warn">The search stopped before it had looked at everything. More may match.</span>}
      {earlier.length > 0 && link('First page', undefined, [])}
      {query.cursor && link('Previous', earlier.at(-1), earlier.slice(0, -1))}
      {cursor !== null &&
        link(isCutShort ? 'Keep looking' : 'Next page', cursor, query.cursor ? [...earlier, query.cursor] : [])}
    </nav>
  )
}
