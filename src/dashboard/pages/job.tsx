import type { JSX } from 'preact'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { StatusView } from '../../model/overview'
import { indented, rawMember, rawMembers } from '../../support/raw-json'
import { Findings } from '../parts/findings'
import { Badge, Time } from '../parts/format'
import { Card, Empty, Facts, Heading, Loaded } from '../parts/layout'
import { ComingTimes } from '../parts/schedule'
import { call, Failure } from '../state/api'
import { type Live, REFRESH_MS, useLoaded } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'
import { JobActions } from './job-actions'
import { Timeline } from './job-timeline'

async function loadJob(id: string, signal: AbortSignal): Promise<JobView> {
  const json =
    id === '.' || id === '..'
      ? await findByListing(id, signal)
      : await call('GET', `jobs/${encodeURIComponent(id)}`, undefined, signal)
  const job = JSON.parse(json) as JobView
  const results = rawMembers(rawMember(json, 'history')!).map(({ text }) => rawMember(text, 'result')!)
  const history = job.history.map((attempt, index) => ({
    ...attempt,
    result: results[index] === 'null' ? null : results[index]!,
  }))
  return { ...job, payload: rawMember(json, 'payload')!, history }
}

/** For the two ids that a browser will not put in a path. */
async function findByListing(id: string, signal: AbortSignal): Promise<string> {
  const page = await call('GET', withQuery('jobs', { prefix: id, limit: '1' }), undefined, signal)
  const [first] = rawMembers(rawMember(page, 'jobs')!)
  if (first && (JSON.parse(first.text) as JobView).job_id === id) return first.text
  throw new Failure('not_found', 'there is no such job')
}

export function Job({ query: { id = '' }, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const live = useLoaded(id, (signal) => loadJob(id, signal), REFRESH_MS.quick / 2)
  const job = live.failure?.code === 'not_found' ? null : live.data
  return (
    <>
      <Heading title={id} aside={job && <JobActions job={job} />}>
        {job && <Badge text={job.status} />}
      </Heading>
      {job && !isFinished(job.status) && (
        <Findings findings={status.data?.findings.filter(({ type }) => type === job.type) ?? []} />
      )}
      {job === null ? (
        <Empty>
          There is no job with this id. A finished job is forgotten when its retention ends.{' '}
          <a href={linkTo('jobs', { prefix: id })}>Search by it.</a>
        </Empty>
      ) : (
        <Loaded live={live}>
          {(job) => (
            <div class="columns">
              <div class="stack">
                <Card title="Schedule">
                  <Schedule {...job} />
                </Card>
                <Card title="Payload">
                  <pre tabIndex={0}>{indented(job.payload)}</pre>
                </Card>
                <Card title="Details">
                  <Details {...job} />
                </Card>
              </div>
              <Card title="Attempts" aside={<span class="faint">newest first</span>}>
                <Timeline job={job} />
              </Card>
            </div>
          )}
        </Loaded>
      )}
    </>
  )
}

function Schedule(job: JobView): JSX.Element {
  const { job_id, cron, every, timezone, start_at, end_at, dst, created_at, max_runs, runs } = job
  const schedule = {
    job_id,
    cron,
    every,
    timezone,
    start_at,
    end_at,
    created_at,
    dst_gap: dst?.gap,
    dst_repeat: dst?.repeat,
  }
  const timesLeft = job.next_run_at === null ? 0 : Math.min((max_runs ?? Infinity) - runs, 5)
  return (
    <div class="stack">
      {(cron ?? every) ? (
        <ComingTimes schedule={schedule as Query} countMax={timesLeft} />
      ) : (
        <p class="words">
          Once, at <Time at={job.scheduled_time} />
        </p>
      )}
      <Facts
        facts={[
          [
            'Next attempt',
            job.next_run_at ? (
              <Time at={job.next_run_at} />
            ) : job.status === 'PAUSED' ? (
              'none while it is paused'
            ) : (
              'none'
            ),
          ],
          ['Cron', cron && <code>{cron}</code>],
          ['Starts', start_at && <Time at={start_at} />],
          ['Ends', end_at && <Time at={end_at} />],
          ['Runs', (cron ?? every) && (max_runs ? `${runs} of ${max_runs}` : runs)],
          ['Policies', job.overlap && `overlap ${job.overlap}, misfire ${job.misfire}`],
          ['Spread', job.spread],
        ]}
      />
    </div>
  )
}

function Details({ type, target, max_attempts, timeout, backoff, headers, created_at, version }: JobView): JSX.Element {
  return (
    <Facts
      facts={[
        ['Type', <a href={linkTo('jobs', { type })}>{type}</a>],
        ['Target', target && `${target.topic}${target.key === null ? '' : `, with the key ${target.key}`}`],
        ['Attempts', `up to ${max_attempts}, each of up to ${timeout}`],
        ['Backoff', `${backoff.initial}, times ${backoff.factor}, up to ${backoff.max}`],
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
