import { DEFAULT_DEMAND_WITHIN, type DemandView, withinLimits } from '../../../model/demand'
import { readDuration } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { invalidField } from '../../../model/rejection'
import { sumByKey } from '../../../model/stats'
import { DAY_MS } from '../../../model/time/duration'
import type { QueryValues } from '../../../protocol/http-query'
import { readDemand, type ShardDemand } from '../../../shard/queries/demand'
import { pathWith } from '../../../support/http-call'
import type { Problem } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

/** By type, for one type or for all that have jobs. */
export async function gatherDemand(backend: Backend, query: QueryValues): Promise<Map<string, DemandView> | Problem> {
  const parts = await askAllShards(backend, pathWith('/internal/demand', query), () => ownDemand(backend, query))
  if (!Array.isArray(parts)) return parts
  const rows = parts.flat()
  const pacedSince = new Map<string, number>()
  for (const row of rows) {
    pacedSince.set(row.type, Math.min(pacedSince.get(row.type) ?? Infinity, row.pacedSince ?? Infinity))
  }
  const sums = sumByKey(rows.map(({ type, due, running, coming, queued }) => [type, { due, running, coming, queued }]))
  const { config, inspector } = backend
  const views = Array.from(sums, async ([type, sum]): Promise<[string, DemandView]> => {
    const settings = config.of(type)
    const { due, running, coming } = withinLimits(sum, {
      ...settings,
      isPaused: settings.isPaused || config.pause.isPaused,
    })
    const queuedSince = due > 0 && sum.queued > 0 ? await inspector.waitingSince(type).catch(() => null) : null
    const since = due > 0 ? Math.min(pacedSince.get(type)!, queuedSince ?? Infinity) : Infinity
    return [
      type,
      { due, running, coming, total: due + running + coming, oldest_due_ms: Math.max(Date.now() - since, 0) },
    ]
  })
  return new Map(await Promise.all(views))
}

export function ownDemand({ ownership }: Backend, { type, within }: QueryValues): Promise<(ShardDemand[] | null)[]> {
  const withinMs = readWithin(within)
  return askOwnShards(ownership, (shard) =>
    shard.query((state) => readDemand(state, state.instant.now + withinMs, type), WAIT_MS),
  )
}

export function readWithin(within = DEFAULT_DEMAND_WITHIN): number {
  const withinMs = readDuration('within', within)
  if (withinMs <= LIMITS.forecastDays * DAY_MS) return withinMs
  throw invalidField('within', `may be up to ${LIMITS.forecastDays} days`)
}
