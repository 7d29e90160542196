import { calendarNameOf } from '../../../model/calendar'
import { readInteger, readTime } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { newJobCountsFrom } from '../../../model/schedule'
import { definitionToPreview, previewSchedule } from '../../../model/schedule-preview'
import type { QueryValues } from '../../../protocol/http-query'
import type { HttpAnswer } from '../../../support/http-call'
import { ok } from '../answers'
import type { Backend } from '../backend'

export const DEFAULT_TIME_COUNT = 5

/** Describes a schedule in words, and lists the times at which a job with that schedule would run. Needs no shard. */
export async function explainSchedule(query: QueryValues, backend: Backend | null): Promise<HttpAnswer> {
  const {
    job_id: id = 'job',
    after,
    created_at,
    count = String(DEFAULT_TIME_COUNT),
    dst_gap: gap,
    dst_repeat: repeat,
    ...fields
  } = query
  const definition = definitionToPreview(id, { ...fields, dst: (gap ?? repeat) && { gap, repeat } })
  const now = Date.now()
  if (calendarNameOf(definition.calendar) !== null) await backend?.config.catchUp()
  const job = { id, definition, createdAt: created_at ? readTime('created_at', created_at) : now }
  const { words, runs, warnings } = previewSchedule(job, backend?.config.calendars.byName ?? new Map(), {
    after: after ? readTime('after', after, definition.timezone) : created_at ? now : newJobCountsFrom(definition, now),
    countMax: readInteger('count', /^\d+$/.test(count) ? Number(count) : count, 1, LIMITS.nextTimes),
  })
  return ok({
    words,
    times: runs.map(({ startsAt }) => new Date(startsAt)),
    scheduled_times: runs.map(({ scheduledTime }) => new Date(scheduledTime)),
    warnings,
  })
}
