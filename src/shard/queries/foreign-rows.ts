// After a reshard: finds the rows that belong to other shards. All other rows of a job go with its head.
import { splitLaneName } from '../../model/target'
import type { StoredRow } from '../../store/store'
import type { Core } from '../core/core'
import { isHome } from '../core/persist/core-state'
import type { PruneTask } from '../core/tasks'
import { compareIds, TABLE } from '../format/keys'
import { CHILD_RECORD, FAILED_RUN } from '../format/values'
import type { Found, ShardState } from './queries'

/** About 1,000 heads. Dropping half of those holds dispatch up for some tens of milliseconds. */
const SCAN_BYTES = 128 * 1024

/** In the order of their keys. */
const TABLES = [TABLE.childRecord, TABLE.job, TABLE.links, TABLE.failed]

/** `after` and `through` are keys. */
export async function findForeignRows(
  { core, store }: Pick<ShardState, 'core' | 'store'>,
  after: string,
): Promise<Found<PruneTask & { key: string }>> {
  const index = TABLES.findIndex((letter) => compareIds(after, endOf(letter)) < 0)
  const table = TABLES[index]!
  const from = compareIds(after, table) < 0 ? table : `${after}\0`
  const { rows, isComplete } = await store.scan(from, endOf(table), SCAN_BYTES)
  const items = rows.flatMap((row) => {
    const task = taskFor(core, row)
    return task ? { ...task, key: row.key } : []
  })
  return { items, through: isComplete ? (index < TABLES.length - 1 ? endOf(table) : null) : rows.at(-1)!.key }
}

function endOf(table: string): string {
  return String.fromCharCode(table.charCodeAt(0) + 1)
}

function taskFor(core: Core, { key, value }: StoredRow): PruneTask | null {
  const [kind, name] = ['prune' as const, key.slice(1)]
  if (key[0] === TABLE.childRecord) {
    return isHome(core.settings, CHILD_RECORD.decode(key, value).homeHash)
      ? null
      : { kind, jobId: name, rows: 'childRecord' }
  }
  if (key[0] !== TABLE.failed) return core.isForeign(name) ? { kind, jobId: name, rows: 'job' } : null
  const { lane, row } = FAILED_RUN.decode(key, value)
  const { jobId, scheduledTime } = row
  return core.isForeign(jobId)
    ? { kind, jobId, rows: 'failedRun', scheduledTime, type: splitLaneName(lane).type }
    : null
}
