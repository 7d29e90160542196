import type { JSX } from 'preact'
import { recurs } from '../../model/definition'
import { isFinished } from '../../model/events'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import type { CallbackWait, FailedRunView, JobView } from '../../model/job-view'
import { formatWithZone } from '../../model/time/time'
import { command } from '../state/commands'
import { awaitsRetry, hasExpired, isDispatched, mayUncancel, needOf, ownFailureOf } from '../state/job'
import { go, type Query } from '../state/location'
import { Action, Ask } from './actions'
import { RetryRun } from './failed-runs'
import { Time } from './format'
import { Field, refuseBrokenPayload } from './forms'
import { Reschedule } from './reschedule'

/** Only what can be done to the job as it is. Each command names the version that was shown. */
export function JobActions({ job, failedRuns }: { job: JobView; failedRuns: FailedRunView[] }): JSX.Element {
  const { job_id, status, version, waiting_for: wait, cancelled_by_dependency: isCancelledByDependency } = job
  const perform = (op: string, done: string) => () => command({ op, job_id, if_version: version }, done)
  const [isOver, isRecurring] = [isFinished(status), recurs(job)]
  const ownFailure = ownFailureOf(job, failedRuns)
  const erase = (): Promise<string> => perform('delete', `${job_id} is deleted.`)().then((text) => (go('jobs'), text))
  return (
    <>
      {ownFailure && <RetryRun key="retry" {...ownFailure} />}
      {ownFailure && !ownFailure.expired && <RetryWithPayload key="correct" job={job} label="Correct the payload" />}
      {mayUncancel(job) && (
        <Action
          key="uncancel"
          {...needOf(job)}
          label="Retry"
          perform={perform('retry', 'The run has fresh attempts.')}
        />
      )}
      {isCancelledByDependency && !hasExpired(job) && <RunAnyway key="run-anyway" job={job} />}
      {wait?.reason === 'callback' && <SendCallback key="callback" job={job} wait={wait} />}
      {awaitsRetry(job) && <RetryWithPayload key="retry-now" job={job} label="Retry now" />}
      {job.schedule_cancelled && <Restore key="restore" job={job} />}
      {status !== 'CANCELLED' && !isDispatched(job) && (
        <Ask
          key="trigger"
          {...needOf(job)}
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
          {...needOf(job)}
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
          {...needOf(job)}
          label={isCancelledByDependency ? 'Cancel for good' : 'Cancel'}
          title="Cancel this job?"
          submit="Cancel the job"
          isDangerous
          perform={perform('cancel', 'The job is cancelled.')}
        >
          <p>
            {isCancelledByDependency
              ? 'It will not come back, whatever becomes of the jobs that it waits for.'
              : `It will not run${isRecurring ? ' again' : ''}, and an attempt that is running is told to stop.`}
            {!isOver &&
              (job.waiters.length > 0 || job.parent !== null) &&
              ' Jobs that wait for it take this as a failure.'}
          </p>
        </Ask>
      )}
      <Ask
        key="delete"
        {...needOf(job)}
        label="Delete"
        title="Delete this job?"
        submit="Delete the job"
        isDangerous
        perform={erase}
      >
        <p>It is cancelled and forgotten, with its payload, its history and its failed runs. This cannot be undone.</p>
      </Ask>
    </>
  )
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
    <Ask {...needOf(job)} label={label} title="Start the next attempt now?" submit="Start it" perform={perform}>
      <p>This is another attempt under the same run key, and not another run.</p>
      <Field name="payload" label="New payload" kind="lines" hint="JSON. Leave it empty to keep the run's payload." />
    </Ask>
  )
}

function SendCallback({ job, wait }: { job: JobView; wait: CallbackWait }): JSX.Element {
  const { job_id, version } = job
  const { scheduled_time } = wait
  const perform = async ({ payload }: Query): Promise<string> => {
    refuseBrokenPayload(payload)
    return command({ op: 'callback', job_id, scheduled_time, if_version: version }, 'The callback is sent.', payload)
  }
  return (
    <Ask {...needOf(job)} label="Send callback" title="Send this job its callback?" submit="Send it" perform={perform}>
      <p>
        The run of <Time at={scheduled_time} bare /> stops waiting, and its handler is called again with this value.
      </p>
      <Field
        name="payload"
        label="Value"
        kind="lines"
        placeholder={'{ "approved": true }'}
        hint="JSON. If it is empty, the handler gets true."
      />
    </Ask>
  )
}

function RunAnyway({ job }: { job: JobView }): JSX.Element {
  const { job_id, version } = job
  const fields = { op: 'update', job_id, if_failed: 'run', if_version: version }
  return (
    <Ask
      {...needOf(job)}
      label="Run anyway"
      title="Run this job although another has failed?"
      submit="Run it anyway"
      isDangerous
      perform={() => command(fields, 'The job no longer minds a failure.')}
    >
      <p>It goes on without the results of those that have failed. It still waits for any that have not ended.</p>
    </Ask>
  )
}

function triggerText(job: JobView): string {
  const { status, waiting_for: wait } = job
  if (recurs(job)) return 'It gets an extra run, and its schedule stays as it is.'
  if (isFinished(status)) return 'It has finished, and will run once more.'
  if (wait?.reason === 'callback') return 'Its handler is called again now, with no callback.'
  if (wait?.reason === 'call') return 'It runs without the commands that it waits for.'
  if (wait?.reason === 'jobs' || wait?.reason === 'children') return 'It runs without the jobs that it waits for.'
  return 'It is made due now, in place of later.'
}

/** What a recurring job is made of, beside its payload. */
const DEFINITION = [...JOB_FIELD_LIST.map(({ name }) => name), 'headers'] as (keyof JobView)[]

function Restore({ job }: { job: JobView }): JSX.Element {
  const { job_id, version, priority, payload, start_at, start_zone } = job
  const definition = Object.fromEntries(DEFINITION.map((name) => [name, job[name] ?? undefined]))
  const fields = {
    ...definition,
    start_at: start_at ? formatWithZone(Date.parse(start_at), start_zone) : undefined,
    priority: priority === 'normal' ? undefined : priority,
    job_id,
    if_version: version,
  }
  return (
    <Ask
      {...needOf(job)}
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
