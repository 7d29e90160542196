import { errorPattern } from '../../../model/error-pattern'
import { FailureFilter } from '../../../model/failure-filter'
import { LIMITS } from '../../../model/limits'
import { FailureGroupView, FailureGroupsView } from '../../../model/overview'
import { splitLaneName } from '../../../model/target'
import { findFailedRuns } from '../../../shard/queries/failed-runs'
import { pathWith } from '../../../support/http-call'
import { Problem } from '../answers'
import { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

/** Counting stops after this long, and the partial count is returned. */
const COUNT_MAX_MS = 15_000
/** The most groups that are held while counting. Past it, the smaller half is dropped, so that many rare errors cannot hide a common one. */
const GROUPS_KEPT_MAX = 20 * LIMITS.failureGroups

interface FailureCount {
  runs: number
  isWhole: boolean
  /** The largest groups, largest first. Failures in no group are counted only in `runs` and `types`. */
  groups: FailureGroupView[]
  types: [type: string, count: number][]
  /** 0 if no run matches. */
  lastFailedAt: number
}

export async function countFailures(backend: Backend, filter: FailureFilter): Promise<FailureGroupsView | Problem> {
  const path = pathWith('/internal/dead/groups', { ...filter, skip_superseded: filter.skip_superseded && 'true' })
  const parts = await askAllShards(backend, path, () => countOwnFailures(backend, filter))
  if (!Array.isArray(parts)) return parts
  const groups = new Groups()
  const types = new Map<string, number>()
  for (const part of parts) {
    for (const group of part.groups) groups.add(group)
    for (const [type, count] of part.types) types.set(type, (types.get(type) ?? 0) + count)
  }
  const lastFailedAt = Math.max(...parts.map((part) => part.lastFailedAt))
  return {
    matched: parts.reduce((sum, { runs }) => sum + runs, 0),
    exact: parts.every(({ isWhole }) => isWhole),
    last_failed_at: lastFailedAt > 0 ? new Date(lastFailedAt).toISOString() : null,
    types: Array.from(types, ([type, count]) => ({ type, count })),
    groups: groups.largest(LIMITS.failureGroups),
  }
}

export function countOwnFailures({ ownership }: Backend, filter: FailureFilter): Promise<(FailureCount | null)[]> {
  const deadlineMs = performance.now() + COUNT_MAX_MS
  return askOwnShards(ownership, async (shard) => {
    const groups = new Groups()
    const types = new Map<string, number>()
    let [runs, lastFailedAt] = [0, 0]
    let after: string | null = ''
    while (after !== null && performance.now() < deadlineMs) {
      const from: string = after
      const found = await shard.query((state) => findFailedRuns(state, filter, from), WAIT_MS)
      if (!found) return null
      for (const { lane, error, failedAt } of found.items) {
        const [{ type }, at] = [splitLaneName(lane), new Date(failedAt).toISOString()]
        groups.add({ type, pattern: errorPattern(error), count: 1, first_failed_at: at, last_failed_at: at })
        types.set(type, (types.get(type) ?? 0) + 1)
        lastFailedAt = Math.max(lastFailedAt, failedAt)
      }
      runs += found.items.length
      after = found.through
    }
    return {
      runs,
      isWhole: after === null,
      groups: groups.largest(LIMITS.failureGroups),
      types: [...types],
      lastFailedAt,
    }
  })
}

export class Groups {
  private byKey = new Map<string, FailureGroupView>()

  add(more: FailureGroupView): void {
    const group = this.byKey.get(keyOf(more))
    if (!group) {
      if (this.byKey.size >= GROUPS_KEPT_MAX) {
        this.byKey = new Map(this.largest(GROUPS_KEPT_MAX / 2).map((kept) => [keyOf(kept), kept]))
      }
      this.byKey.set(keyOf(more), more)
      return
    }
    group.count += more.count
    if (more.first_failed_at < group.first_failed_at) group.first_failed_at = more.first_failed_at
    if (more.last_failed_at > group.last_failed_at) group.last_failed_at = more.last_failed_at
  }

  largest(countMax: number): FailureGroupView[] {
    return [...this.byKey.values()].sort((left, right) => right.count - left.count).slice(0, countMax)
  }
}

function keyOf({ type, pattern }: FailureGroupView): string {
  return `${type} ${pattern}`
}
