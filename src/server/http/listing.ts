import { JOB_STATUSES, type JobStatus } from '../../model/events'
import { readId, readInteger, readType, suggest } from '../../model/fields'
import type { JobView } from '../../model/job-view'
import { LIMITS } from '../../model/limits'
import { invalidField } from '../../model/rejection'
import { encodeJob } from '../../protocol/job-json'
import { type HttpAnswer, pathWith } from '../../runtime/http-call'
import { quote } from '../../schedule/invalid-value'
import { compareIds } from '../../shard/keys'
import type { Found } from '../../shard/queries'
import { json, problemOf } from './answers'
import { type Backend, type QueryValues, WAIT_MS } from './backend'
import { askAllShards, askOwnShards } from './peers'

export const DEFAULT_LIMIT = 100
const PAGE_BYTES = 8 * 1024 * 1024

/** Jobs in the order of their ids. A page ends where the first shard stopped looking, so none is passed over. */
export async function listJobs(backend: Backend, query: QueryValues): Promise<HttpAnswer> {
  const parts = await askAllShards(backend.ownership, pathWith('/internal/jobs', query), listOwnJobs(backend, query))
  if (!Array.isArray(parts)) return problemOf(parts)
  const [frontier] = parts.flatMap(({ through }) => through ?? []).sort(compareIds)
  const sure = parts
    .flatMap(({ items }) => items)
    .filter(({ job_id }) => frontier === undefined || compareIds(job_id, frontier) <= 0)
    .sort((left, right) => compareIds(left.job_id, right.job_id))
  const jobs = sure.slice(0, limitOf(query))
  const last = jobs.length < sure.length ? jobs.at(-1)?.job_id : frontier
  const cursor = last === undefined ? null : Buffer.from(last).toString('base64url')
  return json(200, `{"jobs":[${jobs.map(encodeJob).join()}],"cursor":${JSON.stringify(cursor)}}`)
}

export function listOwnJobs({ ownership }: Backend, query: QueryValues): Promise<(Found<JobView> | null)[]> {
  const { status, type, prefix, cursor = '' } = query
  const shardCount = ownership.shards.length
  const share = limitOf(query) / shardCount
  const search = {
    statuses: status?.split(',').map(readStatus) ?? null,
    type: type === undefined ? null : readType(type),
    prefix: prefix === undefined ? '' : readId('prefix', prefix, LIMITS.jobIdBytes),
    after: readCursor(cursor),
    // Ids are spread at random, so this much over a shard's share nearly always fills the page.
    countMax: Math.ceil(share + 4 * Math.sqrt(share) + 2),
    bytesMax: PAGE_BYTES / shardCount,
  }
  return askOwnShards(ownership, (shard) => shard.list(search, WAIT_MS))
}

function limitOf({ limit = String(DEFAULT_LIMIT) }: QueryValues): number {
  return readInteger('limit', /^\d+$/.test(limit) ? Number(limit) : limit, 1, LIMITS.pageJobs)
}

function readStatus(text: string): JobStatus {
  const status = JOB_STATUSES.find((status) => status === text.trim().toUpperCase())
  if (status) return status
  throw invalidField(
    'status',
    `${quote(text)} is unknown: ${suggest(
      text,
      JOB_STATUSES.map((name) => name.toLowerCase()),
    )}`,
  )
}

function readCursor(cursor: string): string {
  const id = Buffer.from(cursor, 'base64url').toString()
  if (Buffer.from(id).toString('base64url') === cursor) return id
  throw invalidField('cursor', 'must be the cursor of an earlier page')
}
