import type { JSX } from 'preact'
import { recurs } from '../../model/definition'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import { Time } from './format'
import { Facts } from './layout'
import { ComingTimes } from './schedule'
import { linkTo } from '../state/location'

const TIMES_SHOWN = 5

export function Schedule({ job }: { job: JobView }): JSX.Element {
  const { cron, rrule, start_at, end_at, max_runs, runs, status, calendar } = job
  const goesOn = job.next_run_at !== null && !job.schedule_cancelled
  return (
    <div class="stack">
      {recurs(job) ? (
        <ComingTimes timing={job} countMax={goesOn ? Math.min((max_runs ?? Infinity) - runs, TIMES_SHOWN) : 0} />
      ) : (
        <p class="words">
          Once, {status === 'CANCELLED' ? 'was to run at' : 'at'}{' '}
          <Time at={job.next_scheduled_time ?? job.scheduled_time} bare={isFinished(status) || status === 'PAUSED'} />
        </p>
      )}
      {job.schedule_cancelled && <p class="notice warn">The schedule is cancelled, so no more runs will come due.</p>}
      <Facts
        facts={[
          ['Next attempt', <NextAttempt job={job} />],
          ['Cron', cron && <code>{cron}</code>],
          ['Repeat rule', rrule && <code>{rrule}</code>],
          ['Starts', start_at && <Time at={start_at} bare={!goesOn} />],
          ['Ends', end_at && <Time at={end_at} bare={!goesOn} />],
          ['Runs', recurs(job) && (max_runs ? `${runs} of ${max_runs}` : runs)],
          ['Policies', job.overlap && `overlap ${job.overlap}, misfire ${job.misfire}`],
          ['Spread', job.spread],
          [
            'Calendar',
            typeof calendar === 'string' ? (
              <a href={linkTo('calendars')}>{calendar}</a>
            ) : (
              calendar && <code>{JSON.stringify(calendar)}</code>
            ),
          ],
          ['Expires', job.expire_after && `${job.expire_after} after a run's time`],
          ['Overdue', job.alert_after && `${job.alert_after} after a run's time`],
        ]}
      />
    </div>
  )
}

/** A job that waits for others has a time, but that is only the earliest. */
export function NextAttempt({ job }: { job: JobView }): JSX.Element {
  const { next_run_at, status, waiting_for: wait } = job
  if (wait?.reason === 'jobs' || wait?.reason === 'children') {
    return <>after {wait.reason === 'jobs' ? 'other jobs' : 'its children'}</>
  }
  if (wait?.reason === 'callback') return <>after a callback</>
  if (wait?.reason === 'key' || wait?.reason === 'turn') return <>due, and waiting for its {wait.reason}</>
  return next_run_at ? (
    <Time at={next_run_at} />
  ) : (
    <span class="faint">{status === 'PAUSED' ? 'none while it is paused' : 'none'}</span>
  )
}

export function Details({ job }: { job: JobView }): JSX.Element {
  const { type, key, priority, target, max_attempts, timeout, backoff, headers, created_at, version } = job
  return (
    <Facts
      facts={[
        ['Type', <a href={linkTo('type', { id: type })}>{type}</a>],
        ['Key', key && <a href={linkTo('jobs', { prefix: `{${key}}` })}>{key}</a>],
        ['Priority', priority !== 'normal' && priority],
        [
          'If one fails',
          (job.dependencies ?? job.child_counts) && (job.if_failed === 'run' ? 'it runs anyway' : 'it is cancelled'),
        ],
        ['Target', target && `${target.topic}${target.key === null ? '' : `, with the key ${target.key}`}`],
        ['Attempts', `up to ${max_attempts}, each of up to ${timeout}`],
        [
          'Backoff',
          backoff.delays?.join(', then ') ?? `${backoff.initial}, times ${backoff.factor}, up to ${backoff.max}`,
        ],
        [
          'Headers',
          Object.keys(headers).length > 0 &&
            Object.entries(headers).map((header) => (
              <div>
                <code>{header.join(': ')}</code>
              </div>
            )),
        ],
        ['Created', <Time at={created_at} />],
        ['Version', version],
      ]}
    />
  )
}
