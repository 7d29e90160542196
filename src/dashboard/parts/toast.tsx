import type { JSX } from 'preact'
import type { Failure } from '../state/api'
import { Signal } from '../state/signal'

const GOOD_NEWS_MS = 6000

interface Refusal {
  text: string
  /** Set if the change may have been made. Its own button may be gone by now, or do the opposite. */
  repeat?: () => void
}

const news = new Signal<string | null>(null)
const refusals = new Signal<Refusal[]>([])

export function announce(text: string): void {
  news.set(text)
  setTimeout(() => news.value === text && news.set(null), GOOD_NEWS_MS)
}

/** It stays until it is dismissed, since the user may have looked away. `perform` is what has failed, if it is a change. */
export function announceFailure(label: string, failure: Failure, perform?: () => Promise<string>): void {
  const text = `${label} ${failure.message}`
  const repeat = (): void => {
    dismiss(text)
    perform!().then(announce, (again: Failure) => announceFailure(label, again, perform))
  }
  dismiss(text)
  refusals.set([...refusals.value, { text, repeat: perform && failure.isOutcomeUnknown ? repeat : undefined }])
}

function dismiss(text: string): void {
  refusals.set(refusals.value.filter((refusal) => refusal.text !== text))
}

export function Toast(): JSX.Element {
  const goodNews = news.use()
  return (
    <div class="toast" role="status">
      {refusals.use().map(({ text, repeat }) => (
        <p key={text} class="notice bad">
          {text} {repeat && <button onClick={repeat}>Try again</button>}{' '}
          <button onClick={() => dismiss(text)}>Dismiss</button>
        </p>
      ))}
      {goodNews && <p class="notice good">{goodNews}</p>}
    </div>
  )
}
