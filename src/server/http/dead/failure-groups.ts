import { LIMITS } from '../../../model/limits'
import { errorPattern, type FailureFilter } from '../../../model/live-config'
import type { FailureGroupView } from '../../../model/overview'
import { findFailedRuns, viewOfFailure } from '../../../shard/queries/failed-runs'
import { pathWith } from '../../../support/http-call'
import type { Problem } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

/** Counting stops after this long, and the partial count is returned. */
const COUNT_MAX_MS = 15_000

interface FailureCount {
  runs: number
  isWhole: boolean
  /** Largest first. Failures beyond the limit on groups are counted only in `runs`. */
  groups: FailureGroupView[]
}

export async function countFailures(backend: Backend, filter: FailureFilter): Promise<FailureCount | Problem> {
  const parts = await askAllShards(
    backend,
    pathWith('/internal/dead/groups', { ...filter }),
    countOwnFailures(backend, filter),
  )
  if (!Array.isArray(parts)) return parts
  const groups = new Groups()
  for (const group of largestFirst(parts.flatMap(({ groups }) => groups))) groups.add(group)
  return {
    runs: parts.reduce((sum, { runs }) => sum + runs, 0),
    isWhole: parts.every(({ isWhole }) => isWhole),
    groups: groups.all(),
  }
}

export function countOwnFailures({ ownership }: Backend, filter: FailureFilter): Promise<(FailureCount | null)[]> {
  const deadlineMs = performance.now() + COUNT_MAX_MS
  return askOwnShards(ownership, async (shard) => {
    const groups = new Groups()
    let runs = 0
    let after: string | null = ''
    while (after !== null && performance.now() < deadlineMs) {
      const from: string = after
      const found = await shard.query(({ store }) => findFailedRuns(store, filter, from), WAIT_MS)
      if (!found) return null
      for (const { type, error, failed_at } of found.items.map(viewOfFailure)) {
        groups.add({
          type,
          pattern: errorPattern(error),
          count: 1,
          first_failed_at: failed_at,
          last_failed_at: failed_at,
        })
      }
      runs += found.items.length
      after = found.through
    }
    return { runs, isWhole: after === null, groups: groups.all() }
  })
}

class Groups {
  private readonly byKey = new Map<string, FailureGroupView>()

  add(more: FailureGroupView): void {
    const key = `${more.type} ${more.pattern}`
    const group = this.byKey.get(key)
    if (!group) {
      if (this.byKey.size < LIMITS.failureGroups) this.byKey.set(key, more)
      return
    }
    group.count += more.count
    if (more.first_failed_at < group.first_failed_at) group.first_failed_at = more.first_failed_at
    if (more.last_failed_at > group.last_failed_at) group.last_failed_at = more.last_failed_at
  }

  all(): FailureGroupView[] {
    return largestFirst([...this.byKey.values()])
  }
}

function largestFirst(groups: FailureGroupView[]): FailureGroupView[] {
  return groups.sort((left, right) => right.count - left.count)
}
