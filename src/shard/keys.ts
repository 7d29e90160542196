import type { Position } from './core/state'

// The keys of a shard's store, which are those of its changelog too. Numbers are 48 bits, big-endian, so keys sort.
//
// This RocksDB cannot be told where a scan ends: it walks over deleted rows until it meets a live one. So each range
// that is scanned is followed by a row that is always there.

const TABLE = {
  stamp: 0x00,
  dueLane: 0x01,
  choreLane: 0x02,
  lease: 0x03,
  marker: 0x04,
  checkpoint: 0x05,
  due: 0x10,
  chore: 0x11,
  job: 0x20,
  parked: 0x21,
} as const

const NUMBER_BYTES = 6
const NUMBER_MAX = 2 ** 48 - 1

function numbered(table: number, ...numbers: number[]): Buffer {
  const key = Buffer.allocUnsafe(1 + NUMBER_BYTES * numbers.length)
  key[0] = table
  numbers.forEach((number, index) => key.writeUIntBE(number, 1 + NUMBER_BYTES * index, NUMBER_BYTES))
  return key
}

const named = (table: number, name: string): Buffer => Buffer.from(String.fromCharCode(table) + name)

export type Range = [from: Buffer, to: Buffer]
const rangeOf = (table: number): Range => [numbered(table), numbered(table + 1)]

export const STAMP_KEY = numbered(TABLE.stamp)
export const MARKER_KEY = numbered(TABLE.marker)
export const CHECKPOINT_KEY = numbered(TABLE.checkpoint)
export const LEASE_RANGE = rangeOf(TABLE.lease)

export const leaseKey = (sequence: number): Buffer => numbered(TABLE.lease, sequence)
export const jobKey = (jobId: string): Buffer => named(TABLE.job, jobId)
export const parkedKey = (jobId: string): Buffer => named(TABLE.parked, jobId)

/** The keys of one timetable. */
export class TimetableKeys {
  readonly laneRange: Range

  constructor(
    private readonly laneTable: number,
    private readonly rowTable: number,
  ) {
    this.laneRange = rangeOf(laneTable)
  }

  lane(id: number): Buffer {
    return numbered(this.laneTable, id)
  }

  row({ lane, fireAt, sequence }: Position): Buffer {
    return numbered(this.rowTable, lane, fireAt, sequence)
  }

  /** The row that is always there at the end of a lane. */
  laneEnd(lane: number): Buffer {
    return numbered(this.rowTable, lane, NUMBER_MAX)
  }
}

export const DUE_KEYS = new TimetableKeys(TABLE.dueLane, TABLE.due)
export const CHORE_KEYS = new TimetableKeys(TABLE.choreLane, TABLE.chore)

export function positionOf(lane: number, rowKey: Buffer): Position {
  return {
    lane,
    fireAt: rowKey.readUIntBE(1 + NUMBER_BYTES, NUMBER_BYTES),
    sequence: rowKey.readUIntBE(1 + 2 * NUMBER_BYTES, NUMBER_BYTES),
  }
}
