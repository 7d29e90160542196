import { useEffect, useRef, useState } from 'preact/hooks'
import { Failure, get, revision } from './api'
import { Signal } from './signal'

export const REFRESH_MS = { quick: 2000, slow: 10_000 }
const RETRY_MS = 2000

/** When the server last answered, if it has since stopped doing so. */
export const disconnectedSince = new Signal<number | null>(null)
/** The loaders whose last request got no answer. One that does get an answer must not clear the banner for the others. */
const unanswered = new Set<object>()

function noteAnswer(loader: object, unansweredSince: number | null): void {
  if (unansweredSince === null) unanswered.delete(loader)
  else unanswered.add(loader)
  disconnectedSince.set(unanswered.size === 0 ? null : (disconnectedSince.value ?? unansweredSince))
}

export interface Live<Data> {
  /** The last that came, which is stale if there is a failure too. */
  data?: Data
  failure?: Failure
}

/** Loads whenever `key` changes or something is changed here, and again and again while the tab is shown. */
export function useLoaded<Data>(
  key: string,
  load: (signal: AbortSignal) => Promise<Data>,
  refreshMs: number,
): Live<Data> {
  const [state, setState] = useState<Live<Data> & { key?: string }>({})
  const current = revision.use()
  const loader = useRef({}).current
  useEffect(() => () => noteAnswer(loader, null), [])
  useEffect(() => {
    const leaving = new AbortController()
    let timer: number
    const refresh = async (): Promise<void> => {
      if (document.hidden) {
        return document.addEventListener('visibilitychange', () => void refresh(), {
          once: true,
          signal: leaving.signal,
        })
      }
      const startedAt = Date.now()
      const { data, failure } = await load(leaving.signal).then(
        (data): Live<Data> => ({ data }),
        (error: unknown): Live<Data> => ({
          failure: error instanceof Failure ? error : new Failure('unexpected', String(error)),
        }),
      )
      if (leaving.signal.aborted) return
      noteAnswer(loader, failure?.code === 'disconnected' ? startedAt : null)
      setState((last) => ({ key, failure, data: data ?? (last.key === key ? last.data : undefined) }))
      // What takes the servers long to answer is asked for less often.
      const usualMs = Math.min(Math.max(refreshMs, 3 * (Date.now() - startedAt)), 5 * refreshMs)
      const waitMs = failure ? (failure.isForbidden ? REFRESH_MS.slow : RETRY_MS) : usualMs
      if (waitMs < Infinity) timer = window.setTimeout(() => void refresh(), waitMs)
    }
    void refresh()
    return () => {
      leaving.abort()
      clearTimeout(timer)
    }
  }, [key, current])
  return state.key === key ? state : {}
}

export function useLive<Data>(path: string, refreshMs = REFRESH_MS.quick): Live<Data> {
  return useLoaded(path, (signal) => get<Data>(path, signal), refreshMs)
}
