import { allowsOperation, refuseOtherType } from '../../../model/access'
import { type FailureFilter, readFailureFilter, readRedriveRequest } from '../../../model/failure-filter'
import type { FailedRunView } from '../../../model/job-view'
import { invalidField, Rejection } from '../../../model/rejection'
import { formatDuration } from '../../../model/time/duration'
import type { QueryValues } from '../../../protocol/http-query'
import { failedKey } from '../../../shard/format/keys'
import { findFailedRuns, viewsOfFailures } from '../../../shard/queries/failed-runs'
import type { Found, Query } from '../../../shard/queries/queries'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { quote } from '../../../support/invalid-value'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { progressesOf, redriveProgress } from '../operation-progress'
import { startOperation } from '../operation-start'
import { limitOf, mergePages, readCursor, shareOf } from '../pages'
import { askAllShards, askOwnShards } from '../peers'
import type { Sender } from '../sender'
import { WAIT_MS } from '../timeouts'
import { countFailures, findGroups } from './failure-groups'

// Failed runs that have not been retried: listing them, and retrying them all.

export async function listDead(backend: Backend, query: QueryValues): Promise<HttpAnswer> {
  const parts = await askAllShards(backend, pathWith('/internal/dead', query), () => listOwnDead(backend, query))
  if (!Array.isArray(parts)) return problemOf(parts)
  const keyOf = ({ job_id, scheduled_time }: FailedRunView): string => failedKey(job_id, Date.parse(scheduled_time))
  const { items, cursor } = mergePages(parts, keyOf, limitOf(query))
  return ok({ runs: items, cursor })
}

export function listOwnDead({ ownership }: Backend, query: QueryValues): Promise<(Found<FailedRunView> | null)[]> {
  const [filter, after, countMax] = [
    readFailureFilter(query),
    readCursor(query),
    shareOf(query, ownership.shards.length),
  ]
  if (after !== '' && !after.startsWith(failedKey('', 0)[0]!)) throw invalidField('cursor', 'is of another list')
  const find: Query<Found<FailedRunView>> = async (state) => {
    const { items, through } = await findFailedRuns(state, filter, after, countMax)
    return { items: await viewsOfFailures(state, items), through }
  }
  return askOwnShards(ownership, (shard) => shard.query(find, WAIT_MS))
}

export async function groupDead(backend: Backend, query: QueryValues): Promise<HttpAnswer> {
  const failures = await findGroups(backend, readFailureFilter(query))
  return 'code' in failures ? problemOf(failures) : ok(failures)
}

export async function retryDead(
  backend: Backend,
  values: Record<string, unknown>,
  sender: Sender,
): Promise<HttpAnswer> {
  const { actor, allowedTypes } = sender
  const { filter, spreadMs, isDryRun } = readRedriveRequest(values)
  if (filter.type !== undefined) refuseOtherType(allowedTypes, filter.type)
  filter.allowed_types = allowedTypes ?? undefined
  return startOperation(backend, {
    log: backend.config.redriveLog,
    path: '/dead/retry',
    sender,
    values,
    isDryRun,
    count: () => countFailures(backend, filter),
    async begin(id, found) {
      const details = { ...auditedFilter(filter), spread: formatDuration(spreadMs), matched: found.matched }
      await backend.audit.record({ actor, action: 'redrive.start', type: filter.type, subject: id, details })
      await backend.config.addRedrive({ id, filter, spreadMs, ...found })
    },
  })
}

/** A part of an error can quote a payload, so the audit log says only that there was one. */
function auditedFilter({ from, to, error, pattern, job_id, skip_superseded, allowed_types }: FailureFilter): object {
  const timeOf = (time: number | undefined): string | undefined => (time === undefined ? time : new Date(time).toJSON())
  const by_error = (error ?? pattern) !== undefined
  return {
    from: timeOf(from),
    to: timeOf(to),
    job_id,
    by_error,
    skip_superseded: skip_superseded ?? false,
    allowed_types,
  }
}

export async function showRedrive(backend: Backend, id: string, { allowedTypes }: Sender): Promise<HttpAnswer> {
  const { config } = backend
  if (!config.redriveLog.requests.has(id)) await config.catchUp()
  const redrive = config.redriveLog.requests.get(id)
  const isVisible = redrive && allowsOperation(allowedTypes, redrive.filter.type, redrive.filter.allowed_types)
  const progresses = await progressesOf(backend, config.redriveLog, isVisible ? [redrive] : [], redriveProgress)
  if (!Array.isArray(progresses)) return problemOf(progresses)
  const [progress] = progresses
  if (progress?.count == null) throw new Rejection('not_found', `there is no redrive ${quote(id)} among the latest`)
  return ok({ id, retried: progress.count, done: progress.isDone })
}
