// The core's state, to and from the rows of a store.
import { DamagedStore, type RowWrite, type Store } from '../../store/store'
import type { Snapshot } from '../core/core'
import type { Page, PageRequest, TimetableChanges } from '../core/queue/lanes/timetable'
import { keyWakeupBytes } from '../core/queue/keyed/ready-keys'
import type { KeyWakeup } from '../core/queue/keyed/state'
import { JobFaults } from '../core/quarantine'
import type { ReadSet } from '../core/read-set'
import { choreBytes } from '../core/rules/chores'
import type { Checkpoint, Chore, DueRow } from '../core/state'
import type { StateChanges } from '../core/tasks'
import { dueRowBytes, type WorkingSet } from '../core/working-set'
import { addHeadRows, type HeadParts } from './heads'
import {
  CALENDAR_COUNTS_RANGE,
  calendarCountKey,
  CHECKPOINT_KEY,
  CHORE_KEYS,
  COUNTS_RANGE,
  countsKey,
  DUE_KEYS,
  failedKey,
  failedRangeOf,
  heldBackKey,
  IN_FLIGHT_RANGE,
  LEASE_RANGE,
  leaseKey,
  linksKey,
  parkedKey,
  positionOf,
  type Range,
  successKey,
  type TimetableKeys,
  KEY_WAKEUP_KEYS,
  waiterPageKey,
} from './keys'
import { addPacingRows } from './pacing'
import {
  CALENDAR_COUNT,
  CHECKPOINT,
  CHORE,
  CONTENT,
  COUNTS,
  DUE_ROW,
  FAILED_RUN,
  IN_FLIGHT,
  LANE,
  LEASE,
  LINKS,
  NO_VALUE,
  SUCCESS,
  KEY_WAKEUP,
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
    redriveOffset: 0,
    redrives: [],
    bulkOffset: 0,
    bulks: [],
    linksWithoutJob: 0,
    heldBackJobs: 0,
  }
}

export async function readSnapshot(store: Store): Promise<Snapshot> {
  const readAll = async <Value>(range: Range, codec: ValueCodec<Value>): Promise<Value[]> =>
    (await store.scan(...range, Infinity)).rows.map(({ key, value }) => codec.decode(key, value))
  const [checkpoint] = await store.getMany([CHECKPOINT_KEY])
  return {
    checkpoint: checkpoint ? CHECKPOINT.decode(CHECKPOINT_KEY, checkpoint) : firstCheckpoint(),
    dueLanes: await readAll(DUE_KEYS.laneRange, LANE),
    choreLanes: await readAll(CHORE_KEYS.laneRange, LANE),
    turnLanes: await readAll(KEY_WAKEUP_KEYS.laneRange, LANE),
    inFlight: await readAll(IN_FLIGHT_RANGE, IN_FLIGHT),
    leases: await readAll(LEASE_RANGE, LEASE),
    counts: await readAll(COUNTS_RANGE, COUNTS),
    calendarCounts: await readAll(CALENDAR_COUNTS_RANGE, CALENDAR_COUNT),
  }
}

export async function loadReadSet(store: Store, reads: ReadSet, workingSet: WorkingSet): Promise<void> {
  const read = async <Item, Value>(
    items: Item[],
    keyOf: (item: Item) => string,
    codec: ValueCodec<Value>,
    load: (item: Item, value: Value) => void,
  ): Promise<void> => {
    const keys = items.map(keyOf)
    for (const [index, value] of (await store.getMany(keys)).entries()) {
      if (!value) throw new DamagedStore('a job points to a row that is not there')
      load(items[index]!, codec.decode(keys[index]!, value))
    }
  }
  await read(
    [...reads.rows.values()],
    (position) => DUE_KEYS.row(position),
    DUE_ROW,
    (position, row) => workingSet.loadRow(position, row),
  )
  await read([...reads.parked], parkedKey, CONTENT, (id, content) => workingSet.loadParked(id, content))
  for (const page of reads.waiterPages) {
    const [value] = await store.getMany([waiterPageKey(page)])
    if (value) workingSet.links.pages.set(page, WAITER_PAGE.decode(waiterPageKey(page), value))
  }
  for (const [scanKey, { jobId, from, bytesMax }] of reads.failedRunScans) {
    const { rows, isComplete } = await store.scan(...failedRangeOf(jobId, from), bytesMax)
    const failedRuns = rows.map(({ key, value }) => FAILED_RUN.decode(key, value))
    for (const failed of failedRuns) workingSet.loadFailedRun(failed)
    if (!isComplete) workingSet.unreadFailedRuns.set(scanKey, failedRuns.at(-1)!.row.scheduledTime + 1)
  }
  if (reads.failedRuns.size === 0) return
  const keys = Array.from(reads.failedRuns.values(), ({ jobId, scheduledTime }) => failedKey(jobId, scheduledTime))
  for (const [index, value] of (await store.getMany(keys)).entries()) {
    if (value) workingSet.loadFailedRun(FAILED_RUN.decode(keys[index]!, value))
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
  { jobs, successes, parked, failedRuns, leases, counts, calendarCounts, due, chores, pacing, links }: StateChanges,
  headParts: HeadParts,
): RowWrite[] {
  const rows: RowWrite[] = []
  addTimetableRows(rows, DUE_LAYOUT, due)
  addTimetableRows(rows, CHORE_LAYOUT, chores)
  addTimetableRows(rows, KEY_WAKEUP_LAYOUT, pacing.turns)
  addPacingRows(rows, pacing)
  for (const [jobId, job] of jobs) {
    try {
      addHeadRows(rows, jobId, job, headParts)
    } catch (error) {
      throw new JobFaults([{ jobId, error, task: null }])
    }
  }
  for (const [sequence, success] of successes) rows.push(SUCCESS.row(successKey(sequence), success))
  for (const [id, content] of parked) rows.push(CONTENT.row(parkedKey(id), content))
  for (const { jobId, scheduledTime, failed } of failedRuns) {
    rows.push(FAILED_RUN.row(failedKey(jobId, scheduledTime), failed))
  }
  for (const [id, row] of links.withoutJob) rows.push(LINKS.row(linksKey(id), row))
  for (const [page, row] of links.pages) rows.push(WAITER_PAGE.row(waiterPageKey(page), row))
  for (const { jobId, from, isHeldBack } of links.heldBack) {
    rows.push({ key: heldBackKey(from, jobId), value: isHeldBack ? NO_VALUE : null })
  }
  for (const [sequence, lease] of leases) rows.push(LEASE.row(leaseKey(sequence), lease))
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
