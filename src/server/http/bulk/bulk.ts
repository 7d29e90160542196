// Operations on all the jobs that fit a filter. The shards carry them out: see shard/driver/bulk-runner.ts.
import { type BulkView, readBulkRequest } from '../../../model/bulk'
import { readFlag } from '../../../model/field-readers'
import { Rejection } from '../../../model/rejection'
import { findJobIds, Found, type Query, type Search } from '../../../shard/queries/queries'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { quote } from '../../../support/invalid-value'
import { json, ok, type Problem, problemOf } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import type { QueryValues } from '../query'
import { allStats } from '../stats/stats'
import { WAIT_MS } from '../timeouts'

/** Counting stops after this long, and the partial count is returned. */
const COUNT_MAX_MS = 15_000

interface Count {
  jobs: number
  isWhole: boolean
}

export async function startBulk(backend: Backend, values: Record<string, unknown>): Promise<HttpAnswer> {
  const { dry_run: dryRun, ...request } = values
  const { op, filter } = readBulkRequest(request)
  const isDry = readFlag('dry_run', dryRun ?? false)
  const query = {
    op,
    prefix: filter.prefix || undefined,
    type: filter.type ?? undefined,
    status: ([request.status ?? []].flat() as string[]).join() || undefined,
  }
  const parts = await askAllShards(backend, pathWith('/internal/bulk/count', query), countOwnJobs(backend, query))
  if (!Array.isArray(parts)) return problemOf(parts)
  const found = {
    matched: parts.reduce((sum, { jobs }) => sum + jobs, 0),
    exact: parts.every(({ isWhole }) => isWhole),
  }
  if (isDry) return ok(found)
  const id = await backend.config.addBulk({ op, filter, matched: found.matched })
  return json(202, JSON.stringify({ id, ...found }), { location: `/bulk/${id}` })
}

/** It waits for the commands that were sent before it, so the operation that follows finds their jobs too. */
export function countOwnJobs({ ownership }: Backend, query: QueryValues): Promise<(Count | null)[]> {
  const { op, filter } = readBulkRequest(query)
  const deadlineMs = performance.now() + COUNT_MAX_MS
  return askOwnShards(ownership, async (shard) => {
    let jobs = 0
    let after: string | null = ''
    do {
      const search: Search = { ...filter, op, after, countMax: Infinity, bytesMax: Infinity }
      const find: Query<Found<string>> = (state) => findJobIds(state, search)
      const found: Found<string> | null = await (after === ''
        ? shard.freshQuery(find, WAIT_MS)
        : shard.query(find, WAIT_MS))
      if (!found) return null
      jobs += found.items.length
      after = found.through
    } while (after !== null && performance.now() < deadlineMs)
    return { jobs, isWhole: after === null }
  })
}

/** The latest operations, newest first. The shards have forgotten how far older ones came. */
async function latestBulks(backend: Backend): Promise<BulkView[] | Problem> {
  const [parts] = await Promise.all([allStats(backend), backend.config.catchUp()])
  if (!Array.isArray(parts)) return parts
  const views: BulkView[] = []
  for (const { id, offset, op, filter, matched, isStopped } of backend.config.bulks.toReversed()) {
    const progresses = parts.map(({ bulks }) => bulks.find((progress) => progress.id === id))
    if (parts.some(({ bulkOffset }, shard) => !progresses[shard] && bulkOffset > offset)) break
    views.push({
      id,
      op,
      prefix: filter.prefix || null,
      type: filter.type,
      status: filter.statuses!,
      matched,
      changed: progresses.reduce((sum, progress) => sum + (progress?.changed ?? 0), 0),
      done: progresses.every((progress) => progress?.isDone),
      stopped: isStopped,
    })
  }
  return views
}

export async function listBulks(backend: Backend): Promise<HttpAnswer> {
  const bulks = await latestBulks(backend)
  return Array.isArray(bulks) ? ok({ bulks }) : problemOf(bulks)
}

export async function showBulk(backend: Backend, id: string): Promise<HttpAnswer> {
  const bulks = await latestBulks(backend)
  return Array.isArray(bulks) ? ok(findBulk(bulks, id)) : problemOf(bulks)
}

/** Works even while a shard has no owner. The jobs that have been changed stay so. */
export async function stopBulk({ config }: Backend, id: string): Promise<HttpAnswer> {
  await config.catchUp()
  await config.stopBulk(findBulk(config.bulks, id))
  return json(202, JSON.stringify({ id }), { location: `/bulk/${id}` })
}

function findBulk<Found extends { id: string }>(bulks: readonly Found[], id: string): Found {
  const found = bulks.find((bulk) => bulk.id === id)
  if (found) return found
  throw new Rejection('not_found', `there is no bulk operation ${quote(id)} among the latest`)
}
