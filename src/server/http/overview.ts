import {
  addCounts,
  addHistograms,
  type Counts,
  LATENESS_WINDOW_MS,
  noCounts,
  percentileMs,
  totalOf,
} from '../../model/stats'
import type { HttpAnswer } from '../../runtime/http-call'
import type { ShardStats } from '../../shard/queries'
import type { Shard } from '../../shard/shard'
import { ok, problemOf } from './answers'
import { type Backend, WAIT_MS } from './backend'
import { askAllShards, askOwnShards, askPeer } from './peers'

/** Short, since whoever asks about the cluster wants to know most when part of it is away. */
const ROLES_TIMEOUT_MS = 2000

export async function answerStats(backend: Backend): Promise<HttpAnswer> {
  const parts = await askAllShards(backend.ownership, '/internal/stats', ownStats(backend))
  if (!Array.isArray(parts)) return problemOf(parts)
  const byType = new Map<string, Counts>()
  for (const { type, counts } of parts.flatMap(({ counts }) => counts)) {
    byType.set(type, addCounts(byType.get(type) ?? noCounts(), counts))
  }
  const lateness = addHistograms(parts.map(({ lateness }) => lateness))
  return ok({
    counts: [...byType.values()].reduce(addCounts, noCounts()),
    types: [...byType.keys()].sort().map((type) => ({ type, ...byType.get(type) })),
    lateness: {
      window_ms: LATENESS_WINDOW_MS,
      dispatched: totalOf(lateness),
      p50_ms: percentileMs(lateness, 0.5),
      p99_ms: percentileMs(lateness, 0.99),
      max_ms: percentileMs(lateness, 1),
    },
  })
}

export function ownStats({ ownership }: Backend): Promise<(ShardStats | null)[]> {
  return askOwnShards(ownership, (shard) => shard.stats(WAIT_MS))
}

type Roles = Pick<Shard, 'role' | 'isServing' | 'isWarm'>[]

export function ownRoles({ ownership }: Backend): Roles {
  return ownership.shards.map(({ role, isServing, isWarm }) => ({ role, isServing, isWarm }))
}

export async function answerCluster(backend: Backend): Promise<HttpAnswer> {
  const { ownership, names, settings } = backend
  const call = { method: 'GET', path: '/internal/roles', timeoutMs: ROLES_TIMEOUT_MS }
  const servers = await Promise.all(
    ownership.urls.map(async (url) => ({
      url,
      roles: url === ownership.url ? ownRoles(backend) : await askPeer<Roles>(url, call).catch(() => null),
    })),
  )
  return ok({
    namespace: names.namespace,
    encoding: settings.encoding,
    servers: servers.map(({ url, roles }) => ({ url, reachable: roles !== null })),
    shards: ownership.shards.map((_, shard) => {
      const owner = ownership.ownerUrl(shard) ?? null
      return {
        shard,
        owner,
        serving: servers.some(({ url, roles }) => url === owner && roles?.[shard]?.isServing),
        standbys: servers.flatMap(({ url, roles }) =>
          roles?.[shard]?.role === 'standby' ? { url, warm: roles[shard].isWarm } : [],
        ),
      }
    }),
  })
}
