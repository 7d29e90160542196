import type { JSX } from 'preact'
import { Signal } from '../state/signal'

const GOOD_NEWS_MS = 6000
const news = new Signal<string | null>(null)
const refusals = new Signal<string[]>([])

export function announce(text: string): void {
  news.set(text)
  setTimeout(() => news.value === text && news.set(null), GOOD_NEWS_MS)
}

/** It stays until it is dismissed, since the user may have looked away. */
export function announceRefusal(text: string): void {
  refusals.set([...new Set([...refusals.value, text])])
}

export function Toast(): JSX.Element {
  const text = news.use()
  return (
    <div class="toast" role="status">
      {refusals.use().map((refusal) => (
        <p key={refusal} class="notice bad">
          {refusal}{' '}
          <button onClick={() => refusals.set(refusals.value.filter((other) => other !== refusal))}>Dismiss</button>
        </p>
      ))}
      {text && <p class="notice good">{text}</p>}
    </div>
  )
}
