// How each kind of format 1's rows goes to another shard. A row's new key and value follow from the row alone, so the
// rows of one job need not move together.
import type { LaneRecord, RowPosition } from '../../shard/core/queue/rows'
import { CHORE_KEYS, DUE_KEYS, jobIdOf, leaseKey, positionOf, TABLE, type TimetableKeys } from '../../shard/format/keys'
import { CHORE, CONTENT, DUE_ROW, FAILED_RUN, JOB, LEASE, NO_VALUE } from '../../shard/format/values'
import type { StoredRow } from '../../store/store'
import type { ShardDraft } from './shard-draft'

/** The move of one shard's rows. */
export interface Move {
  source: ShardDraft
  homeOf: (jobId: string) => ShardDraft
  /** Gives a row or a lane of the source its number on any other shard. */
  renumber: (sequence: number) => number
  /** Told of each shard that gets a running attempt. */
  onLease: (home: ShardDraft) => void
}

interface MovingTable {
  /** Null for a row that names many jobs. */
  jobIdOf: (row: StoredRow) => string | null
  move: (row: StoredRow, move: Move) => void
}

/** In the order in which they move. Heads are counted by their rows' lanes, which are gone once those rows have moved. */
export const MOVING_TABLES: Record<string, MovingTable> = {
  [TABLE.job]: { jobIdOf: ({ key }) => jobIdOf(key), move: moveHead },
  [TABLE.parked]: { jobIdOf: ({ key }) => key.slice(TABLE.parked.length), move: moveParkedContent },
  [TABLE.failed]: { jobIdOf: ({ key, value }) => FAILED_RUN.decode(key, value).row.jobId, move: moveFailedRun },
  [TABLE.lease]: { jobIdOf: ({ key, value }) => LEASE.decode(key, value).jobId, move: moveLease },
  [TABLE.due]: { jobIdOf: ({ key, value }) => DUE_ROW.decode(key, value).jobId, move: moveDueRow },
  [TABLE.chore]: { jobIdOf: () => null, move: splitChore },
}

/** The migration writes the latest format, so what it has moved is never looked at again. Nor is the end of a lane. */
export function isFormat1Record({ value }: StoredRow): boolean {
  return value[0] === 1 && !value.equals(NO_VALUE)
}

function moveHead({ key, value }: StoredRow, { source, homeOf, renumber }: Move): void {
  const head = Object.assign(JOB.decode(key, value), { id: jobIdOf(key) })
  const home = homeOf(head.id)
  source.jobCounts.count(head, -1)
  home.jobCounts.count(head, 1)
  if (head.contentAt) head.contentAt = movedPosition(head.contentAt, renumber)
  if (head.next?.position) head.next.position = movedPosition(head.next.position, renumber)
  for (const run of head.openRuns) {
    run.position = movedPosition(run.position, renumber)
    run.formerTokens = run.formerTokens.map(renumber)
  }
  source.write({ key, value: null })
  home.write(JOB.row(key, head))
}

function moveParkedContent({ key, value }: StoredRow, { source, homeOf }: Move): void {
  source.write({ key, value: null })
  homeOf(key.slice(TABLE.parked.length)).write(CONTENT.row(key, CONTENT.decode(key, value)))
}

function moveFailedRun({ key, value }: StoredRow, { source, homeOf, renumber }: Move): void {
  const failed = FAILED_RUN.decode(key, value)
  failed.sequence = renumber(failed.sequence)
  source.write({ key, value: null })
  homeOf(failed.row.jobId).write(FAILED_RUN.row(key, failed))
}

function moveLease({ key, value }: StoredRow, { source, homeOf, renumber, onLease }: Move): void {
  const lease = LEASE.decode(key, value)
  const home = homeOf(lease.jobId)
  lease.sequence = renumber(lease.sequence)
  source.write({ key, value: null })
  home.write(LEASE.row(leaseKey(lease.sequence), lease))
  onLease(home)
}

function moveDueRow({ key, value }: StoredRow, move: Move): void {
  const { source, homeOf } = move
  const row = DUE_ROW.decode(key, value)
  const [lane, home] = [source.laneOf(DUE_KEYS, key), homeOf(row.jobId)]
  home.write(DUE_ROW.row(placeInLaneCopy(DUE_KEYS, lane, key, home, move), row))
  source.write({ key, value: null })
  source.countInLane(DUE_KEYS, lane, -1)
}

/** Each shard gets the part of the chore that names its jobs. */
function splitChore({ key, value }: StoredRow, move: Move): void {
  const { source, homeOf, renumber } = move
  const chore = CHORE.decode(key, value)
  const lane = source.laneOf(CHORE_KEYS, key)
  const parts = new Map<ShardDraft, string[]>()
  for (const subject of chore.jobIds) {
    const home = homeOf(lane.name === 'forget' ? subject.slice(0, subject.lastIndexOf('@')) : subject)
    if (!parts.get(home)?.push(subject)) parts.set(home, [subject])
  }
  const staying = parts.get(source)
  parts.delete(source)
  if (parts.size === 0) return

  const through = chore.through && movedPosition(chore.through, renumber)
  for (const [home, jobIds] of parts) {
    home.write(CHORE.row(placeInLaneCopy(CHORE_KEYS, lane, key, home, move), { ...chore, jobIds, through }))
  }
  source.write(CHORE.row(key, staying ? { ...chore, jobIds: staying } : null))
  if (!staying) source.countInLane(CHORE_KEYS, lane, -1)
}

/**
 * Returns the row's key in the home shard's copy of its lane. The copy has the same cursor, so what was dispatched stays
 * dispatched, and what was not keeps its time.
 */
function placeInLaneCopy(
  keys: TimetableKeys,
  lane: LaneRecord,
  key: string,
  home: ShardDraft,
  { renumber }: Move,
): string {
  const cursor = { fireAt: lane.cursor.fireAt, sequence: renumber(lane.cursor.sequence) }
  home.countInLane(keys, { ...lane, id: renumber(lane.id), cursor }, 1)
  return keys.row(movedPosition(positionOf(lane.id, key), renumber))
}

function movedPosition(position: RowPosition, renumber: Move['renumber']): RowPosition {
  return { ...position, lane: renumber(position.lane), sequence: renumber(position.sequence) }
}
