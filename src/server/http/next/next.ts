import { calendarNameOf } from '../../../model/calendar'
import { readCommand } from '../../../model/command'
import { isObject, readInteger, readTime } from '../../../model/field-readers'
import type { JobView } from '../../../model/job-view'
import { LIMITS } from '../../../model/limits'
import { invalidField } from '../../../model/rejection'
import { newJobCountsFrom } from '../../../model/schedule'
import { definitionToPreview, type Preview, previewSchedule } from '../../../model/schedule-preview'
import { previewUpdate } from '../../../model/update-preview'
import type { QueryValues } from '../../../protocol/http-query'
import type { HttpAnswer } from '../../../support/http-call'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { readJob } from '../jobs/one-job'
import type { Request } from '../route'

export const DEFAULT_TIME_COUNT = 5

/** Describes a schedule in words, and lists the times at which a job with that schedule would run. Needs no shard. */
export async function explainSchedule(query: QueryValues, backend: Backend | null): Promise<HttpAnswer> {
  const { job_id: id = 'job', after, created_at, count, dst_gap: gap, dst_repeat: repeat, ...fields } = query
  const definition = definitionToPreview(id, { ...fields, dst: (gap ?? repeat) && { gap, repeat } })
  const now = Date.now()
  if (calendarNameOf(definition.calendar) !== null) await backend?.config.catchUp()
  const job = { id, definition, createdAt: created_at ? readTime('created_at', created_at) : now }
  return answerWith(
    previewSchedule(job, backend?.config.calendars.byName ?? new Map(), {
      after: after
        ? readTime('after', after, definition.timezone)
        : created_at
          ? now
          : newJobCountsFrom(definition, now),
      countMax: readCount(count),
    }),
  )
}

/** The same for a stored job, as an update would leave it. Nothing is changed. */
export async function explainUpdate(backend: Backend, request: Request): Promise<HttpAnswer> {
  const { job_id: jobId, changes, count, ...others } = request.query
  const [other] = Object.keys(others)
  if (other) throw invalidField(other, 'cannot be given beside changes: put it among them')
  if (jobId === undefined) throw invalidField('job_id', 'is required with changes')
  const command = readCommand(jobId, { values: { ...readChanges(changes!), op: 'update' }, payload: undefined })
  const [stored] = await Promise.all([
    readJob(backend, jobId, request),
    command.changes.calendar && backend.config.catchUp(),
  ])
  if (stored.status !== 200) return stored
  const job = JSON.parse(stored.body) as JobView
  const calendars = backend.config.calendars.byName
  return answerWith(previewUpdate(job, command.changes, calendars, { now: Date.now(), countMax: readCount(count) }))
}

function readChanges(json: string): Record<string, unknown> {
  try {
    const changes: unknown = JSON.parse(json)
    if (isObject(changes)) return changes
  } catch {
    // The refusal below covers broken JSON too.
  }
  throw invalidField('changes', 'must be a JSON object, like {"timezone":"Europe/Paris"}')
}

function readCount(count = String(DEFAULT_TIME_COUNT)): number {
  return readInteger('count', /^\d+$/.test(count) ? Number(count) : count, 1, LIMITS.nextTimes)
}

function answerWith({ words, runs, warnings }: Preview): HttpAnswer {
  return ok({
    words,
    times: runs.map(({ startsAt }) => new Date(startsAt)),
    scheduled_times: runs.map(({ scheduledTime }) => new Date(scheduledTime)),
    warnings,
  })
}
