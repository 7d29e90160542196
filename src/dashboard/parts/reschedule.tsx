import type { JSX } from 'preact'
import { useContext } from 'preact/hooks'
import { recurs } from '../../model/definition'
import { LINK_FIELDS } from '../../model/dependencies'
import type { JobView } from '../../model/job-view'
import { Failure } from '../state/api'
import { command } from '../state/commands'
import { isDispatched, loadJob, needOf, wallZoneOf } from '../state/job'
import type { Query } from '../state/location'
import { Ask } from './actions'
import { Tick, TypedValues } from './forms'
import { refusePastTime, timingOf, WhenFields } from './schedule'

export function Reschedule({ job }: { job: JobView }): JSX.Element {
  return (
    <Ask
      {...needOf(job)}
      label="Reschedule"
      title="Reschedule this job"
      submit="Save"
      perform={(values) => save(job, values)}
    >
      {!recurs(job) && job.next_scheduled_time === null && (
        <p class="notice warn">
          This cancels {openRunOf(job)}, and starts the job afresh
          {job.checkpoint !== null && ', without its checkpoint'}. Once a one-off job's run has begun, nothing here can
          be changed without a new time, not even Alert after.
        </p>
      )}
      <WhenFields
        initial={fieldsOf(job)}
        previewOf={(values) => ({ job_id: job.job_id, changes: JSON.stringify(changesTo(job, values)) })}
        startZone={job.start_zone}
        wallZone={wallZoneOf(job)}
      />
      <WhatIsLost job={job} />
    </Ask>
  )
}

function openRunOf({ status, waiting_for }: JobView): string {
  if (status === 'RUNNING' || status === 'QUEUED') return `the attempt that is ${status.toLowerCase()}`
  return waiting_for?.reason === 'callback' ? 'the run that waits for a callback' : 'the run that has begun'
}

/** What the chosen kind of schedule has no room for. */
function WhatIsLost({ job }: { job: JobView }): JSX.Element | null {
  const values = useContext(TypedValues)
  if (recurs(job) && (values.run_at ?? values.delay)) {
    return <p class="notice warn">This makes it a one-off job, which recurs no more.</p>
  }
  const links = linksOf(job)
  if (!recurs(values) || links.length === 0) return null
  return (
    <div class="notice warn causes">
      <p>A recurring job cannot {links.join(', or ')}.</p>
      <Tick name="unlink" label="Drop that, and let it run on its schedule alone" />
    </div>
  )
}

function linksOf({ after, children, parent }: JobView): string[] {
  return [
    ...(after === null ? [] : [`wait for ${after.join(', ')}`]),
    ...(children === null ? [] : ['wait for children']),
    ...(parent === null ? [] : [`be a child of ${parent}`]),
  ]
}

async function save(job: JobView, values: Query): Promise<string> {
  const { job_id, version } = job
  const changes = changesTo(job, values)
  if (Object.keys(changes).length === 0) throw new Failure('invalid_field', 'Nothing has been changed.')
  if (changes.run_at) refusePastTime(values)
  if (recurs(values) && linksOf(job).length > 0 && !values.unlink) {
    throw new Failure('invalid_field', 'The job is tied to other jobs. Tick the box to drop that.', 'unlink')
  }
  // Dispatching a job does not change its version.
  if (!isDispatched(job) && isDispatched(await loadJob(job_id))) {
    throw new Failure(
      'conflict',
      'The job has started since this was opened, so nothing was done. Look at it again first.',
    )
  }
  const unlinked = values.unlink && Object.fromEntries(LINK_FIELDS.map((name) => [name, null]))
  return command(
    { ...changes, ...unlinked, op: 'update', job_id, if_version: version },
    'The job has its new schedule.',
  )
}

/** What the form begins with. A one-off job shows its time, even if it was given as a delay, which would count afresh. */
function fieldsOf(job: JobView): Query {
  const { cron, every, rrule, timezone, start_at, end_at, calendar, spread, expire_after, alert_after } = job
  const fields = {
    ...{ cron, every, timezone, start_at, end_at, spread, expire_after, alert_after },
    run_at: recurs(job) ? null : job.next_scheduled_time,
    rrule: rrule && onOneLine(rrule),
    calendar: calendar && typeof calendar === 'object' ? JSON.stringify(calendar) : calendar,
  }
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, value?.trim()]))
}

/** Only what the user has changed. An emptied field becomes null. */
function changesTo(job: JobView, values: Query): Record<string, string | null> {
  const before = fieldsOf(job)
  const after = Object.entries({ ...timingOf(values, job.start_zone), alert_after: values.alert_after })
  const changes = Object.fromEntries(
    after.flatMap(([name, value]) => (values[name] === before[name] ? [] : [[name, value ?? null]])),
  )
  // A job with no zone may show "UTC". A new calendar needs that said, as the form and its preview say it.
  if (changes.calendar && values.timezone) changes.timezone = values.timezone
  return changes
}

/** A field of one line would drop a rule's line breaks, and so join its lines. Spaces keep them apart. */
function onOneLine(rrule: string): string {
  return rrule
    .trim()
    .replace(/\r?\n[ \t]+(?!DTSTART|RRULE|EXDATE)/gi, '')
    .replace(/\s*\n\s*/g, ' ')
}
