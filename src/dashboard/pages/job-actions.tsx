import type { JSX } from 'preact'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import { Action, Ask } from '../parts/forms'
import { WhenFields } from '../parts/schedule'
import { command } from '../state/api'

/** Only what can be done to the job as it is. */
export function JobActions({ job }: { job: JobView }): JSX.Element {
  const { job_id, status, cron, every, timezone, history } = job
  const perform =
    (op: string, done: string) =>
    async (fields: object = {}): Promise<string> => {
      const { outcome } = await command({ ...fields, op, job_id })
      return outcome === 'accepted' ? 'Kafka has the command, but no server has applied it yet.' : done
    }
  const [isOver, recurs] = [isFinished(status), (cron ?? every) !== null]
  const lastOutcomes = new Map(history.map(({ scheduled_time, outcome }) => [scheduled_time, outcome]))
  const hasFailedRun =
    recurs &&
    [...lastOutcomes.values()].some((outcome) => outcome !== null && !['succeeded', 'snoozed'].includes(outcome))
  const isDispatched = !recurs && (status === 'QUEUED' || status === 'RUNNING')
  return (
    <>
      {(status === 'FAILED' || status === 'CANCELLED' || hasFailedRun) && (
        <Action key="retry" label="Retry" perform={perform('retry', 'The run has fresh attempts.')} />
      )}
      {status !== 'CANCELLED' && !isDispatched && (
        <Ask
          key="trigger"
          label="Run now"
          title="Run this job now?"
          submit="Run it"
          perform={perform('trigger', 'The job is due now.')}
        >
          <p>
            {recurs
              ? 'It gets an extra run, and keeps its schedule.'
              : isOver
                ? 'It has finished, and will run once more.'
                : 'It is made due now, in place of later.'}
          </p>
        </Ask>
      )}
      {!isOver && (
        <>
          {status === 'PAUSED' ? (
            <Action label="Resume" perform={perform('resume', 'The job is resumed.')} />
          ) : (
            <Action label="Pause" perform={perform('pause', 'The job is paused.')} />
          )}
          <Ask
            label="Reschedule"
            title="Reschedule this job"
            submit="Save"
            perform={perform('update', 'The job has its new schedule.')}
          >
            {recurs && <p>A delay or a time makes it a one-off job, which recurs no more.</p>}
            <WhenFields initial={{ job_id, cron, every, timezone }} />
          </Ask>
          <Ask
            label="Cancel"
            title="Cancel this job?"
            submit="Cancel the job"
            isDangerous
            perform={perform('cancel', 'The job is cancelled.')}
          >
            <p>It will not run{recurs && ' again'}, and an attempt that is running is told to stop.</p>
          </Ask>
        </>
      )}
    </>
  )
}
