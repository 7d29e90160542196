// What a job's row in a list and the job's own page both say.
import type { JSX } from 'preact'
import type { JobView, NoStartCode } from '../../model/job-view'
import { PAUSE_SCOPES } from '../../model/pause-scope'
import { wallZoneOf } from '../state/job'
import { usePauseOver } from '../state/pauses'
import { Badge, Time, type Tone, toneOf } from './format'

type LastRun = NonNullable<JobView['last_run']>

export function ScheduleSummary({ job }: { job: JobView }): JSX.Element {
  const { cron, rrule, every } = job
  const text = cron ?? rrule ?? (every ? `every ${every}` : 'once')
  const zone = wallZoneOf(job)
  return <code class="rule">{zone && !text.includes(zone) ? `${text} (${zone})` : text}</code>
}

const NO_STARTS: Record<NoStartCode, string> = {
  calendar: 'its calendar skips it',
  expired: 'it will expire first',
  overlap: 'an earlier run is open',
}

export function NextAttempt({ job }: { job: JobView }): JSX.Element {
  const pause = usePauseOver(job)
  return (
    <>
      {pause && job.next_run_at !== null ? (
        <span class="warn">none while {PAUSE_SCOPES[pause]}</span>
      ) : (
        nextAttemptOf(job)
      )}{' '}
      {job.overdue && <Badge text="overdue" tone="bad" />}
    </>
  )
}

/** A job that waits for others has a time, but that is only the earliest. */
function nextAttemptOf({ next_run_at, will_not_start, status, waiting_for: wait }: JobView): JSX.Element | string {
  if (next_run_at === null && will_not_start) return `none: ${NO_STARTS[will_not_start.code]}`
  if (wait?.reason === 'jobs') return 'after other jobs'
  if (wait?.reason === 'children') return 'after its children'
  if (wait?.reason === 'call') return 'after a missing command'
  if (wait?.reason === 'callback') return 'after a callback'
  if (wait?.reason === 'key' || wait?.reason === 'turn') return `due, and waiting for its ${wait.reason}`
  if (next_run_at !== null) return <Time at={next_run_at} />
  return <span class="faint">{status === 'PAUSED' ? 'none while it is paused' : 'none'}</span>
}

/** Of the latest run that has ended, or of a later one's attempt. A run that expires may have had no attempt at all. */
export function LastOutcome({ job: { last_run: run, history } }: { job: JobView }): JSX.Element {
  const attempt = history.findLast(({ outcome }) => outcome !== null && outcome !== 'snoozed')
  const ofAttempt = attempt && (
    <>
      <Badge text={attempt.outcome!} /> <Time at={attempt.finished_at} />
    </>
  )
  if (!run || (attempt && attempt.scheduled_time > run.scheduled_time)) {
    return ofAttempt ?? <span class="faint">none yet</span>
  }
  // A day off must not hide that the run before it has failed.
  const hidesFailure = run.outcome === 'skipped' && attempt && toneOf(attempt.outcome!) === 'bad'
  return (
    <>
      <RunOutcomeBadge {...run} />{' '}
      <Time at={attempt?.scheduled_time === run.scheduled_time ? attempt.finished_at : run.scheduled_time} />
      {hidesFailure && <div>before that: {ofAttempt}</div>}
    </>
  )
}

export function RunOutcomeBadge(run: LastRun): JSX.Element {
  const { outcome, code } = run
  const text = outcome !== 'skipped' || code === null ? outcome : code === 'expired' ? code : `skipped: ${code}`
  return <Badge text={text} tone={toneOfRun(run)} />
}

export function toneOfRun({ outcome, code }: LastRun): Tone {
  if (outcome !== 'skipped' || code === 'calendar') return toneOf(outcome)
  return code === 'expired' ? 'bad' : 'warn'
}
