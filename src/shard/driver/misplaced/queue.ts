import type { LogRecord } from '../../../kafka/log-records'
import { keyOfJobId, recordKeyOf } from '../../../model/job-id'
import { LIMITS } from '../../../model/limits'

const RECORD_OVERHEAD_BYTES = 500

/** One shard's unapplied commands on another partition than its own, in order, as far as they fit in memory. */
export class MisplacedQueue {
  readonly records: LogRecord[] = []
  /** No record from `readTo` on has an earlier timestamp than this. */
  unreadFromTime = 0
  /** Whether `readTo` is at a command that there was no room for. */
  hasOverflowed = false
  private bytes = 0
  private readonly countsByKey = new Map<string, number>()

  constructor(
    readonly partition: number,
    /** Each of the shard's commands before this offset has been applied, or is among the records. */
    public readTo: number,
    private readonly bytesMax: () => number,
    readonly onRecords: () => void,
  ) {}

  /** Each of the shard's commands before this offset has been applied. */
  get position(): number {
    return this.records[0]?.offset ?? this.readTo
  }

  get isFull(): boolean {
    return this.bytes >= this.bytesMax()
  }

  /** Whether enough room is free to be worth a fetch. */
  get needsRefill(): boolean {
    return this.bytes < this.bytesMax() / 2
  }

  mentions(jobId: string): boolean {
    if (this.records.length === 0) return false
    const key = keyOfJobId(jobId)
    return this.countsByKey.has(jobId) || (key !== null && this.countsByKey.has(recordKeyOf(key)))
  }

  /** Takes a copy, since a record's buffers are views of a whole fetch. */
  add({ key, value, headers, ...rest }: LogRecord): void {
    const record = {
      ...rest,
      key: copyOf(key),
      value: copyOf(value),
      headers: headers.map(({ name, value }) => ({ name, value: copyOf(value) })),
    }
    this.records.push(record)
    this.count(record, 1)
  }

  dropBefore(offset: number): void {
    const count = this.records.findIndex((record) => record.offset >= offset)
    for (const record of this.records.splice(0, count < 0 ? Infinity : count)) this.count(record, -1)
  }

  /** Notes that the partition has been read up to an offset, and the timestamp there if that is known. */
  advance(offset: number, time = this.unreadFromTime, hasOverflowed = false): void {
    Object.assign(this, { readTo: offset, unreadFromTime: time, hasOverflowed })
  }

  /** The partition has been made anew. */
  restart(): void {
    this.dropBefore(Infinity)
    this.advance(0, 0)
  }

  private count({ key, value, headers }: LogRecord, change: 1 | -1): void {
    const parts = [key, value, ...headers.map(({ value }) => value)]
    this.bytes += change * parts.reduce((sum, part) => sum + (part?.length ?? 0), RECORD_OVERHEAD_BYTES)
    const text = key?.toString('utf8', 0, LIMITS.jobIdBytes) ?? ''
    const count = (this.countsByKey.get(text) ?? 0) + change
    if (count === 0) this.countsByKey.delete(text)
    else this.countsByKey.set(text, count)
  }
}

function copyOf(bytes: Buffer | null): Buffer | null {
  return bytes && Buffer.from(bytes)
}
