// The core's state, to and from the rows of a store.
import { DamagedStore, type RowWrite, type Store } from '../../store/store'
import type { Snapshot } from '../core/core'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { Contents } from '../core/persist/contents'
import type { StepTable } from '../core/persist/step-table'
import type { WorkingSet } from '../core/persist/working-set'
import { JobFaults } from '../core/quarantine'
import { choreBytes } from '../core/queue/chores'
import { keyWakeupBytes } from '../core/queue/keyed/ready-keys'
import type { KeyWakeup } from '../core/queue/keyed/state'
import type { Page, PageRequest, TimetableChanges } from '../core/queue/lanes/timetable'
import { type Chore, type DueRow, dueRowBytes } from '../core/queue/rows'
import type { StateChanges } from '../core/tasks'
import { addHeadRows, type ReadHeads } from './heads'
import {
  CALENDAR_COUNTS_RANGE,
  calendarCountKey,
  CHECKPOINT_KEY,
  childRecordKey,
  CHORE_KEYS,
  COUNTS_RANGE,
  countsKey,
  DUE_KEYS,
  failedKey,
  failedRangeOf,
  IN_FLIGHT_RANGE,
  indexKey,
  KEY_WAKEUP_KEYS,
  linksKey,
  parkedKey,
  positionOf,
  type Range,
  successKey,
  type TimetableKeys,
  waiterPageKey,
} from './keys'
import { addLeaseRows, readLeasePages } from './leases'
import { addPacingRows } from './pacing'
import {
  CALENDAR_COUNT,
  CHECKPOINT,
  CHILD_RECORD,
  CHORE,
  CONTENT,
  COUNTS,
  DUE_ROW,
  FAILED_RUN,
  IN_FLIGHT,
  KEY_WAKEUP,
  LANE,
  LINKS,
  NO_VALUE,
  SUCCESS,
  type ValueCodec,
  WAITER_PAGE,
} from './values'

export interface TimetableLayout<Row> {
  keys: TimetableKeys
  codec: ValueCodec<Row>
  bytesOf: (row: Row) => number
  /** Set if a row is much smaller in the store than `bytesOf` says: how many times smaller. */
  timesSmaller?: number
}

export const DUE_LAYOUT: TimetableLayout<DueRow> = {
  keys: DUE_KEYS,
  codec: DUE_ROW,
  bytesOf: dueRowBytes,
}
export const CHORE_LAYOUT: TimetableLayout<Chore> = { keys: CHORE_KEYS, codec: CHORE, bytesOf: choreBytes }

export const KEY_WAKEUP_LAYOUT: TimetableLayout<KeyWakeup> = {
  keys: KEY_WAKEUP_KEYS,
  codec: KEY_WAKEUP,
  bytesOf: keyWakeupBytes,
  timesSmaller: 6,
}

export function firstCheckpoint(): Checkpoint {
  return {
    sequence: 0,
    positions: {},
    forwarded: {},
    generations: {},
    activeAt: 0,
    resumedAt: 0,
    watermark: 0,
    lastPlaceAt: 0,
    redriveOffset: 0,
    redrives: [],
    bulkOffset: 0,
    bulks: [],
    linksWithoutJob: 0,
    heldBackJobs: 0,
    overdueJobs: 0,
    watchedJobs: 0,
    prelude: null,
    isRestored: false,
    seal: null,
    splits: [],
    pruning: null,
  }
}

export async function readCheckpoint(store: Store): Promise<Checkpoint> {
  const [value] = await store.getMany([CHECKPOINT_KEY])
  return value ? CHECKPOINT.decode(CHECKPOINT_KEY, value) : firstCheckpoint()
}

export async function readSnapshot(store: Store): Promise<Snapshot> {
  const readAll = async <Value>(range: Range, codec: ValueCodec<Value>): Promise<Value[]> =>
    (await store.scan(...range, Infinity)).rows.map(({ key, value }) => codec.decode(key, value))
  return {
    checkpoint: await readCheckpoint(store),
    dueLanes: await readAll(DUE_KEYS.laneRange, LANE),
    choreLanes: await readAll(CHORE_KEYS.laneRange, LANE),
    turnLanes: await readAll(KEY_WAKEUP_KEYS.laneRange, LANE),
    inFlight: await readAll(IN_FLIGHT_RANGE, IN_FLIGHT),
    leasePages: await readLeasePages(store),
    counts: await readAll(COUNTS_RANGE, COUNTS),
    calendarCounts: await readAll(CALENDAR_COUNTS_RANGE, CALENDAR_COUNT),
  }
}

/** Reads what a table wants. */
export async function loadTable<Key, Row, Address>(
  store: Store,
  { wanted, stored }: StepTable<Key, Row, Address>,
  keyOf: (address: Address) => string,
  codec: ValueCodec<Row>,
  mustExist = false,
): Promise<void> {
  if (wanted.size === 0) return
  const [names, keys] = [[...wanted.keys()], Array.from(wanted.values(), keyOf)]
  wanted.clear()
  for (const [index, value] of (await store.getMany(keys)).entries()) {
    if (value) stored.set(names[index]!, codec.decode(keys[index]!, value))
    else if (mustExist) throw new DamagedStore('a job points to a row that is not there')
  }
}

