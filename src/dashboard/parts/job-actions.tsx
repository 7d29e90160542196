import type { JSX } from 'preact'
import { recurs } from '../../model/definition'
import { isFinished } from '../../model/events'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import { Failure, get } from '../state/api'
import type { FailedRunView, JobView } from '../../model/job-view'
import { parseDuration } from '../../model/time/duration'
import { Action, Ask } from './actions'
import { RetryRun } from './failed-runs'
import { changesOf, Field, refuseBrokenPayload } from './forms'
import { calendarText, onOneLine, refusePastTime, startWithZone, WhenFields } from './schedule'
import { command } from '../state/commands'
import { go, type Query, withQuery } from '../state/location'

/** Only what can be done to the job as it is. Each command names the version that was shown. */
export function JobActions({ job, failedRuns }: { job: JobView; failedRuns: FailedRunView[] }): JSX.Element {
  const { job_id, status, version, cancelled_by_dependency: isCancelledByDependency } = job
  const perform = (op: string, done: string) => () => command({ op, job_id, if_version: version }, done)
  const [isOver, isRecurring] = [isFinished(status), recurs(job)]
  const ownFailure =
    status === 'FAILED' &&
    !isRecurring &&
    failedRuns.find(({ scheduled_time }) => scheduled_time === job.scheduled_time)
  const erase = (): Promise<string> => perform('delete', `${job_id} is deleted.`)().then((text) => (go('jobs'), text))
  return (
    <>
      {ownFailure && <RetryRun key="retry" {...ownFailure} />}
      {ownFailure && !ownFailure.expired && <RetryWithPayload key="correct" job={job} label="Correct the payload" />}
      {status === 'CANCELLED' && !isRecurring && job.end_code === null && !hasExpired(job) && (
        <Action key="uncancel" label="Retry" perform={perform('retry', 'The run has fresh attempts.')} />
      )}
      {awaitsRetry(job) && <RetryWithPayload key="retry-now" job={job} label="Retry now" />}
      {job.schedule_cancelled && <Restore key="restore" job={job} />}
      {status !== 'CANCELLED' && !isDispatched(job) && (
        <Ask
          key="trigger"
          label="Run now"
          title="Run this job now?"
          submit="Run it"
          perform={perform('trigger', 'The job is due now.')}
        >
          <p>{triggerText(job)}</p>
        </Ask>
      )}
      {!isOver && (
        <Action
          key="pause"
          label={status === 'PAUSED' ? 'Resume' : 'Pause'}
          perform={
            status === 'PAUSED' ? perform('resume', 'The job is resumed.') : perform('pause', 'The job is paused.')
          }
        />
      )}
      {!isOver && <Reschedule key="reschedule" job={job} />}
      {(!isOver || isCancelledByDependency) && (
        <Ask
          key="cancel"
          label={isCancelledByDependency ? 'Cancel for good' : 'Cancel'}
          title="Cancel this job?"
          submit="Cancel the job"
          isDangerous
          perform={perform('cancel', 'The job is cancelled.')}
        >
          <p>
            {isCancelledByDependency
              ? 'It will not come back when the failed job is retried.'
              : `It will not run${isRecurring ? ' again' : ''}, and an attempt that is running is told to stop.`}
            {!isOver &&
              (job.waiters.length > 0 || job.parent !== null) &&
              ' Jobs that wait for it take this as a failure.'}
          </p>
        </Ask>
      )}
      <Ask key="delete" label="Delete" title="Delete this job?" submit="Delete the job" isDangerous perform={erase}>
        <p>It is cancelled and forgotten, with its payload, its history and its failed runs. This cannot be undone.</p>
      </Ask>
    </>
  )
}

/** Whether a one-off job's run is with the workers. */
function isDispatched(job: JobView): boolean {
  return !recurs(job) && (job.status === 'QUEUED' || job.status === 'RUNNING')
}

/** Whether the job's latest run has had an attempt, and waits for its next one. */
function awaitsRetry({ status, attempts }: JobView): boolean {
  return status === 'PENDING' && attempts > 0
}

