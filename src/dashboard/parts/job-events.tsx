import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import type { JobView } from '../../model/job-view'
import { HOUR_MS, MINUTE_MS } from '../../model/time/duration'
import { EVENTS_KEPT, type StreamedEvent, useEventStream } from '../state/event-stream'
import { withQuery } from '../state/location'
import { Time, type Tone } from './format'

const TONES: Partial<Record<StreamedEvent['event'], Tone>> = {
  'run.succeeded': 'good',
  'run.retrying': 'warn',
  'run.skipped': 'warn',
  'job.paused': 'warn',
  'run.failed': 'bad',
  'run.overdue': 'bad',
  'command.rejected': 'bad',
}

/** They are read only on request, since the server has to go through those of all the shard's jobs to find them. */
export function JobEvents({ job: { job_id, created_at } }: { job: JobView }): JSX.Element {
  const [reading, setReading] = useState<{ from: number; askedAt: number } | null>(null)
  // A job's creation time is from its sender's clock, which may be ahead.
  const earliest = Date.parse(created_at) - MINUTE_MS
  const read = (from: number): void => setReading({ from: Math.max(from, earliest), askedAt: Date.now() })
  return (
    <div class="stack">
      <div class="event-ranges">
        <span class="faint">What has happened to it, and who did it.</span>
        <button type="button" onClick={() => read(Date.now() - HOUR_MS)}>
          Show the last hour
        </button>
        <button type="button" onClick={() => read(earliest)}>
          Show all
        </button>
      </div>
      {reading && (
        <EventList
          key={reading.askedAt}
          path={withQuery('events', { job_id, from: new Date(reading.from).toISOString() })}
        />
      )}
    </div>
  )
}

function EventList({ path }: { path: string }): JSX.Element {
  const { events, error } = useEventStream(path)
  return (
    <>
      {error === null ? (
        <p class="faint">
          {events.length < EVENTS_KEPT ? 'Newest first' : `The latest ${EVENTS_KEPT}`}. They appear as they are read
          from Kafka.
        </p>
      ) : (
        <p class="notice bad" role="alert">
          No more events can be shown: {error}
        </p>
      )}
      <ol class="timeline events">
        {events.map((event) => (
          <Event key={event.event_id} {...event} />
        ))}
      </ol>
    </>
  )
}

function Event({ event, at, actor, sent_by, scheduled_time, attempt, code, error }: StreamedEvent): JSX.Element {
  const sender = actor ?? (sent_by && `the job ${sent_by}`)
  return (
    <li class={TONES[event] ?? 'plain'}>
      <p>
        <strong>{event}</strong> {sender && <span class="text">by {sender}</span>} <Time at={at} />
      </p>
      {event.startsWith('run.') && scheduled_time && (
        <p class="faint">
          The run of <Time at={scheduled_time} bare />
          {attempt ? `(attempt ${attempt})` : ''}
        </p>
      )}
      {(error ?? code) && <p class="text clipped">{error ?? code}</p>}
    </li>
  )
}
