import type { Feed, ReaderOptions } from '../protocol/log'
import type { LogRecord } from '../protocol/log-records'
import { systemClock } from '../runtime/clock'
import { type Batch, decodeRecords, timestampOf } from './batch-decoder'

/** A feed is topped up while it holds less than this. */
const LOW_WATER_BYTES = 512 * 1024

export interface FeedHooks extends Pick<ReaderOptions, 'onGap' | 'onProgress' | 'prepare'> {
  /** It has room again, or has closed. */
  onChange(): void
}

/** A partition's fetched batches. Each is decoded only when its records are taken. */
export class BufferedFeed implements Feed {
  end: number | null = null
  isClosed = false
  /** Since when brokers have said that the log ends before `fetchOffset`. */
  pastEndSinceMs: number | null = null
  private highWatermark = 0
  private withheldSinceMs = 0
  private batches: Batch[] = []
  private bufferedBytes = 0
  /** The rest of the batch that is being taken, last record first. */
  private records: LogRecord[] = []
  private takenTo: number
  /** The next record is being prepared for. */
  private isHeld = false

  constructor(
    readonly topic: string,
    readonly partition: number,
    /** Where the next fetch starts. */
    public fetchOffset: number,
    private readonly hooks: FeedHooks,
  ) {
    this.takenTo = fetchOffset
  }

  get position(): number {
    return this.records.at(-1)?.offset ?? Math.max(this.takenTo, this.batches[0]?.baseOffset ?? this.fetchOffset)
  }

  get hasRecords(): boolean {
    return !this.isHeld && (this.records.length > 0 || this.batches.length > 0)
  }

  get nextTimestamp(): number | undefined {
    const [batch] = this.batches
    return this.records.at(-1)?.timestamp ?? (batch && timestampOf(batch))
  }

  get withheld(): Feed['withheld'] {
    const offsets = this.highWatermark - (this.end ?? 0)
    return { offsets, forMs: offsets > 0 ? systemClock.uptimeMs() - this.withheldSinceMs : 0 }
  }

  get recordCount(): number {
    return this.isHeld ? 0 : this.batches.reduce((sum, { count }) => sum + count, this.records.length)
  }

  get hasRoom(): boolean {
    return this.bufferedBytes < LOW_WATER_BYTES
  }

  take(countMax: number, bytesMax = Infinity): LogRecord[] {
    const hadRoom = this.hasRoom
    const taken: LogRecord[] = []
    for (let bytes = 0; taken.length < countMax && bytes < bytesMax && this.hasRecords;) {
      const record = this.records.at(-1)
      const preparing = record && this.hooks.prepare?.(record.value)
      if (!record) this.openBatch(this.batches.shift()!)
      else if (preparing) void this.holdFor(preparing)
      else {
        taken.push(this.records.pop()!)
        bytes += record.value?.length ?? 0
      }
    }
    if (!hadRoom && this.hasRoom) this.hooks.onChange()
    return taken
  }

  close(): void {
    this.isClosed = true
    this.batches = []
    this.records = []
    this.hooks.onChange()
  }

  append(batches: readonly Batch[], fetchOffset: number): void {
    for (const batch of batches) {
      this.batches.push(batch)
      this.bufferedBytes += batch.bytes.length
    }
    this.fetchOffset = fetchOffset
    this.pastEndSinceMs = null
  }

  noteEnd(stableOffset: number, highWatermark: number): void {
    if (stableOffset !== this.end || this.highWatermark === this.end) this.withheldSinceMs = systemClock.uptimeMs()
    this.end = stableOffset
    this.highWatermark = highWatermark
  }

  /** The log no longer has `fetchOffset`, and now starts at `offset`. */
  restartAt(offset: number): void {
    const { topic, partition, fetchOffset } = this
    this.hooks.onGap({
      topic,
      partition,
      from: fetchOffset,
      to: offset,
      cause: offset > fetchOffset ? 'expired' : 'truncated',
    })
    this.fetchOffset = offset
    this.takenTo = Math.min(this.takenTo, offset)
  }

  private async holdFor(preparing: Promise<void>): Promise<void> {
    this.isHeld = true
    await preparing
    this.isHeld = false
    if (!this.isClosed) this.hooks.onProgress()
  }

  private openBatch(batch: Batch): void {
    this.bufferedBytes -= batch.bytes.length
    try {
      // The first batch can begin before the offset that was asked for.
      this.records = decodeRecords(batch)
        .filter(({ offset }) => offset >= this.takenTo)
        .reverse()
    } catch {
      const { topic, partition } = this
      this.hooks.onGap({ topic, partition, from: batch.baseOffset, to: batch.nextOffset, cause: 'unreadable' })
    }
    this.takenTo = Math.min(batch.nextOffset, this.fetchOffset)
  }
}
