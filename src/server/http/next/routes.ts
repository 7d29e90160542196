import { LIMITS } from '../../../model/limits'
import { described, listOf, objectOf, text, time } from '../../../support/json-schema'
import { reading, ref, type Resource, withBackend } from '../route'
import { DEFAULT_TIME_COUNT, explainSchedule, explainUpdate } from './next'

const NEXT_QUERY = {
  cron: text,
  every: text,
  rrule: text,
  run_at: text,
  delay: text,
  timezone: text,
  start_at: text,
  end_at: text,
  spread: text,
  calendar: { ...text, description: "A calendar's name, or a calendar as JSON." },
  expire_after: text,
  dst_gap: text,
  dst_repeat: text,
  job_id: { ...text, description: 'The job id that decides what an H in the expression stands for.' },
  created_at: {
    ...text,
    description: 'The time that "every" or a rule counts from, if there is no start_at. The default is now.',
  },
  changes: {
    ...text,
    description:
      'The fields of an update, as JSON. It shows what that update would make of the stored job with this job_id, and {} shows the job as it is. It goes with no parameter but job_id and count.',
  },
  after: { ...text, description: 'The default is now.' },
  count: { type: 'integer', minimum: 1, maximum: LIMITS.nextTimes, default: DEFAULT_TIME_COUNT },
}

export const NEXT: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/next',
      role: 'read',
      takesSomeTypes: true,
      query: NEXT_QUERY,
      operation: reading(
        'explainSchedule',
        'A schedule in words, and its coming times',
        ref('Schedule'),
        [400, 403, 404, 503],
      ),
      answer: (request) =>
        request.query.changes === undefined
          ? explainSchedule(request.query, request.backend)
          : withBackend(explainUpdate)(request),
    },
  ],
  schemas: {
    Schedule: objectOf({
      words: text,
      times: described('When the runs start. Those that would be skipped or would expire are left out.', listOf(time)),
      scheduled_times: described("The same runs' scheduled times, before any spread or wait.", listOf(time)),
      warnings: listOf(text),
    }),
  },
}
