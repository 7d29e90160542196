import { readCommand } from '../../../model/command'
import { defineJob } from '../../../model/definition'
import { readInteger, readTime } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { invalidField } from '../../../model/rejection'
import { Cron } from '../../../model/time/cron'
import { cronInWords } from '../../../model/time/cron-words'
import { formatDuration } from '../../../model/time/duration'
import { occurrences } from '../../../model/time/recurrence'
import { recurrenceOf } from '../../../shard/core/rules/job-times'
import type { HttpAnswer } from '../../../support/http-call'
import { ok } from '../answers'
import type { QueryValues } from '../query'

export const DEFAULT_TIME_COUNT = 5

/** Describes a schedule in words, and lists the times at which a job with that schedule would run. Needs no shard. */
export function explainSchedule(query: QueryValues): HttpAnswer {
  const {
    job_id: id = 'job',
    after,
    created_at,
    count = String(DEFAULT_TIME_COUNT),
    dst_gap: gap,
    dst_repeat: repeat,
    ...fields
  } = query
  const values = { ...fields, type: 'any', dst: (gap ?? repeat) && { gap, repeat } }
  const definition = defineJob(id, readCommand(id, { values, payload: undefined }).changes)
  const { cron, everyMs, timezone, dst } = definition
  const now = Date.now()
  const recurrence = recurrenceOf({ id, definition, createdAt: created_at ? readTime('created_at', created_at) : now })
  if (!recurrence) throw invalidField('cron', 'is required, unless every is given')
  const from = (after ? readTime('after', after, timezone) : now) + 1
  const countMax = readInteger('count', /^\d+$/.test(count) ? Number(count) : count, 1, LIMITS.nextTimes)
  return ok({
    words: cron === null ? `Every ${formatDuration(everyMs!)}` : cronInWords(Cron.parse(cron, timezone, dst, id)),
    times: occurrences(recurrence, from, Infinity, countMax).map((time) => new Date(time)),
  })
}
