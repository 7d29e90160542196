import type { FailureFilter } from '../../model/controls'
import { readDuration, readId, readTime, readType, refuseUnknown } from '../../model/fields'
import type { FailedRunView } from '../../model/job-view'
import { LIMITS } from '../../model/limits'
import { invalidField, Rejection } from '../../model/rejection'
import { type HttpAnswer, pathWith } from '../../runtime/http-call'
import { quote } from '../../schedule/invalid-value'
import { findFailedRuns, viewOfFailure } from '../../shard/failed-runs'
import { failedKey } from '../../shard/keys'
import type { Found } from '../../shard/queries'
import { json, ok, problemOf } from './answers'
import { type Backend, type QueryValues, WAIT_MS } from './backend'
import { ownStats } from './overview'
import { limitOf, mergePages, readCursor, shareOf } from './pages'
import { askAllShards, askOwnShards } from './peers'

// Failed runs that have not been retried: listing them, and retrying them all.

/** A count that takes longer is given as far as it has come. */
const COUNT_MAX_MS = 15_000
const FILTER_FIELDS = ['type', 'from', 'to', 'error']

function readFilter({ type, from, to, error }: Record<string, unknown>): FailureFilter {
  return {
    type: type == null ? undefined : readType(type),
    from: from == null ? undefined : readTime('from', from),
    to: to == null ? undefined : readTime('to', to),
    error: error == null ? undefined : readId('error', error, LIMITS.errorLength),
  }
}

export async function listDead(backend: Backend, query: QueryValues): Promise<HttpAnswer> {
  const parts = await askAllShards(backend.ownership, pathWith('/internal/dead', query), listOwnDead(backend, query))
  if (!Array.isArray(parts)) return problemOf(parts)
  const keyOf = ({ job_id, scheduled_time }: FailedRunView): string => failedKey(job_id, Date.parse(scheduled_time))
  const { items, cursor } = mergePages(parts, keyOf, limitOf(query))
  return ok({ runs: items, cursor })
}

export function listOwnDead({ ownership }: Backend, query: QueryValues): Promise<(Found<FailedRunView> | null)[]> {
  const [filter, after, countMax] = [readFilter(query), readCursor(query), shareOf(query, ownership.shards.length)]
  if (after !== '' && !after.startsWith(failedKey('', 0)[0]!)) throw invalidField('cursor', 'is of another list')
  return askOwnShards(ownership, async (shard) => {
    const found = await shard.query(({ store }) => findFailedRuns(store, filter, after, countMax), WAIT_MS)
    return found && { items: found.items.map(viewOfFailure), through: found.through }
  })
}

interface Count {
  count: number
  isWhole: boolean
}

export function countOwnDead({ ownership }: Backend, query: Record<string, unknown>): Promise<(Count | null)[]> {
  const filter = readFilter(query)
  const deadlineMs = performance.now() + COUNT_MAX_MS
  return askOwnShards(ownership, async (shard) => {
    let count = 0
    let after: string | null = ''
    while (after !== null && performance.now() < deadlineMs) {
      const from: string = after
      const found = await shard.query(({ store }) => findFailedRuns(store, filter, from), WAIT_MS)
      if (!found) return null
      count += found.items.length
      after = found.through
    }
    return { count, isWhole: after === null }
  })
}

export async function retryDead(backend: Backend, values: Record<string, unknown>): Promise<HttpAnswer> {
  refuseUnknown(values, [...FILTER_FIELDS, 'spread', 'dry_run'])
  const { spread, dry_run: isDry = false } = values
  if (typeof isDry !== 'boolean') throw invalidField('dry_run', `expected true or false, got ${quote(isDry)}`)
  const [filter, spreadMs] = [readFilter(values), spread == null ? 0 : readDuration('spread', spread)]
  const path = pathWith('/internal/dead/count', { ...filter })
  const parts = await askAllShards(backend.ownership, path, countOwnDead(backend, values))
  if (!Array.isArray(parts)) return problemOf(parts)
  const found = {
    matched: parts.reduce((sum, { count }) => sum + count, 0),
    exact: parts.every(({ isWhole }) => isWhole),
  }
  if (isDry) return ok(found)
  const id = await backend.controls.addRedrive({ filter, spreadMs })
  return json(202, JSON.stringify({ id, ...found }), { location: `/dead/retry/${id}` })
}

export async function showRedrive(backend: Backend, id: string): Promise<HttpAnswer> {
  const [parts] = await Promise.all([
    askAllShards(backend.ownership, '/internal/stats', ownStats(backend)),
    backend.controls.catchUp(),
  ])
  if (!Array.isArray(parts)) return problemOf(parts)
  const { offset = -1 } = backend.controls.redrives.find((redrive) => redrive.id === id) ?? {}
  const progresses = parts.map(({ redrives }) => redrives.find((progress) => progress.id === id))
  if (parts.some(({ redriveOffset }, shard) => !progresses[shard] && redriveOffset > offset)) {
    throw new Rejection('not_found', `there is no redrive ${quote(id)} among the latest`)
  }
  const retried = progresses.reduce((sum, progress) => sum + (progress?.retried ?? 0), 0)
  return ok({ id, retried, done: progresses.every((progress) => progress?.isDone) })
}
