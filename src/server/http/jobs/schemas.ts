import { commandSchema } from '../../../model/command'
import { CHILD_STATES, CHILDREN_KIND, DEPENDENCY_STATES } from '../../../model/dependencies'
import { JOB_STATUSES } from '../../../model/events'
import { descriptionOf, HEADERS_KIND } from '../../../model/field-kinds'
import { JOB_FIELD_LIST } from '../../../model/job-fields'
import { NO_START_REASONS, RUN_OUTCOMES } from '../../../model/job-view'
import { OVERDUE_REASONS } from '../../../model/overdue'
import {
  count,
  described,
  flag,
  listOf,
  number,
  objectOf,
  oneOf,
  orNull,
  text,
  time,
} from '../../../support/json-schema'
import { KEY_HOLD } from '../keys/routes'
import { NEXT_CURSOR } from '../pages'
import { ref } from '../route'

const DEFINITION_PROPERTIES = Object.fromEntries(
  JOB_FIELD_LIST.map((field) => {
    const { shownSchema } = field.kind
    const isAlwaysShown = field.isAlwaysSet ?? (field.default !== undefined && field.onlyWith === undefined)
    return [field.name, described(descriptionOf(field), isAlwaysShown ? shownSchema : orNull(shownSchema))]
  }),
)

const CHILD_COUNTS = Object.fromEntries(CHILD_STATES.map((state) => [state, count]))

export const JOB_SCHEMAS = {
  Command: described('A job, or a change to one.', commandSchema()),
  Job: objectOf({
    job_id: text,
    key: described('"acme" for the id "{acme}invoice-42".', orNull(text)),
    status: oneOf(JOB_STATUSES),
    waiting_for: described(
      'What holds a run back: its key, other runs that go first, a pause, its calendar, a callback, or other jobs.',
      orNull(
        objectOf(
          { reason: oneOf(['key', 'turn', 'pause', 'calendar', 'callback', 'jobs', 'children', 'call']) },
          {
            key: text,
            scope: described('What is paused. It is the type if both are.', oneOf(['type', 'namespace'])),
            calendar: orNull(text),
            ...KEY_HOLD,
            since: time,
            scheduled_time: described('Of the run that waits for a callback.', time),
            jobs: described('Those in after that have not ended.', listOf(text)),
            missing: described(
              'Of those, the ones that do not exist yet, or lack the command that was sent together with this job.',
              listOf(text),
            ),
            own_command: described('Whether its own command in a call was refused or has not come.', flag),
            child_commands: described('How many children that were sent with it lack their command.', count),
            expected: CHILDREN_KIND.shownSchema,
            ...CHILD_COUNTS,
          },
        ),
      ),
    ),
    end_code: described(
      'For a job that has failed or was cancelled: the code with which its last run ended.',
      orNull(text),
    ),
    ...DEFINITION_PROPERTIES,
    start_zone: described(
      'The zone of start_at or run_at, if the job uses it and timezone cannot show it.',
      orNull(text),
    ),
    keeps_old_times: described(
      'An earlier release stored the schedule, so its days have 24 hours, and with no timezone its zone is UTC.',
      { type: 'boolean' },
    ),
    schedule_cancelled: described(
      'A recurring job has been cancelled. That stays so while one of its runs is retried.',
      flag,
    ),
    cancelled_by_dependency: described(
      'A failure upstream has cancelled it, and it comes back if that is put right.',
      flag,
    ),
    waiters: described('Some of the jobs that have this one in their after.', listOf(text)),
    dependencies: described(
      'What the job has last heard of each job in its after.',
      orNull(listOf(objectOf({ job_id: text, state: oneOf(DEPENDENCY_STATES) }))),
    ),
    child_counts: described('The children that it has heard of.', orNull(objectOf(CHILD_COUNTS))),
    payload: described('As it was sent.'),
    headers: HEADERS_KIND.shownSchema,
    runs: described('How many runs have come due, as max_runs counts them.', count),
    scheduled_time: described(
      'The time of the latest open run, or else the next run, or else the last run.',
      orNull(time),
    ),
    next_scheduled_time: described('Of the run that has not begun. An earlier run may still be open.', orNull(time)),
    next_run_at: described(
      'When the next attempt starts, with its spread and its wait for a calendar. Runs that will not start are passed over.',
      orNull(time),
    ),
    will_not_start: described(
      'The first run that next_run_at has passed over, and why it will not start.',
      orNull(objectOf({ scheduled_time: time, code: oneOf(Object.keys(NO_START_REASONS)) })),
    ),
    last_run: described(
      'The latest run that has ended, even with no attempt.',
      orNull(objectOf({ scheduled_time: time, outcome: oneOf(RUN_OUTCOMES), code: orNull(text) })),
    ),
    overdue: described(
      'The earliest run that has not succeeded within alert_after.',
      orNull(objectOf({ scheduled_time: time, reason: oneOf(Object.keys(OVERDUE_REASONS)) })),
    ),
    attempts: described('How many attempts the latest run has been given.', count),
    lock_until: described("When the running attempt's lease ends.", orNull(time)),
    owner: described('The worker that runs it.', orNull(text)),
    progress: orNull(number),
    checkpoint: described('What the latest open run has last saved, or null.'),
    version: count,
    created_at: time,
    history: described('The attempts of the latest runs, oldest first.', listOf(ref('Attempt'))),
  }),
  Attempt: objectOf({
    scheduled_time: time,
    attempt: count,
    owner: orNull(text),
    started_at: orNull(time),
    finished_at: orNull(time),
    outcome: described('succeeded, failed, timed_out, lost, snoozed or cancelled; null while it runs.', orNull(text)),
    error: orNull(text),
    stack: orNull(text),
    logs: described('The end of what the handler has logged, line by line.', listOf(text)),
    result_dropped: described('The handler returned a result that was too large, or was not JSON.', flag),
    handed_back: described('It was snoozed by its worker and not by its handler, as in a deploy.', flag),
    result: described('What the handler returned.'),
  }),
  Page: objectOf({ jobs: listOf(ref('Job')), cursor: NEXT_CURSOR }),
}
