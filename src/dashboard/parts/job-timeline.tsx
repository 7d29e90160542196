import type { JSX } from 'preact'
import type { AttemptView, JobView } from '../../model/job-view'
import { LIMITS } from '../../model/limits'
import { indented } from '../../support/raw-json'
import { Badge, duration, Time, toneOf } from './format'
import { RunOutcomeBadge, toneOfRun } from './job-cells'
import { Empty, Facts } from './layout'

export function Timeline({ job }: { job: JobView }): JSX.Element {
  const { history, status, progress } = job
  const waiting = status === 'QUEUED' && (
    <p class="notice warn">It has been dispatched, and waits for a worker of the type {job.type}.</p>
  )
  const { last_run: last, waiting_for: wait, overdue } = job
  const isLastUntried = last !== null && !history.some(({ scheduled_time }) => scheduled_time === last.scheduled_time)
  const untried = isLastUntried && last.outcome !== 'succeeded' && <UntriedRun {...last} />
  if (history.length === 0 && !untried) return waiting || <Empty>No attempt has been made.</Empty>
  const latestOf = (scheduledTime?: string): AttemptView | undefined =>
    history.findLast(({ scheduled_time }) => scheduled_time === scheduledTime)
  const awaitingCallback = wait?.reason === 'callback' && latestOf(wait.scheduled_time)
  const laterCount = history.filter(({ scheduled_time }) => last && scheduled_time > last.scheduled_time).length
  const attempts = history
    .toReversed()
    .map((attempt, index) => (
      <Attempt
        {...attempt}
        progress={index === 0 && attempt.outcome === null ? progress : null}
        awaitsCallback={attempt === awaitingCallback}
        isOverdue={attempt === latestOf(overdue?.scheduled_time)}
      />
    ))
  const textLength = history.reduce((sum, { error, result }) => sum + (error?.length ?? 0) + (result?.length ?? 0), 0)
  const mayBeCut = history.length >= LIMITS.historyAttempts || textLength > LIMITS.historyLength - LIMITS.resultBytes
  return (
    <div class="stack">
      {waiting}
      <ol class="timeline">
        {attempts.slice(0, laterCount)}
        {untried}
        {attempts.slice(laterCount)}
      </ol>
      {mayBeCut && (
        <p class="faint">These are the latest {history.length} attempts. Any earlier ones are only among its events.</p>
      )}
    </div>
  )
}

function UntriedRun(run: NonNullable<JobView['last_run']>): JSX.Element {
  return (
    <li class={toneOfRun(run)}>
      <p>
        <strong>No attempt</strong> <RunOutcomeBadge {...run} />
      </p>
      <Facts facts={[['Scheduled for', <Time at={run.scheduled_time} bare />]]} />
    </li>
  )
}

interface AttemptProps extends AttemptView {
  progress: number | null
  awaitsCallback: boolean
  isOverdue: boolean
}

function Attempt(view: AttemptProps): JSX.Element {
  const { attempt, outcome, started_at, finished_at, error, stack, logs, result, progress } = view
  const state = view.awaitsCallback ? 'waits for a callback' : view.handed_back ? 'handed back' : (outcome ?? 'running')
  const tookMs =
    started_at === null ? null : (finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at)
  return (
    <li class={toneOf(outcome ?? 'running')}>
      <p>
        <strong>Attempt {attempt}</strong> <Badge text={state} />{' '}
        {view.isOverdue && <Badge text="overdue" tone="bad" />}
      </p>
      <Facts
        facts={[
          ['Scheduled for', <Time at={view.scheduled_time} bare />],
          ['Started', started_at && <Time at={started_at} />],
          ['Ended', finished_at && <Time at={finished_at} />],
          [outcome === null ? 'Running for' : 'Took', tookMs !== null && duration(tookMs)],
          ['Worker', view.owner],
        ]}
      />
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
      {stack && <Folded title="Stack" text={stack} />}
      {logs.length > 0 && <Folded title="Log" text={logs.join('\n')} isOpen />}
      {view.result_dropped && <p class="notice warn">Its result was dropped: it was over 16 KiB, or was not JSON.</p>}
      {result !== null && <pre tabIndex={0}>{indented(result)}</pre>}
    </li>
  )
}

function Folded({ title, text, isOpen }: { title: string; text: string; isOpen?: boolean }): JSX.Element {
  return (
    <details open={isOpen}>
      <summary>{title}</summary>
      <pre tabIndex={0}>{text}</pre>
    </details>
  )
}
