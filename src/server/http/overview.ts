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
import { readStats, type ShardStats } from '../../shard/queries'
import type { Shard } from '../../shard/shard'
import { ok, problemOf } from './answers'
import { type Backend, WAIT_MS } from './backend'
import { askAllShards, askOwnShards, askPeer } from './peers'

/** Short, since whoever asks about the cluster wants to know most when part of it is away. */
const ROLES_TIMEOUT_MS = 2000

export async function answerStats(backend: Backend): Promise<HttpAnswer> {
  const parts = await askAllShards(backend.ownership, '/internal/stats', ownStats(backend))
  if (!Array.isArray(parts)) return problemOf(parts)
  const byType = countsByType(parts)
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

export function countsByType(parts: readonly ShardStats[]): Map<string, Counts> {
  const byType = new Map<string, Counts>()
  for (const { type, counts } of parts.flatMap(({ counts }) => counts)) {
    byType.set(type, addCounts(byType.get(type) ?? noCounts(), counts))
  }
  return byType
}

export function ownStats({ ownership }: Backend): Promise<(ShardStats | null)[]> {
  return askOwnShards(ownership, (shard) => shard.query(readStats, WAIT_MS))
}

type Roles = (Pick<Shard, 'role' | 'isServing' | 'isWarm'> & { watermark: number | null })[]

export function ownRoles({ ownership }: Backend): Promise<Roles> {
  return Promise.all(
    ownership.shards.map(async (shard) => {
      const { role, isServing, isWarm } = shard
      const watermark = isServing
        ? await shard.query(({ core }) => core.checkpoint.watermark, ROLES_TIMEOUT_MS / 2)
        : null
      return { role, isServing, isWarm, watermark }
    }),
  )
}

export async function answerCluster(backend: Backend): Promise<HttpAnswer> {
  const { ownership, names, settings } = backend
  const call = { method: 'GET', path: '/internal/roles', timeoutMs: ROLES_TIMEOUT_MS }
  const servers = await Promise.all(
    ownership.urls.map(async (url) => ({
      url,
      roles: url === ownership.url ? await ownRoles(backend) : await askPeer<Roles>(url, call).catch(() => null),
    })),
  )
  const watermarks = ownership.shards.map(
    (_, shard) => servers.flatMap(({ roles }) => roles?.[shard]?.watermark ?? [])[0] ?? NaN,
  )
  return ok({
    namespace: names.namespace,
    encoding: settings.encoding,
    // One that is unknown makes an invalid date, which is written as null.
    watermark: new Date(Math.min(...watermarks)),
    servers: servers.map(({ url, roles }) => ({ url, reachable: roles !== null })),
    shards: ownership.shards.map((_, shard) => {
      const owner = ownership.ownerUrl(shard) ?? null
      return {
        shard,
        owner,
        serving: servers.some(({ url, roles }) => url === owner && roles?.[shard]?.isServing),
        watermark: new Date(watermarks[shard]!),
        standbys: servers.flatMap(({ url, roles }) =>
          roles?.[shard]?.role === 'standby' ? { url, warm: roles[shard].isWarm } : [],
        ),
      }
    }),
  })
}