function RetryWithPayload({ job, label }: { job: JobView; label: string }): JSX.Element {
  const { job_id, version, scheduled_time } = job
  const perform = async ({ payload }: Query): Promise<string> => {
    refuseBrokenPayload(payload)
    return command(
      { op: 'retry', job_id, scheduled_time, if_version: version },
      'The next attempt is due now.',
      payload,
    )
  }
  return (
    <Ask label={label} title="Start the next attempt now?" submit="Start it" perform={perform}>
      <p>This is another attempt under the same run key, and not another run.</p>
      <Field name="payload" label="New payload" kind="lines" hint="JSON. Leave it empty to keep the run's payload." />
    </Ask>
  )
}

function hasExpired({ expire_after, scheduled_time }: JobView): boolean {
  return expire_after !== null && Date.parse(scheduled_time!) + parseDuration(expire_after) < Date.now()
}

function triggerText(job: JobView): string {
  const { status, waiting_for: wait } = job
  if (recurs(job)) return 'It gets an extra run, and its schedule stays as it is.'
  if (isFinished(status)) return 'It has finished, and will run once more.'
  if (wait?.reason === 'jobs' || wait?.reason === 'children') return 'It runs without the jobs that it waits for.'
  return 'It is made due now, in place of later.'
}

/** What a recurring job is made of, beside its payload. */
const DEFINITION = [...JOB_FIELD_LIST.map(({ name }) => name), 'headers'] as (keyof JobView)[]

function Restore({ job }: { job: JobView }): JSX.Element {
  const { job_id, version, priority, payload } = job
  const definition = Object.fromEntries(DEFINITION.map((name) => [name, job[name] ?? undefined]))
  const fields = {
    ...definition,
    start_at: startWithZone(job),
    priority: priority === 'normal' ? undefined : priority,
    job_id,
    if_version: version,
  }
  return (
    <Ask
      label="Restore schedule"
      title="Restore this job's schedule?"
      submit="Restore it"
      perform={() => command(fields, 'The job recurs again.', payload)}
    >
      <p>
        It recurs again from now on. The runs that it has missed are not made up
        {job.max_runs !== null && ', and its runs are counted afresh'}.
      </p>
    </Ask>
  )
}

function Reschedule({ job }: { job: JobView }): JSX.Element {
  const { job_id, version, status, cron, every, rrule, timezone, start_at, end_at, spread, expire_after } = job
  const perform = async (values: Query): Promise<string> => {
    // Dispatching a job does not change its version.
    if (!isDispatched(job) && isDispatched(await get<JobView>(withQuery('job', { job_id })))) {
      throw new Failure(
        'conflict',
        'The job has started since this was opened, so nothing was done. Look at it again first.',
      )
    }
    await refusePastTime(values)
    const before = {
      cron,
      every,
      rrule: rrule && onOneLine(rrule),
      timezone,
      start_at,
      end_at,
      spread,
      calendar: calendarText(job),
      expire_after,
      run_at: null,
      delay: null,
    }
    const changes = changesOf(before, values)
    // A cron job with no zone shows "UTC". A new calendar needs that said, as the form and its preview say it.
    if (changes.calendar) changes.timezone = values.timezone ?? null
    return command({ ...changes, op: 'update', job_id, if_version: version }, 'The job has its new schedule.')
  }
  return (
    <Ask label="Reschedule" title="Reschedule this job" submit="Save" perform={perform}>
      {recurs(job) && <p>A delay or a time makes it a one-off job, which recurs no more.</p>}
      {isDispatched(job) && (
        <p class="notice warn">
          This cancels the attempt that is {status === 'RUNNING' ? 'running' : 'queued'}, and starts the job afresh.
        </p>
      )}
      <WhenFields job={job} />
      <Field
        name="expire_after"
        label="Expire after"
        initial={expire_after}
        hint="No attempt starts later than this after a run's time."
      />
    </Ask>
  )
}
