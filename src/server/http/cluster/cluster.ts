// The state of the servers and their shards. These routes answer even when part of the cluster is unavailable, which is
// when they matter most.
import type { ClusterView } from '../../../model/overview'
import { formatDuration } from '../../../model/time/duration'
import type { Vitals } from '../../../shard/health'
import { findOverdueJobs, findWatchedJobs, type OverdueJob, type WatchedJob } from '../../../shard/queries/alerts'
import { findHeldBackJobs, type HeldBackJobs } from '../../../shard/queries/held-back-jobs'
import type { MisreadZone } from '../../../shard/queries/zone-audit'
import type { Shard } from '../../../shard/shard'
import { within } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { readPackageInfo } from '../../../support/package-files'
import type { ServerReport } from '../../health/facts'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { askOwnShards, askPeer } from '../peers'

const REPORT_TIMEOUT_MS = 2000

export function reportOf({ ownership, clockWatch, setup }: Backend): ServerReport {
  return {
    version: readPackageInfo().version,
    clockSkewMs: clockWatch.skewMs,
    kafkaError: clockWatch.kafkaError,
    shards: ownership.shards.map((shard) => shard.health()),
    setup: setup(),
  }
}

/** A watermark is a guarantee, so it comes only from a shard that has confirmed that it is still the owner. */
type FullReport = ServerReport & { watermarks: (number | null)[] }

/** What each shard last found wrong with its jobs. That is still so while the shard waits for Kafka and cannot answer. */
const lastFaults = new WeakMap<
  Shard,
  { zones: MisreadZone[]; heldBack: HeldBackJobs; overdue: OverdueJob[]; vitals: Vitals | null }
>()

export async function ownReport(backend: Backend): Promise<FullReport> {
  const { ownership, clockWatch } = backend
  const served = await askOwnShards(ownership, async (shard) => {
    if (!shard.isServing) return null
    const answer = await shard.query(
      async (state) => ({
        watermark: state.core.checkpoint.watermark,
        zones: await shard.zoneAudit.find(state.store),
        heldBack: await findHeldBackJobs(state),
        overdue: await findOverdueJobs(state),
      }),
      REPORT_TIMEOUT_MS / 2,
    )
    if (answer) lastFaults.set(shard, { ...answer, vitals: shard.health().vitals })
    return answer ?? { ...lastFaults.get(shard), watermark: null }
  })
  // A shard that is cut off from Kafka for long stops serving. What it knew holds until another server takes it over.
  const answers = ownership.shards.map((shard, index) => {
    if ((ownership.ownerUrl(index) ?? ownership.url) !== ownership.url) lastFaults.delete(shard)
    return served[index] ?? (clockWatch.kafkaError === null ? null : { ...lastFaults.get(shard), watermark: null })
  })
  return {
    ...reportOf(backend),
    watermarks: answers.map((answer) => answer?.watermark ?? null),
    misreadZones: answers.flatMap((answer) => answer?.zones ?? []),
    heldBack: answers.flatMap((answer) => answer?.heldBack ?? []),
    overdue: answers.flatMap((answer) => answer?.overdue ?? []),
    lastVitals:
      clockWatch.kafkaError === null ? [] : ownership.shards.map((shard) => lastFaults.get(shard)?.vitals ?? null),
  }
}

/** Those of this server's shards that answer. */
export async function ownWatchedJobs({ ownership }: Backend): Promise<WatchedJob[]> {
  const answers = await askOwnShards(ownership, async (shard) =>
    shard.isServing ? shard.query(findWatchedJobs, REPORT_TIMEOUT_MS / 2) : null,
  )
  return answers.flatMap((jobs) => jobs ?? [])
}

export function allReports(backend: Backend): Promise<{ url: string; report: FullReport | null }[]> {
  const { ownership } = backend
  const call = { method: 'GET', path: '/internal/report', timeoutMs: REPORT_TIMEOUT_MS }
  return Promise.all(
    ownership.urls.map(async (url) => ({
      url,
      report: await (url === ownership.url
        ? ownReport(backend)
        : askPeer<FullReport>(backend, url, call).catch(() => null)),
    })),
  )
}

export async function answerCluster(backend: Backend): Promise<HttpAnswer> {
  const { ownership, names, settings, config } = backend
  const [servers, backup] = await Promise.all([
    allReports(backend),
    within(REPORT_TIMEOUT_MS, backend.inspector.backup()),
  ])
  const watermarks = ownership.shards.map(
    (_, shard) => servers.flatMap(({ report }) => report?.watermarks[shard] ?? [])[0] ?? NaN,
  )
  // An unknown watermark is NaN, which makes an invalid date, for which `toJSON` returns null.
  const timeOf = (time: number): string | null => new Date(time).toJSON()
  return ok({
    namespace: names.namespace,
    format: config.format,
    encoding: settings.encoding,
    retention: formatDuration(config.serverSettings.retentionMs),
    watermark: timeOf(Math.min(...watermarks)),
    servers: servers.map(({ url, report }) => ({
      url,
      reachable: report !== null,
      version: report?.version ?? null,
      zone: report?.setup.zone ?? null,
      clock_skew_ms: report?.clockSkewMs ?? null,
    })),
    last_backup: backup && !(backup instanceof Error) ? { at: timeOf(backup.at)!, followed: backup.isFollowed } : null,
    departed: Object.entries(ownership.departures.recent(config.departures, ownership.urls, Date.now())).map(
      ([url, at]) => ({ url, left_at: timeOf(at)! }),
    ),
    shards: ownership.shards.map((_, shard) => {
      const owner = ownership.ownerUrl(shard) ?? null
      const { vitals, restore } = servers.find(({ url }) => url === owner)?.report?.shards[shard] ?? {}
      return {
        shard,
        owner,
        serving: Boolean(vitals),
        restored: restore?.share ?? null,
        watermark: timeOf(watermarks[shard]!),
        command_lag: vitals?.commandLag.offsets ?? null,
        standbys: servers.flatMap(({ url, report }) => {
          const health = report?.shards[shard]
          return health?.role === 'standby' ? { url, warm: health.isWarm, restored: health.restore?.share ?? null } : []
        }),
      }
    }),
  } satisfies ClusterView)
}
