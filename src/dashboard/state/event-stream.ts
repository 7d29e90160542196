import { useEffect, useState } from 'preact/hooks'
import type { StatusEvent } from '../../model/events'
import { authHeaders } from './api'

export const EVENTS_KEPT = 100

/** HTTP has its times in ISO 8601. */
export type StreamedEvent = Omit<StatusEvent, 'at' | 'scheduled_time'> & { at: string; scheduled_time?: string }

export interface EventStream {
  /** The latest that servers have published, newest first. */
  events: StreamedEvent[]
  /** Why no more will come. */
  error: string | null
}

/** Follows `GET /events` for as long as the component is shown. */
export function useEventStream(path: string): EventStream {
  const [events, setEvents] = useState<StreamedEvent[]>([])
  const [error, setError] = useState<string | null>(null)
  useEffect(() => {
    const leaving = new AbortController()
    const add = (batch: StreamedEvent[]): void =>
      setEvents((earlier) => [...batch.toReversed(), ...earlier].slice(0, EVENTS_KEPT))
    void follow(path, add, leaving.signal)
      .catch(() => 'The connection to the server was lost.')
      .then(setError)
    return () => leaving.abort()
  }, [path])
  return { events, error }
}

/** `EventSource` cannot send a token. Resolves to why the stream has ended. */
async function follow(path: string, onEvents: (events: StreamedEvent[]) => void, signal: AbortSignal): Promise<string> {
  const response = await fetch(path, { headers: authHeaders(), signal, cache: 'no-store' })
  if (!response.ok) return ((await response.json()) as { detail: string }).detail
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader()
  for (let unfinishedLine = ''; ;) {
    const { done, value } = await reader.read()
    if (done) return 'The server has ended the stream.'
    const lines = (unfinishedLine + value).split('\n')
    unfinishedLine = lines.pop()!
    const events = lines.flatMap((line) =>
      line.startsWith('data: ') ? (JSON.parse(line.slice(6)) as StreamedEvent) : [],
    )
    // Workers' reports have no id, and their heartbeats would crowd out the rest.
    onEvents(events.filter(({ event_id }) => event_id))
  }
}
