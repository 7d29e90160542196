import { readJobFilter } from '../../../model/bulk'
import { readCalendarName } from '../../../model/calendar'
import type { JobView } from '../../../model/job-view'
import type { QueryValues } from '../../../protocol/http-query'
import { encodeJob } from '../../../protocol/job-json'
import type { Found } from '../../../shard/queries/queries'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { json, problemOf } from '../answers'
import type { Backend } from '../backend'
import { limitOf, mergePages, readCursor, shareOf } from '../pages'
import { askAllShards, askOwnShards } from '../peers'
import { readSwitch } from '../query'
import { WAIT_MS } from '../timeouts'
import { whyUnanswered } from './unanswered'

const PAGE_BYTES = 8 * 1024 * 1024

export async function listJobs(backend: Backend, query: QueryValues): Promise<HttpAnswer> {
  const parts = await askAllShards(
    backend,
    pathWith('/internal/jobs', query),
    () => listOwnJobs(backend, query),
    (shard) => whyUnanswered(backend, shard),
  )
  if (!Array.isArray(parts)) return problemOf(parts)
  const { items: jobs, cursor } = mergePages(parts, ({ job_id }) => job_id, limitOf(query))
  return json(200, `{"jobs":[${jobs.map(encodeJob).join()}],"cursor":${JSON.stringify(cursor)}}`)
}

export function listOwnJobs({ ownership }: Backend, query: QueryValues): Promise<(Found<JobView> | null)[]> {
  const shardCount = ownership.shards.length
  const search = {
    ...readJobFilter(query),
    recurring: query.recurring === undefined ? undefined : readSwitch(query, 'recurring'),
    parent: query.parent,
    waitsFor: query.waits_for,
    calendar: query.calendar === undefined ? undefined : readCalendarName(query.calendar),
    overdue: query.overdue === undefined ? undefined : readSwitch(query, 'overdue'),
    after: readCursor(query),
    countMax: shareOf(query, shardCount),
    bytesMax: PAGE_BYTES / shardCount,
  }
  return askOwnShards(ownership, (shard) => shard.list(search, WAIT_MS))
}
