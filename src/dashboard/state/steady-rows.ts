import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { place } from './location'

/** A list whose rows come and go quickly would otherwise grow for as long as the pointer rests on it. */
const GAPS_MAX = 100

export type RowKey = string | number

/** Where a row is drawn. It is a gap, as high as the row was, if the row has left. */
export type Slot<Row> = { key: RowKey; row: Row } | { key: RowKey; gapPx: number }

/**
 * While the pointer or the keyboard's focus is in a list, its rows keep their places and get fresh values. One that has
 * left leaves a gap, and new ones come last. `list` must have one child element for each slot.
 */
export function useSteadyRows<Row>(
  list: { current: HTMLElement | null },
  rows: readonly Row[],
  keyOf: (row: Row) => RowKey,
): { slots: Slot<Row>[]; isInUse: boolean } {
  const drawn = useRef({ keys: [] as RowKey[], place: place.value })
  const [, redraw] = useState({})
  useLayoutEffect(() => {
    const leaving = new AbortController()
    // Where the focus goes next is known only after the event.
    const letGo = (): void => void setTimeout(() => leaving.signal.aborted || redraw({}))
    for (const name of ['pointerleave', 'focusout']) list.current?.addEventListener(name, letGo, leaving)
    return () => leaving.abort()
  })

  const isInUse = drawn.current.place === place.value && list.current?.matches(':hover, :has(:focus-visible)') === true
  const fresh = new Map(rows.map((row) => [keyOf(row), row]))
  let gapCount = 0
  const kept = (isInUse ? drawn.current.keys : []).flatMap((key, index): Slot<Row> | [] => {
    const [row, element] = [fresh.get(key), list.current!.children[index]!]
    if (fresh.delete(key)) return { key, row: row! }
    const isKept = ++gapCount <= GAPS_MAX || element.matches(':hover')
    return isKept ? { key, gapPx: element.getBoundingClientRect().height } : []
  })
  const slots = [...kept, ...Array.from(fresh, ([key, row]) => ({ key, row }))]
  drawn.current = { keys: slots.map(({ key }) => key), place: place.value }
  return { slots, isInUse }
}
