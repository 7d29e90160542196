import { runKey } from '../../../model/events'
import type { FailureFilter } from '../../../model/failure-filter'
import type { FailureGroupsView } from '../../../model/overview'
import { splitLaneName } from '../../../model/target'
import { findFailedRuns } from '../../../shard/queries/failed-runs'
import { pauses } from '../../../support/event-loop'
import { groupFailures, largestGroups, type Pass, PassTally } from '../../failure-grouping/grouping'
import type { TallyParts } from '../../failure-grouping/tally'
import type { Problem } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

/** A pass stops after this long, and the partial count is returned. Two of them fit in a client's timeout. */
const PASS_MAX_MS = 12_000

export interface CountRequest {
  filter: FailureFilter
  /** Without it, runs are counted only by type. */
  pass?: Pass
}

interface TypeCount {
  type: string
  count: number
  firstFailedAt: number
  lastFailedAt: number
}

interface ShardCount {
  isWhole: boolean
  types: TypeCount[]
  tally: TallyParts
}

export async function countFailures(
  backend: Backend,
  filter: FailureFilter,
): Promise<Pick<FailureGroupsView, 'matched' | 'exact'> | Problem> {
  const counts = await countOnAllShards(backend, { filter })
  if (!Array.isArray(counts)) return counts
  const { matched, exact } = totalsOf(counts)
  return { matched, exact }
}

export async function findGroups(backend: Backend, filter: FailureFilter): Promise<FailureGroupsView | Problem> {
  if (filter.pattern !== undefined) return findGroupsOfPattern(backend, filter, filter.pattern)
  let last = [] as ShardCount[] | Problem
  const groups = await groupFailures(async (pass) => {
    last = await countOnAllShards(backend, { filter, pass })
    return Array.isArray(last) ? last.map(({ tally }) => tally) : []
  })
  return Array.isArray(last) ? { ...totalsOf(last), groups } : last
}

/** These runs are a group already. A pattern that was mined from them alone could cover others too. */
async function findGroupsOfPattern(
  backend: Backend,
  filter: FailureFilter,
  pattern: string,
): Promise<FailureGroupsView | Problem> {
  const counts = await countOnAllShards(backend, { filter })
  if (!Array.isArray(counts)) return counts
  const groups = byType(counts).map(({ type, count, firstFailedAt, lastFailedAt }) => ({
    type,
    pattern,
    count,
    first_failed_at: new Date(firstFailedAt).toISOString(),
    last_failed_at: new Date(lastFailedAt).toISOString(),
  }))
  return { ...totalsOf(counts), groups: largestGroups(groups) }
}

function countOnAllShards(backend: Backend, request: CountRequest): Promise<ShardCount[] | Problem> {
  const call = { method: 'POST', path: '/internal/dead/count', body: JSON.stringify(request) }
  return askAllShards(backend, call, () => countOnOwnShards(backend, request))
}

export function countOnOwnShards(
  { ownership }: Backend,
  { filter, pass }: CountRequest,
): Promise<(ShardCount | null)[]> {
  const pause = pauses()
  const deadlineMs = performance.now() + PASS_MAX_MS
  return askOwnShards(ownership, async (shard) => {
    const tally = new PassTally(pass ?? [])
    const types = new Map<string, TypeCount>()
    let after: string | null = ''
    while (after !== null && performance.now() < deadlineMs) {
      const from: string = after
      const found = await shard.query((state) => findFailedRuns(state, filter, from), WAIT_MS)
      if (!found) return null
      for (const { lane, row, error, failedAt } of found.items) {
        await pause()
        const { type } = splitLaneName(lane)
        addCount(types, { type, count: 1, firstFailedAt: failedAt, lastFailedAt: failedAt })
        if (pass) tally.add({ type, runKey: runKey(row.jobId, row.scheduledTime), error, failedAt })
      }
      after = found.through
    }
    return { isWhole: after === null, types: [...types.values()], tally: tally.parts() }
  })
}

function totalsOf(counts: readonly ShardCount[]): Omit<FailureGroupsView, 'groups'> {
  const types = byType(counts)
  const lastFailedAt = Math.max(...types.map(({ lastFailedAt }) => lastFailedAt))
  return {
    matched: types.reduce((sum, { count }) => sum + count, 0),
    exact: counts.every(({ isWhole }) => isWhole),
    last_failed_at: types.length > 0 ? new Date(lastFailedAt).toISOString() : null,
    types: types.map(({ type, count }) => ({ type, count })),
  }
}

function byType(counts: readonly ShardCount[]): TypeCount[] {
  const types = new Map<string, TypeCount>()
  for (const count of counts.flatMap(({ types }) => types)) addCount(types, count)
  return [...types.values()].sort((left, right) => (left.type < right.type ? -1 : 1))
}

function addCount(types: Map<string, TypeCount>, more: TypeCount): void {
  const { count, firstFailedAt, lastFailedAt } = types.get(more.type) ?? { ...more, count: 0 }
  types.set(more.type, {
    type: more.type,
    count: count + more.count,
    firstFailedAt: Math.min(firstFailedAt, more.firstFailedAt),
    lastFailedAt: Math.max(lastFailedAt, more.lastFailedAt),
  })
}