export async function loadContents(store: Store, { rows, parked }: Contents): Promise<void> {
  await loadTable(store, rows, (position) => DUE_KEYS.row(position), DUE_ROW, true)
  await loadTable(store, parked, parkedKey, CONTENT, true)
}

/** All that the rules decide by, beside the heads and the receipts. */
export async function loadForRules(
  store: Store,
  { contents, waiterPages, childRecords, failedRuns }: WorkingSet,
): Promise<void> {
  await loadContents(store, contents)
  await loadTable(store, waiterPages, waiterPageKey, WAITER_PAGE)
  await loadTable(store, childRecords, childRecordKey, CHILD_RECORD)
  for (const [scanKey, { jobId, from, bytesMax }] of failedRuns.wantedScans) {
    const { rows, isComplete } = await store.scan(...failedRangeOf(jobId, from), bytesMax)
    const found = rows.map(({ key, value }) => FAILED_RUN.decode(key, value))
    for (const failed of found) failedRuns.load(failed)
    if (!isComplete) failedRuns.restOfScans.set(scanKey, found.at(-1)!.row.scheduledTime + 1)
  }
  if (failedRuns.wanted.size === 0) return
  const keys = Array.from(failedRuns.wanted.values(), ({ jobId, scheduledTime }) => failedKey(jobId, scheduledTime))
  for (const [index, value] of (await store.getMany(keys)).entries()) {
    if (value) failedRuns.load(FAILED_RUN.decode(keys[index]!, value))
  }
}

export async function readPage<Row>(
  store: Store,
  { keys, codec, bytesOf, timesSmaller = 1 }: TimetableLayout<Row>,
  request: PageRequest,
): Promise<Page<Row>> {
  const { lane, from, untilTime, bytesMax } = request
  const horizon = keys.row({ lane, fireAt: untilTime + 1, sequence: 0 })
  const { rows, isComplete } = await store.scan(
    keys.row({ lane, fireAt: from.fireAt, sequence: from.sequence }),
    horizon,
    Math.ceil(bytesMax / timesSmaller),
  )
  const entries = rows.map(({ key, value }) => {
    const row = codec.decode(key, value)
    return { position: positionOf(lane, key), row, bytes: bytesOf(row) }
  })
  const last = entries.at(-1)?.position
  if (last && !isComplete) return { entries, storedFrom: { fireAt: last.fireAt, sequence: last.sequence + 1 } }
  // Knowing when the next row is due lets the lane sleep until then.
  const [beyond] = (await store.scan(horizon, keys.laneEnd(lane), 1)).rows
  return { entries, storedFrom: beyond ? positionOf(lane, beyond.key) : null }
}

export function rowsOf(
  { workingSet, successes, leases, counts, calendarCounts, due, chores, pacing }: StateChanges,
  readHeads: ReadHeads,
): RowWrite[] {
  const rows: RowWrite[] = []
  addTimetableRows(rows, DUE_LAYOUT, due)
  addTimetableRows(rows, CHORE_LAYOUT, chores)
  addTimetableRows(rows, KEY_WAKEUP_LAYOUT, pacing.turns)
  addPacingRows(rows, pacing)
  for (const [jobId, head] of workingSet.heads) {
    try {
      addHeadRows(rows, jobId, head, readHeads)
    } catch (error) {
      throw new JobFaults([{ jobId, error, task: null }])
    }
  }
  for (const [sequence, success] of successes) rows.push(SUCCESS.row(successKey(sequence), success))
  for (const [id, content] of workingSet.contents.parked.changes) rows.push(CONTENT.row(parkedKey(id), content))
  for (const { jobId, scheduledTime, failed } of workingSet.failedRuns.changes) {
    rows.push(FAILED_RUN.row(failedKey(jobId, scheduledTime), failed))
  }
  for (const [id, row] of workingSet.linksWithoutJob.changes) rows.push(LINKS.row(linksKey(id), row))
  for (const [page, row] of workingSet.waiterPages.changes) rows.push(WAITER_PAGE.row(waiterPageKey(page), row))
  for (const [name, row] of workingSet.childRecords.changes) rows.push(CHILD_RECORD.row(childRecordKey(name), row))
  for (const { index, time, jobId, isAdded } of workingSet.indexChanges) {
    rows.push({ key: indexKey(index, time, jobId), value: isAdded ? NO_VALUE : null })
  }
  addLeaseRows(rows, leases)
  for (const [type, row] of counts) rows.push(COUNTS.row(countsKey(type), row))
  for (const [name, row] of calendarCounts) rows.push(CALENDAR_COUNT.row(calendarCountKey(name), row))
  return rows
}

function addTimetableRows<Row>(
  rows: RowWrite[],
  { keys, codec }: TimetableLayout<Row>,
  changes: TimetableChanges<Row>,
): void {
  for (const { position, row } of changes.added) rows.push(codec.row(keys.row(position), row))
  for (const position of changes.removed) rows.push({ key: keys.row(position), value: null })
  for (const [id, lane] of changes.lanes) {
    rows.push(LANE.row(keys.lane(id), lane))
    if (!lane || changes.newLanes.includes(id)) rows.push({ key: keys.laneEnd(id), value: lane && NO_VALUE })
  }
}
