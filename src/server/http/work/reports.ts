import { LEASE_MS } from '../../../claiming/lease'
import type { OutgoingRecord } from '../../../kafka/log-records'
import type { Report } from '../../../model/events'
import { shardOf } from '../../../protocol/partition'
import { encodeEvent } from '../../../protocol/records'
import type { AttemptNews } from '../../work/remote-workers'
import type { Backend } from '../backend'
import { askPeer } from '../peers'
import { shardServing } from './serving'

const NEWS_TIMEOUT_MS = 1000

/** Resolves, once Kafka has the reports, to the tokens among the heartbeats that are no longer wanted. */
export async function takeReports(backend: Backend, type: string, reports: Report[], host: string): Promise<string[]> {
  const { log, names, config, statusEncoder } = backend
  const now = Date.now()
  const byShard: OutgoingRecord[][] = []
  const news: AttemptNews = { alive: [], ended: [], workers: [], host }
  for (const report of reports) {
    const isAlive = report.event === 'attempt.heartbeat'
    const records = (byShard[shardOf(report.job_id, config.shardCount)] ??= [])
    records.push(encodeEvent(completed(report, type, now), statusEncoder))
    news[isAlive ? 'alive' : 'ended'].push(report.token)
    if (isAlive && report.owner && !news.workers.includes(report.owner)) news.workers.push(report.owner)
  }
  await Promise.all(byShard.map((records, partition) => log.append({ topic: names.status, partition, records })))
  // The reports are safe, so they are acknowledged even if nobody hears this. The next heartbeats make up for it.
  return tell(backend, type, news).catch(() => [])
}

/** In this order, a success takes the shard's short cut for the usual report. */
function completed(report: Report, type: string, now: number): Report {
  const { event, job_id, at = now, scheduled_time, attempt, token, owner, started_at, duration_ms } = report
  const first = { event, job_id, type, at, scheduled_time, attempt, token, owner, started_at, duration_ms }
  return Object.assign(first, report, { type, at, lease_ms: event === 'attempt.heartbeat' ? LEASE_MS : undefined })
}

async function tell(backend: Backend, type: string, news: AttemptNews): Promise<string[]> {
  const { ownership, claims } = backend
  if (claims.serves(type)) return claims.hear(type, news)
  const url = ownership.ownerUrl(shardServing(ownership, type))
  const call = { method: 'POST', path: `/internal/work/${type}/news`, body: JSON.stringify(news) }
  return url === undefined ? [] : askPeer(backend, url, { ...call, timeoutMs: NEWS_TIMEOUT_MS })
}
