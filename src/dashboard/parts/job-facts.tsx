import type { JSX } from 'preact'
import { recurs } from '../../model/definition'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import { Time } from './format'
import { LastOutcome, NextAttempt } from './job-cells'
import { Facts } from './layout'
import { ComingTimes } from './schedule'
import { linkTo } from '../state/location'
import { usePauseOver } from '../state/pauses'

const TIMES_SHOWN = 5

export function Schedule({ job }: { job: JobView }): JSX.Element {
  const { job_id, cron, rrule, start_at, end_at, max_runs, runs, status, calendar } = job
  const isPaused = usePauseOver(job) !== null || status === 'PAUSED'
  const goesOn = job.next_scheduled_time !== null && !isPaused
  return (
    <div class="stack">
      {recurs(job) ? (
        <ComingTimes query={{ job_id, changes: '{}' }} countMax={goesOn ? TIMES_SHOWN : 0} />
      ) : (
        <p class="words">
          Once, {status === 'CANCELLED' ? 'was to run at' : 'scheduled for'}{' '}
          <Time
            at={job.next_scheduled_time ?? job.scheduled_time}
            bare={job.will_not_start !== null || isFinished(status) || isPaused}
          />
        </p>
      )}
      {job.schedule_cancelled && <p class="notice warn">The schedule is cancelled, so no more runs will come due.</p>}
      <Facts
        facts={[
          ['Next attempt', <NextAttempt job={job} />],
          ['Last outcome', recurs(job) && <LastOutcome job={job} />],
          ['Cron', cron && <code>{cron}</code>],
          ['Repeat rule', rrule && <code class="rule">{rrule}</code>],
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
          ['Alert', job.alert_after && `if a run has not succeeded ${job.alert_after} after its time`],
        ]}
      />
    </div>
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
