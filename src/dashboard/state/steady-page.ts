// Keeps the row under the pointer, or the one with the keyboard's focus, at its place on the screen when a refresh changes
// the height of what is above it. A browser's own scroll anchoring does nothing at the top of a page, and knows no pointer.

const ROWS = 'tbody tr, .finding'

let anchor: { row: Element; pageTop: number } | null = null
/** Room above the page, for content that has shrunk by more than the page could scroll back. */
let slackPx = 0

const pageTopOf = (row: Element): number => row.getBoundingClientRect().top + scrollY

function anchorTo(target: EventTarget | null): void {
  const row = target instanceof Element && !target.closest('dialog') ? target.closest(ROWS) : null
  anchor = row && { row, pageTop: pageTopOf(row) }
  if (anchor) reserve(scrollY)
}

/** A page that gets shorter would otherwise scroll by itself. */
function reserve(scrollPx: number): void {
  document.body.style.minHeight = scrollPx > 0 ? `${Math.ceil(scrollPx) + innerHeight}px` : ''
  document.body.style.overflowAnchor = 'none'
}

function setSlack(px: number): void {
  slackPx = px
  document.documentElement.style.setProperty('--slack', `${px}px`)
}

function release(): void {
  anchor = null
  setSlack(0)
  document.body.style.minHeight = document.body.style.overflowAnchor = ''
}

function restore(): void {
  if (!anchor?.row.isConnected) return release()
  const shiftPx = pageTopOf(anchor.row) - anchor.pageTop
  if (Math.abs(shiftPx) < 1) return
  const wantedPx = scrollY + shiftPx - slackPx
  setSlack(Math.max(-wantedPx, 0))
  reserve(wantedPx)
  scrollTo(scrollX, Math.max(wantedPx, 0))
  anchor.pageTop = pageTopOf(anchor.row)
}

export function keepRowsInPlace(app: Element): void {
  addEventListener('pointerover', ({ target }) => anchorTo(target))
  addEventListener('focusin', ({ target }) => (target as Element).matches(':focus-visible') && anchorTo(target))
  addEventListener('scroll', () => anchor && reserve(scrollY))
  addEventListener('hashchange', release)
  addEventListener('resize', release)
  // It is told before the browser paints, so the row is never seen to move.
  new MutationObserver(restore).observe(app, { subtree: true, childList: true, characterData: true })
}
