import type { JSX } from 'preact'
import { recurs } from '../../model/definition'
import { type JobView, type KeyHoldView, missingCommandsText } from '../../model/job-view'
import type { PauseScope } from '../../model/pause-scope'
import { counted } from '../../support/plural'
import { linkTo } from '../state/location'
import { JobLink, Time } from './format'

const HOLDS: Record<KeyHoldView['held'], string> = {
  paused: 'paused',
  failed_run: 'held by a failed run, until that is retried or dismissed: ',
  hold_key: 'waiting, as a worker asked',
  rate: 'at its rate',
  concurrency: 'at its concurrency',
  order: 'waiting for an earlier run to end',
}

export function KeyHold({ held, until, failed_run: run }: KeyHoldView): JSX.Element {
  return (
    <>
      {HOLDS[held]}
      {run && <JobLink id={run.job_id} />}
      {until && (
        <>
          , until <Time at={until} />
        </>
      )}
    </>
  )
}

export function WhyPaused({ job: { type, status }, scope }: { job: JobView; scope: PauseScope }): JSX.Element {
  return (
    <>
      No attempt starts until{' '}
      {scope === 'type' ? <a href={linkTo('type', { id: type })}>its type {type}</a> : 'the namespace'} is resumed.
      {status !== 'PAUSED' && ' The job itself is not paused.'}
    </>
  )
}

/** A sentence on why the job's run has not been dispatched. */
export function WhyWaiting({ job }: { job: JobView }): JSX.Element | null {
  const { type, waiting_for: wait } = job
  switch (wait?.reason) {
    case undefined:
      return null
    case 'turn':
      return <>It is due, and waits for its turn: workers are busy, or other runs go first.</>
    case 'pause':
      return <WhyPaused job={job} scope={wait.scope} />
    case 'key':
      return (
        <>
          It waits because its key <a href={linkTo('type', { id: type })}>{wait.key}</a> is <KeyHold {...wait} />.
        </>
      )
    case 'calendar':
      return (
        <>
          It waits for{' '}
          {wait.calendar === null ? 'its calendar' : <a href={linkTo('calendars')}>the calendar {wait.calendar}</a>}
          {wait.until === null ? (
            ', which is missing or never opens.'
          ) : job.will_not_start?.code === 'expired' ? (
            ', which is closed.'
          ) : (
            <>
              , and starts at <Time at={wait.until} isFull />.
            </>
          )}
        </>
      )
    case 'callback':
      return (
        <>
          {recurs(job) ? (
            <>
              The run of <Time at={wait.scheduled_time} bare />
            </>
          ) : (
            'It'
          )}{' '}
          has waited for a callback since <Time at={wait.since} />. Its attempt fails if none has come by{' '}
          <Time at={wait.until} isFull />.
        </>
      )
    case 'jobs':
      return (
        <>
          It has waited for {counted(wait.jobs.length, 'job')} since <Time at={wait.since} />.
          {wait.missing.length > 0 &&
            ` Of those, ${wait.missing.length} cannot be found, which after an hour counts as a failure.`}
        </>
      )
    case 'call':
      return (
        <>
          Since <Time at={wait.since} /> it has waited for {missingCommandsText(wait)}.
        </>
      )
    case 'children':
      return (
        <>
          It has waited for its children since <Time at={wait.since} />.
        </>
      )
  }
}
