// Questions about a whole shard. They are asked between steps, when the core and the store agree with Kafka.
import type { JobFilter } from '../../model/bulk'
import { recurs } from '../../model/definition'
import type { Definition } from '../../model/job-fields'
import type { Store } from '../../store/store'
import type { Core } from '../core/core'
import { type BulkTerms, fitsJob, sharesPause } from '../core/job/ops/bulk'
import type { BulkProgress, RedriveProgress, Tally } from '../core/persist/checkpoint'
import { loadJob, markRunningAttempts } from '../core/persist/load'
import type { CalendarCount, TypeCounts } from '../core/persist/stored'
import type { Instant } from '../core/queue/rows'
import { completeHeads } from '../format/heads'
import { jobIdOf, jobRange } from '../format/keys'
import { JOB } from '../format/values'
import type { Activity, RecentActivity } from './activity'

export interface ShardState {
  core: Core
  store: Store
  activity: Activity
  instant: Instant
}

/** What most queries need. */
export type QueryState = Pick<ShardState, 'core' | 'store' | 'instant'>

export type Query<Answer> = (state: ShardState) => Promise<Answer> | Answer

export interface ShardStats extends RecentActivity {
  counts: TypeCounts[]
  redrives: Pick<RedriveProgress, 'id' | 'retried' | 'isDone'>[]
  redriveOffset: number
  bulks: BulkProgress[]
  bulkOffset: number
  calendarCounts: CalendarCount[]
  /** See `PruningProgress.balance`. */
  balance: Tally | null
}

export function readStats({ core, activity, instant }: ShardState): ShardStats {
  const { redrives, redriveOffset, bulks, bulkOffset, pruning } = core.checkpoint
  return {
    counts: core.jobCounts.rows(),
    ...activity.recent(instant.now),
    redrives: redrives.map(({ id, retried, isDone }) => ({ id, retried, isDone })),
    redriveOffset,
    bulks: bulks.map((progress) => ({ ...progress })),
    bulkOffset,
    calendarCounts: core.calendarCounts.rows(),
    balance: pruning && {
      counts: pruning.balance.counts.map(({ type, counts }) => ({ type, counts: { ...counts } })),
      calendarCounts: pruning.balance.calendarCounts.map((row) => ({ ...row })),
    },
  }
}

/** Adds the counts that are on their way between shards. A shard drops its balance only once none are. */
export function withBalances(parts: ShardStats[]): ShardStats[] {
  if (parts.some(({ balance }) => !balance)) return parts
  return parts.map((part) => ({
    ...part,
    counts: [...part.counts, ...part.balance!.counts],
    calendarCounts: [...part.calendarCounts, ...part.balance!.calendarCounts],
  }))
}

export interface Search extends JobFilter {
  /** Set if the search is for a bulk operation. */
  bulk?: BulkTerms
  /** The operation's own scan also needs the jobs whose pause it shares, which a count leaves out. */
  findsSharedPauses?: boolean
  /** Tests of a job's definition that only a list has. */
  recurring?: boolean
  parent?: string
  waitsFor?: string
  /** The name of the calendar. */
  calendar?: string
  /** Whether a run has missed its `alert_after`. */
  overdue?: boolean
  after: string
  countMax: number
  /** Of the jobs that are found, payloads included. */
  bytesMax: number
}

export interface Found<Item> {
  items: Item[]
  /** The last id that was looked at, or null if there are no more. */
  through: string | null
}

/** About 2,000 heads, which hold dispatch up for some milliseconds. */
const SCAN_BYTES_MAX = 256 * 1024
const HEAD_BYTES = 150

function hasWantedDefinition({ recurring, parent, waitsFor, calendar }: Search, definition: Definition): boolean {
  if (recurring !== undefined && recurring !== recurs(definition)) return false
  return (
    (parent ?? definition.parent) === definition.parent &&
    (calendar ?? definition.calendar) === definition.calendar &&
    (waitsFor === undefined || definition.after?.includes(waitsFor) === true)
  )
}

export async function findJobIds(
  { core, store }: Pick<ShardState, 'core' | 'store'>,
  search: Search,
): Promise<Found<string>> {
  const { statuses, type, prefix, after, countMax, bytesMax, recurring, parent, waitsFor, calendar, overdue } = search
  const scanBytes =
    (statuses ?? type ?? recurring ?? parent ?? waitsFor ?? calendar ?? overdue) != null
      ? SCAN_BYTES_MAX
      : Math.min(SCAN_BYTES_MAX, (countMax + 1) * HEAD_BYTES)
  const { rows, isComplete } = await store.scan(...jobRange(prefix, after), scanBytes)
  const items: string[] = []
  const jobs = rows.map(({ key, value }) => Object.assign(JOB.decode(key, value), { id: jobIdOf(key) }))
  await completeHeads(store, core, jobs)
  let bytes = 0
  for (const [index, { key, value }] of rows.entries()) {
    if (core.isForeign(jobs[index]!.id)) continue
    const job = loadJob(jobs[index]!, core.due)
    markRunningAttempts(job, core.leases)
    const isShared = search.findsSharedPauses && sharesPause(job, search, search.bulk!)
    if (!isShared && !fitsJob(job, search, search.bulk)) continue
    if (!hasWantedDefinition(search, job.definition)) continue
    if (overdue !== undefined && overdue !== (job.alerts?.overdueSince != null)) continue
    items.push(jobIdOf(key))
    bytes += value.length + job.contentBytes + (job.history.at(-1)?.result?.length ?? 0)
    if ((items.length >= countMax || bytes >= bytesMax) && index < rows.length - 1) {
      return { items, through: jobIdOf(key) }
    }
  }
  return { items, through: isComplete ? null : jobIdOf(rows.at(-1)!.key) }
}
