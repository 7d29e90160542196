// Operations on all the jobs that fit a filter. The shards carry them out: see shard/driver/bulk-runner.ts.
import { allowsOperation, refuseOtherType } from '../../../model/access'
import {
  type Bulk,
  type BulkView,
  readBulkRequest,
  refuseUndoingOf,
  unknownPause,
  viewOfBulk,
} from '../../../model/bulk'
import type { BulkCount, Matched } from '../../../model/live-config'
import { Rejection } from '../../../model/rejection'
import type { QueryValues } from '../../../protocol/http-query'
import { findJobIds, type Found, type Query, type Search } from '../../../shard/queries/queries'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { quote } from '../../../support/invalid-value'
import { json, ok, type Problem, problemOf } from '../answers'
import type { Backend } from '../backend'
import { bulkProgress, progressesOf } from '../operation-progress'
import { startOperation } from '../operation-start'
import { askAllShards, askOwnShards } from '../peers'
import type { Sender } from '../sender'
import { WAIT_MS } from '../timeouts'

/** Counting stops after this long, and the partial count is returned. */
const COUNT_MAX_MS = 15_000
const FINISHED_LISTED_MAX = 100

interface Count {
  jobs: number
  isWhole: boolean
}

export async function startBulk(
  backend: Backend,
  values: Record<string, unknown>,
  sender: Sender,
): Promise<HttpAnswer> {
  const [{ config }, { actor, allowedTypes }] = [backend, sender]
  const { op, filter, undoes, toType, isDryRun } = readBulkRequest(values)
  if (filter.type !== null) refuseOtherType(allowedTypes, filter.type)
  if (toType !== undefined) refuseOtherType(allowedTypes, toType)
  if (undoes !== null) await config.catchUp()
  const undone = undoes === null ? undefined : config.bulkLog.requests.get(undoes)
  const isUndoneKnown = undone !== undefined && maySee(sender, undone)
  if (isUndoneKnown) refuseUndoingOf(undone)
  // The pause's jobs all have its prefix, so the rest need no look. Their types and statuses can have changed.
  if (isUndoneKnown) filter.prefix ||= undone.filter.prefix
  const query = {
    op,
    prefix: filter.prefix || undefined,
    type: filter.type ?? undefined,
    status: ([values.status ?? []].flat() as string[]).join() || undefined,
    undoes: undoes ?? undefined,
    to_type: toType,
    allowed_types: allowedTypes ?? undefined,
  }
  return startOperation(backend, {
    log: config.bulkLog,
    path: '/bulk',
    sender,
    values,
    isDryRun,
    async count(): Promise<BulkCount | Problem> {
      const found = await countJobs(backend, query)
      if ('code' in found) return found
      // A pause's record is removed after a day. Its jobs go on naming it, so it can still be undone.
      const mayBeUnknown = undoes !== null && !isUndoneKnown && found.matched === 0
      const tellsShared = isDryRun && (op === 'pause' || undoes !== null)
      if (!mayBeUnknown && !tellsShared) return found
      const named = await countJobs(backend, { ...query, shared_pauses: 'true' })
      if ('code' in named) return named
      if (mayBeUnknown && named.matched === 0 && named.exact) throw unknownPause(undoes)
      const shared = named.matched - found.matched
      return tellsShared && found.exact && shared > 0 ? { ...found, shared } : found
    },
    async begin(id, found) {
      const { type, ...details } = { ...query, matched: found.matched }
      await backend.audit.record({ actor, action: 'bulk.start', type, subject: id, details })
      await config.addBulk({ id, op, filter: { ...filter, allowedTypes }, undoes, toType, actor, ...found })
    },
  })
}

async function countJobs(backend: Backend, query: QueryValues): Promise<Matched | Problem> {
  const parts = await askAllShards(backend, pathWith('/internal/bulk/count', query), () => countOwnJobs(backend, query))
  if (!Array.isArray(parts)) return parts
  return { matched: parts.reduce((sum, { jobs }) => sum + jobs, 0), exact: parts.every(({ isWhole }) => isWhole) }
}

/** It waits for the commands that were sent before it, so the operation that follows finds their jobs too. */
export function countOwnJobs(
  { ownership }: Backend,
  { allowed_types, shared_pauses, ...query }: QueryValues,
): Promise<(Count | null)[]> {
  const { op, filter, undoes } = readBulkRequest(query)
  const deadlineMs = performance.now() + COUNT_MAX_MS
  return askOwnShards(ownership, async (shard) => {
    let jobs = 0
    let after: string | null = ''
    do {
      const search: Search = {
        ...filter,
        allowedTypes: allowed_types,
        bulk: { op, undoes, createdAt: Date.now() },
        findsSharedPauses: shared_pauses !== undefined,
        after,
        countMax: Infinity,
        bytesMax: Infinity,
      }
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

/** Every operation that has not finished, and the latest that have, newest first. */
export async function listBulks(backend: Backend, sender: Sender): Promise<HttpAnswer> {
  const { config } = backend
  await config.catchUp()
  const { requests, results } = config.bulkLog
  const latest = new Set([...results.keys()].slice(-FINISHED_LISTED_MAX))
  const listed = [...requests.values()].filter(
    (bulk) => (latest.has(bulk.id) || !results.has(bulk.id)) && maySee(sender, bulk),
  )
  const bulks = await viewsOf(backend, listed.reverse())
  return Array.isArray(bulks) ? ok({ bulks }) : problemOf(bulks)
}

export async function showBulk(backend: Backend, id: string, sender: Sender): Promise<HttpAnswer> {
  const views = await viewsOf(backend, [await findBulk(backend, id, sender)])
  if (!Array.isArray(views)) return problemOf(views)
  if (views.length === 0) throw bulkNotFound(id)
  return ok(views[0])
}

/** Works even while a shard has no owner. The jobs that have been changed stay so. */
export async function stopBulk(backend: Backend, id: string, sender: Sender): Promise<HttpAnswer> {
  const bulk = await findBulk(backend, id, sender)
  if (!backend.config.bulkLog.results.has(id)) {
    const { type, allowedTypes } = bulk.filter
    const details = { op: bulk.op, allowed_types: allowedTypes ?? undefined }
    await backend.audit.record({
      actor: sender.actor,
      action: 'bulk.stop',
      type: type ?? undefined,
      subject: id,
      details,
    })
    await backend.config.stopBulk(bulk)
  }
  return json(202, JSON.stringify({ id }), { location: `/bulk/${id}` })
}

async function viewsOf(backend: Backend, bulks: readonly Bulk[]): Promise<BulkView[] | Problem> {
  const progresses = await progressesOf(backend, backend.config.bulkLog, bulks, bulkProgress)
  if (!Array.isArray(progresses)) return progresses
  return bulks.flatMap((bulk, index) => {
    const { count, isDone } = progresses[index]!
    return count === null ? [] : viewOfBulk(bulk, count, isDone)
  })
}

async function findBulk({ config }: Backend, id: string, sender: Sender): Promise<Bulk> {
  if (!config.bulkLog.requests.has(id)) await config.catchUp()
  const bulk = config.bulkLog.requests.get(id)
  if (bulk && maySee(sender, bulk)) return bulk
  throw bulkNotFound(id)
}

function maySee({ allowedTypes }: Sender, { filter }: Bulk): boolean {
  return allowsOperation(allowedTypes, filter.type, filter.allowedTypes)
}

function bulkNotFound(id: string): Rejection {
  return new Rejection('not_found', `there is no bulk operation ${quote(id)} among the latest`)
}
