// The keys of a shard's store, which are those of its changelog too: a letter for the table, then numbers or a job id.
// They are text because RocksDB hands back a string for a fraction of what a buffer costs.
//
// This RocksDB cannot be told where a scan ends: it walks over deleted rows until it meets a live one. So each range
// that is scanned is followed by a row that is always there.
import type { TypedKey } from '../../model/key-overrides'
import { digestOf } from '../../support/digest'
import type { JobIndex } from '../core/persist/job-indexes'
import type { RowPosition, SortKey } from '../core/queue/rows'

/** The scan of failed runs goes to the end of the store, so a new table's letter must sort before theirs. */
export const TABLE = {
  // These come first, so that no scan has to walk over their many deleted rows.
  receiptQueue: '0',
  receiptPage: '1',
  receipt: '2',
  childRecord: '3',
  stamp: 'A',
  dueLane: 'B',
  choreLane: 'C',
  /** Before format 3. */
  lease: 'D',
  counts: 'E',
  forecast: 'F',
  marker: 'G',
  checkpoint: 'H',
  format: 'I',
  turnLane: 'J',
  inFlight: 'K',
  calendarCount: 'L',
  leasePage: 'M',
  keyQueue: 'a',
  keyRecord: 'b',
  pacedDue: 'c',
  due: 'd',
  chore: 'e',
  turn: 'f',
  keyRank: 'g',
  outbox: 'h',
  heldBack: 'i',
  job: 'j',
  links: 'l',
  waiterPage: 'm',
  attemptLogs: 'n',
  success: 'o',
  parked: 'p',
  runPage: 'q',
  failed: 'r',
} as const

/** Sorts after every digit and letter, so it ends any range of numbers or types. */
const END = '~'
const DIGITS = 8
const ZERO = 0x30

/** A number below 2^48 as eight digits in base 64, from `0` up through ASCII, so that keys sort as numbers do. */
function digits(number: number): string {
  const [high, low] = [Math.floor(number / 2 ** 24), number % 2 ** 24]
  const digit = (half: number, shift: number): number => ZERO + ((half >> shift) & 63)
  // prettier-ignore
  return String.fromCharCode(
    digit(high, 18), digit(high, 12), digit(high, 6), digit(high, 0),
    digit(low, 18), digit(low, 12), digit(low, 6), digit(low, 0),
  )
}

function numberAt(key: string, start: number): number {
  let number = 0
  for (let at = start; at < start + DIGITS; at++) number = number * 64 + key.charCodeAt(at) - ZERO
  return number
}

export type Range = [from: string, to: string]

export const STAMP_KEY = TABLE.stamp
export const MARKER_KEY = TABLE.marker
export const CHECKPOINT_KEY = TABLE.checkpoint
export const FORMAT_KEY = TABLE.format
export const RECEIPT_QUEUE_KEY = TABLE.receiptQueue
export const WHOLE_RANGE: Range = [RECEIPT_QUEUE_KEY, END]
export const LEASE_PAGE_RANGE: Range = [TABLE.leasePage, TABLE.leasePage + END]
export const LEASE_RANGE: Range = [TABLE.lease, TABLE.lease + END]
export const COUNTS_RANGE: Range = [TABLE.counts, TABLE.counts + END]

export const CALENDAR_COUNTS_RANGE: Range = [TABLE.calendarCount, TABLE.calendarCount + END]
export const calendarCountKey = (name: string): string => TABLE.calendarCount + name
export const countsKey = (type: string): string => TABLE.counts + type
export const leaseKey = (sequence: number): string => TABLE.lease + digits(sequence)
export const jobKey = (jobId: string): string => TABLE.job + jobId
export const leasePageKey = (id: number): string => TABLE.leasePage + digits(id)
export const leasePageIdOf = (key: string): number => numberAt(key, 1)
export const attemptLogsKey = (sequence: number): string => TABLE.attemptLogs + digits(sequence)
export const successKey = (sequence: number): string => TABLE.success + digits(sequence)
export const runPageKey = (jobId: string, page: number): string => `${TABLE.runPage}${jobId}\0${page}`
export const parkedKey = (jobId: string): string => TABLE.parked + jobId

export const linksKey = (jobId: string): string => TABLE.links + jobId
export const waiterPageKey = (page: number): string => TABLE.waiterPage + digits(page)

/** Hashed, so that it does not show the id of a job that has been deleted. */
export const receiptKey = (name: string): string => TABLE.receipt + digestOf(name)
export const childRecordKey = (name: string): string => TABLE.childRecord + name
export const receiptPageKey = (page: number): string => TABLE.receiptPage + digits(page)

export const outboxKey = (shard: number, sequence: number): string => TABLE.outbox + digits(shard) + digits(sequence)
/** The rows for one shard. Once there has been any, the key that ends the range has a row too. */
export const outboxRange = (shard: number): Range => [outboxKey(shard, 0), TABLE.outbox + digits(shard) + END]

/** The indexes share one table, which lies just before the jobs. No digit is an `x` or a `y`. */
const INDEX_PREFIXES = {
  heldBackJobs: TABLE.heldBack,
  overdueJobs: `${TABLE.heldBack}x`,
  watchedJobs: `${TABLE.heldBack}y`,
}
export const indexKey = (index: JobIndex, time: number, jobId: string): string =>
  INDEX_PREFIXES[index] + digits(time) + jobId
