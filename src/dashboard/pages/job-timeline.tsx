import type { JSX } from 'preact'
import type { AttemptView, JobView } from '../../model/job-view'
import { indented } from '../../support/raw-json'
import { Badge, duration, Time, toneOf } from '../parts/format'
import { Empty } from '../parts/layout'

export function Timeline({ job }: { job: JobView }): JSX.Element {
  const { history, status, progress } = job
  const waiting = status === 'QUEUED' && (
    <p class="notice warn">It has been dispatched, and waits for a worker of the type {job.type}.</p>
  )
  if (history.length === 0) return waiting || <Empty>No attempt has been made.</Empty>
  return (
    <div class="stack">
      {waiting}
      <ol class="timeline">
        {history.toReversed().map((attempt, index) => (
          <Attempt {...attempt} progress={index === 0 && attempt.outcome === null ? progress : null} />
        ))}
      </ol>
    </div>
  )
}

function Attempt({
  attempt,
  outcome,
  scheduled_time,
  started_at,
  finished_at,
  owner,
  error,
  result,
  progress,
}: AttemptView & { progress: number | null }): JSX.Element {
  const tookMs = started_at && (finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at)
  return (
    <li class={toneOf(outcome ?? 'running')}>
      <p>
        <strong>Attempt {attempt}</strong> <Badge text={outcome ?? 'running'} /> <Time at={started_at ?? finished_at} />
      </p>
      <p class="faint">
        Run of <Time at={scheduled_time} bare />
        {typeof tookMs === 'number' && ` · ${duration(tookMs)}`}
        {owner && ` · ${owner}`}
      </p>
      {progress !== null && (
        // A handler picks its own scale, so the bar is a guess and the number is the fact.
        <p>
          {progress >= 0 && progress <= 100 && (
            <progress aria-label="Progress" max={progress < 1 ? 1 : 100} value={progress} />
          )}{' '}
          Progress: {progress}
        </p>
      )}
      {error !== null && (
        <pre class="bad" tabIndex={0}>
          {error}
        </pre>
      )}
      {result !== null && <pre tabIndex={0}>{indented(result)}</pre>}
    </li>
  )
}
