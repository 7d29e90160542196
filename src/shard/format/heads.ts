import { DamagedStore, type RowWrite, type Store } from '../../store/store'
import type { CoreState } from '../core/persist/core-state'
import { applyStoredSuccess, possibleSuccessOf } from '../core/persist/load'
import type { StoredHead, StoredRun } from '../core/persist/stored'
import { orderOf, tenantKeyOf } from '../core/queue/keyed/state'
import type { RowPosition } from '../core/queue/rows'
import { attemptLogsKey, DUE_KEYS, jobKey, queueRowKey, runPageKey, successKey } from './keys'
import { ATTEMPT_LOGS, DUE_ROW, JOB, RUN_PAGE, SUCCESS } from './values'

// Parts of a job's head can lie in other rows, so that the rest need not be rewritten with them:
//
// - The success of a job's only run. See core/attempts.ts.
// - The logs of running attempts.
// - The older open runs of a job that has many, in pages. A recurring job with no worker gathers a hundred, and
//   changes its head at each occurrence.
// - Whether a paced run has been dispatched. It has, unless its key's queue has a row for it.
// - Before format 3, an open run's `max_attempts`, and whether a trigger lets it ignore its calendar.

const RUNS_PER_PAGE = 8
/** Each has a payload, which can be large. */
const DUE_ROWS_PER_READ = 16

/** By job id, and then by key: the parts as they were read. Most jobs have none. */
export type HeadParts = Map<string, Map<string, Buffer>>

/** A step's heads as it has read them, so that one which has not changed is not written. */
export interface ReadHeads {
  values: Map<string, Buffer>
  parts: HeadParts
}

/** Reads the parts of heads that were just decoded and given their ids, and adds them to those heads. */
export async function completeHeads(store: Store, core: CoreState, heads: readonly StoredHead[]): Promise<HeadParts> {
  const wanted: { head: StoredHead; key: string; isPage: boolean }[] = []
  for (const head of heads) {
    // The last page first, since each is put in front of the runs so far.
    for (let page = (head.runPageCount ?? 0) - 1; page >= 0; page--) {
      wanted.push({ head, key: runPageKey(head.id, page), isPage: true })
    }
    const sequence = possibleSuccessOf(core, head)
    if (sequence !== null) wanted.push({ head, key: successKey(sequence), isPage: false })
  }

  const parts: HeadParts = new Map()
  const values = await store.getMany(wanted.map(({ key }) => key))
  for (const [index, { head, key, isPage }] of wanted.entries()) {
    const value = values[index]
    if (!value && isPage) throw new DamagedStore('a job points to a page of runs that is not there')
    if (!value) continue
    if (isPage) head.openRuns.unshift(...RUN_PAGE.decode(key, value).runs)
    else applyStoredSuccess(head, SUCCESS.decode(key, value))
    parts.set(head.id, (parts.get(head.id) ?? new Map<string, Buffer>()).set(key, value))
  }
  await markRunsInKeyQueues(store, core, heads)
  return parts
}

/** A search of many heads does without these. */
export async function readRunningLogs(
  store: Store,
  { leases }: CoreState,
  heads: readonly StoredHead[],
): Promise<void> {
  const wanted: { head: StoredHead; sequence: number }[] = []
  for (const head of leases.count > 0 ? heads : []) {
    for (const { position } of head.next ? [...head.openRuns, head.next] : head.openRuns) {
      if (position && leases.get(position.sequence)?.hasLogs) wanted.push({ head, sequence: position.sequence })
    }
  }
  const keys = wanted.map(({ sequence }) => attemptLogsKey(sequence))
  for (const [index, value] of (await store.getMany(keys)).entries()) {
    if (!value) throw new DamagedStore('a lease points to logs that are not there')
    const { head, sequence } = wanted[index]!
    head.runningLogs ??= new Map()
    head.runningLogs.set(sequence, ATTEMPT_LOGS.decode(keys[index]!, value).logs)
  }
}

/**
 * A step stores the result, and a view needs it only for a calendar. A job that has never been changed and has no calendar
 * tells as much as its runs' rows do, so those are not read.
 */
export async function completeRunsBeforeFormat3(store: Store, heads: readonly StoredHead[]): Promise<void> {
  const wanted = heads
    .filter(({ version, definition }) => version > 1 || definition.calendar !== null)
    .flatMap((head) => head.openRuns.filter(({ maxAttempts }) => maxAttempts === null).map((run) => ({ head, run })))
  for (let start = 0; start < wanted.length; start += DUE_ROWS_PER_READ) {
    const slice = wanted.slice(start, start + DUE_ROWS_PER_READ)
    const keys = slice.map(({ run }) => DUE_KEYS.row(run.position))
    for (const [index, value] of (await store.getMany(keys)).entries()) {
      if (!value) throw new DamagedStore('a job points to a row that is not there')
      const { head, run } = slice[index]!
      const { maxAttempts, calendar } = DUE_ROW.decode(keys[index]!, value)
      run.maxAttempts = maxAttempts
      run.isTriggered = head.definition.calendar !== null && calendar === null && run.dueAt === null
    }
  }
}

async function markRunsInKeyQueues(
  store: Store,
  { due, keyScheduler }: CoreState,
  heads: readonly StoredHead[],
): Promise<void> {
  const wanted: { head: StoredHead; position: RowPosition }[] = []
  for (const head of heads) {
    for (const { position } of head.next ? [...head.openRuns, head.next] : head.openRuns) {
      if (position?.place && !keyScheduler.inFlight.get(position.sequence)) wanted.push({ head, position })
    }
  }
  const keys = wanted.map(({ head, position }) =>
    queueRowKey({ type: due.typeAt(position), key: tenantKeyOf(head.id) }, position.place!.queue, orderOf(position)),
  )
  for (const [index, value] of (await store.getMany(keys)).entries()) {
    if (!value) continue
    const { head, position } = wanted[index]!
    position.isInKeyQueue = true
    if (head.contentAt?.sequence === position.sequence) head.contentAt = position
  }
}

/** Adds the rows that store a job, or delete it if it is null. A head or a page that has not changed is left alone. */
export function addHeadRows(rows: RowWrite[], jobId: string, head: StoredHead | null, read: ReadHeads): void {
  const stored = read.parts.get(jobId)
  const pages = head ? pagesOf(head.openRuns) : []
  const isSplit = head && (pages.length > 0 || stored)
  const rest = isSplit
    ? { ...head, openRuns: head.openRuns.slice(pages.length * RUNS_PER_PAGE), runPageCount: pages.length }
    : head
  const headRow = JOB.row(jobKey(jobId), rest)
  const isSame = headRow.value !== null && read.values.get(jobId)?.equals(headRow.value)
  if (!isSame) rows.push(headRow)
  for (const [page, runs] of pages.entries()) {
    const row = RUN_PAGE.row(runPageKey(jobId, page), { runs })
    if (!stored?.get(row.key)?.equals(row.value!)) rows.push(row)
    stored?.delete(row.key)
  }
  if (!isSame) for (const key of stored?.keys() ?? []) rows.push({ key, value: null })
}

/** The latest run always stays in the head, since the job's status is that run's. */
function pagesOf(runs: readonly StoredRun[]): StoredRun[][] {
  const pages: StoredRun[][] = []
  for (let end = RUNS_PER_PAGE; end < runs.length; end += RUNS_PER_PAGE) {
    pages.push(runs.slice(end - RUNS_PER_PAGE, end))
  }
  return pages
}
