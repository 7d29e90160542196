// The facts that the health checks work from, and helpers for reading them.
import type { CalendarsByName } from '../../model/calendars'
import type { TypeConfig } from '../../model/live-config'
import type { WorkersView } from '../../model/overview'
import type { ServerSettings } from '../../model/server-settings'
import { type Counts, sumByKey } from '../../model/stats'
import type { RejectedPage } from '../../namespace/rejected-topic'
import type { Names } from '../../protocol/names'
import type { ShardHealth, Vitals } from '../../shard/health'
import type { OverdueJob } from '../../shard/queries/alerts'
import type { HeldBackJobs } from '../../shard/queries/held-back-jobs'
import type { MisreadZone } from '../../shard/queries/zone-audit'
import type { TopicInspection } from './cluster-inspector'

/** How a server has been started. */
export interface ServerSetup {
  zone: string | null
  /** `flags` is for --token with no --access. */
  access: 'open' | 'flags' | 'file'
  isOnLoopback: boolean
  hasTls: boolean
  hasTlsToKafka: boolean
  /** When its metrics were last asked for. */
  scrapedAt: number | null
  faults: { file: string | null; issuer: string | null }
}

/** What a server says about itself. */
export interface ServerReport {
  version: string
  clockSkewMs: number | null
  kafkaError: string | null
  shards: ShardHealth[]
  setup: ServerSetup
  misreadZones?: MisreadZone[]
  /** For each shard that it owns. */
  heldBack?: HeldBackJobs[]
  overdue?: OverdueJob[]
  /** By shard: what it knew when it last answered, if the server has lost Kafka since. */
  lastVitals?: (Vitals | null)[]
}

export interface Facts {
  names: Names
  now: number
  /** A report is null if its server did not answer. */
  servers: { url: string; report: ServerReport | null }[]
  /** The URL of each shard's owner, according to the group's assignment. */
  owners: (string | undefined)[]
  standbyCount: number
  /** Whether the whole namespace is. */
  isPaused: boolean
  config: ReadonlyMap<string, TypeConfig>
  calendars: CalendarsByName
  serverSettings: ServerSettings
  /** An Error if no request to Kafka has succeeded yet. */
  workers: WorkersView[] | Error
  topics: TopicInspection | Error
  /** Of the last hour. */
  refusals: RejectedPage | Error
  /** By subject: why one of those three is what was last known, and not fresh. */
  outdated?: Record<string, Error | null>
}

export function ownersHealth({ owners, servers }: Facts): (ShardHealth | undefined)[] {
  return owners.map((owner, shard) => servers.find(({ url }) => url === owner)?.report?.shards[shard])
}

export function vitalsOf(facts: Facts): (Vitals | null | undefined)[] {
  const lastOf = (shard: number): Vitals | undefined =>
    facts.servers.flatMap(({ report }) => report?.lastVitals?.[shard] ?? [])[0]
  return ownersHealth(facts).map((health, shard) => health?.vitals ?? lastOf(shard))
}

/** The shards whose measure has reached the threshold, and the highest measure. Null if there are none. */
export function worstOf(
  facts: Facts,
  measure: (vitals: Vitals, health: ShardHealth) => number,
  thresholdMs: number,
): { shards: number[]; ms: number } | null {
  const values = ownersHealth(facts).map((health) => (health?.vitals ? measure(health.vitals, health) : 0))
  const shards = values.flatMap((ms, shard) => (ms >= thresholdMs ? shard : []))
  return shards.length > 0 ? { shards, ms: Math.max(...values) } : null
}

export function shardsBy<Item>(items: Item[], stateOf: (item: Item) => string | null): Map<string, number[]> {
  const groups = new Map<string, number[]>()
  for (const [shard, state] of items.map(stateOf).entries()) {
    if (state !== null) groups.set(state, [...(groups.get(state) ?? []), shard])
  }
  return groups
}

const SHARDS_NAMED_MAX = 6

export function shardsAre(shards: number[]): string {
  if (shards.length === 1) return `Shard ${shards[0]} is`
  return shards.length > SHARDS_NAMED_MAX ? `${shards.length} shards are` : `Shards ${shards.join(', ')} are`
}

export function countsByType(facts: Facts): Map<string, Counts> {
  const rows = vitalsOf(facts).flatMap((vitals) => vitals?.counts ?? [])
  return sumByKey(rows.map(({ type, counts }): [string, Counts] => [type, counts]))
}

/** The dashboard folds away all but the first finding of a kind, so that one must matter most. Ties go by name. */
export function largestFirst<Value>(
  named: Iterable<[string, Value]>,
  sizeOf: (value: Value) => number,
): [string, Value][] {
  return [...named].sort(
    ([leftName, left], [rightName, right]) => sizeOf(right) - sizeOf(left) || (leftName < rightName ? -1 : 1),
  )
}
