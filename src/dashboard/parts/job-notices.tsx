import type { JSX } from 'preact'
import { recurs } from '../../model/definition'
import { type JobView, NO_START_REASONS } from '../../model/job-view'
import { overdueText } from '../../model/overdue'
import { usePauseOver } from '../state/pauses'
import { FailedDependencies } from './failed-dependencies'
import { Time } from './format'
import { WhyPaused, WhyWaiting } from './waiting'

const ENDINGS: Partial<Record<string, string>> = {
  expired: 'It expired: no attempt could start in time.',
  calendar: 'It was skipped, since its calendar was closed.',
}

/** What stands between a job and its success. */
export function JobNotices({ job }: { job: JobView }): JSX.Element {
  const { overdue, will_not_start: passedOver, end_code } = job
  const pause = usePauseOver(job)
  const ending = ENDINGS[end_code ?? '']
  const subjectOf = (scheduledTime: string): JSX.Element | string =>
    recurs(job) ? (
      <>
        The run of <Time at={scheduledTime} isFull bare />
      </>
    ) : (
      'It'
    )
  // A recurring job's days off are what its calendar is for.
  const isRoutine = passedOver?.code === 'calendar' && job.next_run_at !== null
  return (
    <>
      {overdue && (
        <p class="notice bad">
          {subjectOf(overdue.scheduled_time)} is overdue: it should succeed within {job.alert_after} of its time, and it{' '}
          {overdueText(overdue.reason, pause)}.
        </p>
      )}
      {end_code === 'dependency_failed' && <FailedDependencies job={job} />}
      {ending && <p class="notice warn">{ending}</p>}
      {pause && job.waiting_for?.reason !== 'pause' && (
        <p class="notice warn">
          <WhyPaused job={job} scope={pause} />
        </p>
      )}
      {job.waiting_for && (
        <p class="notice warn">
          <WhyWaiting job={job} />
        </p>
      )}
      {passedOver && (
        <p class={`notice ${isRoutine ? 'plain' : 'warn'}`}>
          {subjectOf(passedOver.scheduled_time)} {NO_START_REASONS[passedOver.code]}.
        </p>
      )}
    </>
  )
}