/** Scan it only if the index has a job: then that job's row is there to end the scan. */
export const indexRange = (index: JobIndex, until: number): Range => [
  INDEX_PREFIXES[index],
  indexKey(index, until + 1, ''),
]
export const jobIdInIndex = (index: JobIndex, key: string): string => key.slice(INDEX_PREFIXES[index].length + DIGITS)

export const IN_FLIGHT_RANGE: Range = [TABLE.inFlight, TABLE.inFlight + END]
export const inFlightKey = (sequence: number): string => TABLE.inFlight + digits(sequence)

// No type or key has a zero byte.
export const keyRecordKey = ({ type, key }: TypedKey): string => `${TABLE.keyRecord}${type}\0${key}`

const queuePrefix = ({ type, key }: TypedKey, queue: number): string => `${TABLE.keyQueue}${type}\0${key}\0${queue}`

export const queueRowKey = (name: TypedKey, queue: number, { fireAt, sequence }: SortKey): string =>
  queuePrefix(name, queue) + digits(fireAt) + digits(sequence)

/** The row that is always there at the end of a key's queue. */
export const queueEndKey = (name: TypedKey, queue: number): string => queuePrefix(name, queue) + END

export function queueOrderOf(rowKey: string): SortKey {
  return { fireAt: numberAt(rowKey, rowKey.length - 2 * DIGITS), sequence: numberAt(rowKey, rowKey.length - DIGITS) }
}

/** Sorts a type's keys by their number of runs, largest first. A key moves only when that doubles or halves. */
export const keyRankKey = ({ type, key }: TypedKey, runCount: number): string =>
  `${TABLE.keyRank}${type}\0${String.fromCharCode(ZERO + 63 - Math.floor(Math.log2(runCount)))}${key}`

export const keyRankRange = (type: string): Range => [`${TABLE.keyRank}${type}\0`, `${TABLE.keyRank}${type}\0${END}`]
/** The keys that have a prefix: one range for each size, from that of the key at `rankKey` down to the smallest. */
export function keyRankRangesFrom(type: string, rankKey: string, prefix: string): Range[] {
  const first = rankKey.charCodeAt(type.length + 2)
  return Array.from({ length: ZERO + 64 - first }, (_, index): Range => {
    const from = `${TABLE.keyRank}${type}\0${String.fromCharCode(first + index)}${prefix}`
    return [from, from + LAST_ID]
  })
}

export const keyOfRank = (type: string, rankKey: string): string => rankKey.slice(type.length + 3)

export const forecastKey = (page: number, type: string): string => TABLE.forecast + digits(page) + type

export function splitForecastKey(key: string): { page: number; type: string } {
  return { page: numberAt(key, 1), type: key.slice(1 + DIGITS) }
}

/** No id has a zero byte, so a job's failed runs lie together, in order. */
export const failedKey = (jobId: string, scheduledTime: number): string =>
  `${TABLE.failed}${jobId}\0${digits(scheduledTime)}`

/** One job's failed runs, from a scheduled time on. */
export const failedRangeOf = (jobId: string, from: number): Range => [
  failedKey(jobId, from),
  `${TABLE.failed}${jobId}\0${END}`,
]
/** From after a key, or from the start if that is empty. It is the last table, so its scan needs nothing after it. */
export const failedRange = (after: string): Range => [`${after || TABLE.failed}\0`, END]

export const jobIdOf = (key: string): string => key.slice(TABLE.job.length)

/** Sorts after any rest of an id. */
const LAST_ID = '\u{10ffff}'.repeat(64)

/** The jobs whose ids have a prefix, and come after an id. */
export function jobRange(prefix: string, after: string): Range {
  return [jobKey(compareIds(after, prefix) < 0 ? prefix : `${after}\0`), jobKey(prefix + LAST_ID)]
}

/** As a store orders them, which is not quite as JavaScript does. */
export function compareIds(left: string, right: string): number {
  return Buffer.compare(Buffer.from(left), Buffer.from(right))
}

/** The keys of one timetable. */
export class TimetableKeys {
  readonly laneRange: Range

  constructor(
    private readonly laneTable: string,
    private readonly rowTable: string,
  ) {
    this.laneRange = [laneTable, laneTable + END]
  }

  lane(id: number): string {
    return this.laneTable + digits(id)
  }

  /** The row of a paced run lies outside its lane, so that the lane's cursor never comes to it. */
  row({ lane, fireAt, sequence, place }: RowPosition): string {
    if (place) return TABLE.pacedDue + digits(sequence)
    return this.rowTable + digits(lane) + digits(fireAt) + digits(sequence)
  }

  /** The row that is always there at the end of a lane. */
  laneEnd(lane: number): string {
    return this.rowTable + digits(lane) + END
  }
}

export const DUE_KEYS = new TimetableKeys(TABLE.dueLane, TABLE.due)
export const CHORE_KEYS = new TimetableKeys(TABLE.choreLane, TABLE.chore)
export const KEY_WAKEUP_KEYS = new TimetableKeys(TABLE.turnLane, TABLE.turn)

export function positionOf(lane: number, rowKey: string): RowPosition {
  return { lane, fireAt: numberAt(rowKey, 1 + DIGITS), sequence: numberAt(rowKey, 1 + 2 * DIGITS) }
}
