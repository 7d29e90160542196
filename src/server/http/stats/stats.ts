import { allowsType } from '../../../model/access'
import type { StatsView } from '../../../model/overview'
import {
  addHistograms,
  addTo,
  type Counts,
  noCounts,
  noFlow,
  percentileMs,
  RECENT_MS,
  sumByKey,
  THROUGHPUT,
  totalOf,
} from '../../../model/stats'
import { readStats, type ShardStats, withBalances } from '../../../shard/queries/queries'
import type { HttpAnswer } from '../../../support/http-call'
import { ok, type Problem, problemOf } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import type { Sender } from '../sender'
import { WAIT_MS } from '../timeouts'

export async function answerStats(backend: Backend, { allowedTypes }: Sender): Promise<HttpAnswer> {
  const parts = await allStats(backend)
  if (!Array.isArray(parts)) return problemOf(parts)
  const byType = new Map([...countsByType(parts)].filter(([type]) => allowsType(allowedTypes, type)))
  const flows = sumByKey(parts.flatMap(({ flows }) => flows))
  const lateness = addHistograms(parts.map(({ lateness }) => lateness))
  return ok({
    counts: [...byType.values()].reduce(addTo, noCounts()),
    types: [...byType.keys()]
      .sort()
      .map((type) => ({ type, ...byType.get(type)!, recent: flows.get(type) ?? noFlow() })),
    lateness: {
      window_ms: RECENT_MS,
      dispatched: totalOf(lateness),
      p50_ms: percentileMs(lateness, 0.5),
      p99_ms: percentileMs(lateness, 0.99),
      max_ms: percentileMs(lateness, 1),
    },
    throughput: throughputOf(parts, Date.now()),
  } satisfies StatsView)
}

/** Leaves out the current step, which is incomplete. */
function throughputOf(parts: readonly ShardStats[], now: number): StatsView['throughput'] {
  const { stepMs, stepCount } = THROUGHPUT
  const flows = sumByKey(parts.flatMap(({ throughput }) => throughput))
  const steps = Array.from({ length: stepCount }, (_, index) => {
    const from = now - (now % stepMs) - (stepCount - index) * stepMs
    return { from: new Date(from).toISOString(), ...(flows.get(from) ?? noFlow()) }
  })
  return { step_ms: stepMs, steps }
}

export function countsByType(parts: readonly ShardStats[]): Map<string, Counts> {
  return sumByKey(parts.flatMap(({ counts }) => counts).map(({ type, counts }) => [type, counts] as const))
}

export async function allStats(backend: Backend): Promise<ShardStats[] | Problem> {
  const parts = await askAllShards(backend, '/internal/stats', () => ownStats(backend))
  return Array.isArray(parts) ? withBalances(parts) : parts
}

export function ownStats({ ownership }: Backend): Promise<(ShardStats | null)[]> {
  return askOwnShards(ownership, (shard) => shard.query(readStats, WAIT_MS))
}
