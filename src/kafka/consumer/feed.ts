import { systemClock } from '../../support/clock'
import type { Feed, ReaderOptions } from '../log'
import type { LogRecord } from '../log-records'
import { type RecordBatch, BatchReader, spanOf, timestampOf } from '../wire/batch-decoder'

/** A feed is topped up while it holds less than this, unless its options ask for more. */
const LOW_WATER_BYTES = 512 * 1024

/** About what a decoded header takes in memory. */
const HEADER_BYTES = 100
/** A batch that inflates to less than this is not counted against the reader's budget. */
const SMALL_BATCH_BYTES = 4 * 1024 * 1024

/**
 * A broker cuts a fetch off in the middle of a batch, and that part must be fetched again. So a batch of this size is
 * fetched by itself, with enough more to hold a commit marker and the size of the next batch.
 */
const LONE_BATCH_BYTES = { min: 256 * 1024, more: 1024 }

/** A partition's fetched batches. Each is decoded only when its records are taken. */
export class BufferedFeed implements Feed {
  end: number | null = null
  isClosed = false
  /** The size of the batches that have not been opened yet. */
  bufferedBytes = 0
  /** The size of the batch at `fetchOffset`, if the last fetch had its beginning, or else 0. */
  nextBatchBytes = 0
  /** The uptime at which a broker first said that the log ends before `fetchOffset`. */
  pastEndSinceMs: number | null = null
  private highWatermark = 0
  private withheldSinceMs = 0
  private batches: RecordBatch[] = []
  /** The batch that is being taken, and its next record. */
  private open: { batch: RecordBatch; reader: BatchReader; record: LogRecord; budgetedBytes: number } | null = null
  private takenTo: number
  /** True while the next record is waiting for its schema, or the next batch is waiting for memory. */
  private isHeld = false

  constructor(
    readonly topic: string,
    readonly partition: number,
    /** Where the next fetch starts. */
    public fetchOffset: number,
    readonly options: ReaderOptions,
    /** Called when the feed has room again, or has been closed. */
    private readonly onChange: () => void,
  ) {
    this.takenTo = fetchOffset
  }

  get readOffset(): number {
    return this.open?.record.offset ?? Math.max(this.takenTo, this.batches[0]?.baseOffset ?? this.fetchOffset)
  }

  get hasRecords(): boolean {
    return !this.isHeld && (this.open !== null || this.batches.length > 0)
  }

  get nextTimestamp(): number | undefined {
    const [batch] = this.batches
    return this.open?.record.timestamp ?? (batch && timestampOf(batch))
  }

  get withheld(): Feed['withheld'] {
    const offsets = this.highWatermark - (this.end ?? 0)
    return { offsets, forMs: offsets > 0 ? systemClock.uptimeMs() - this.withheldSinceMs : 0 }
  }

  get recordCount(): number {
    const openCount = this.open ? this.open.reader.countLeft + 1 : 0
    return this.isHeld ? 0 : this.batches.reduce((sum, { count }) => sum + count, openCount)
  }

  /** An open transaction counts as unread, since it may have been committed on other partitions already. */
  get isCaughtUp(): boolean {
    return this.end !== null && this.readOffset >= this.highWatermark
  }

  get hasRoom(): boolean {
    return this.bufferedBytes < Math.max(this.options.readAheadBytes?.() ?? 0, LOW_WATER_BYTES)
  }

  get fetchBytesMax(): number {
    return this.nextBatchBytes < LONE_BATCH_BYTES.min ? Infinity : this.nextBatchBytes + LONE_BATCH_BYTES.more
  }

  take(countMax: number, bytesMax = Infinity): LogRecord[] {
    const taken: LogRecord[] = []
    let bytes = 0
    while (taken.length < countMax && bytes < bytesMax) {
      const record = this.first()
      if (!record) break
      taken.push(record)
      bytes += (record.value?.length ?? 0) + record.headers.length * HEADER_BYTES
      this.decodeNext()
    }
    return taken
  }

  first(): LogRecord | undefined {
    while (!this.open && this.hasRecords) this.openBatch(this.batches[0]!)
    if (!this.open || this.isHeld) return undefined
    const preparing = this.options.prepare?.(this.open.record.value)
    if (!preparing) return this.open.record
    void this.holdFor(preparing)
    return undefined
  }

  close(): void {
    this.isClosed = true
    this.batches = []
    this.bufferedBytes = 0
    this.closeBatch()
    this.onChange()
  }

  append(batches: readonly RecordBatch[], fetchOffset: number): void {
    this.options.onFetch?.(this, spanOf(batches, this.fetchOffset, fetchOffset))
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
    this.options.onGap({
      topic,
      partition,
      from: fetchOffset,
      to: offset,
      cause: offset > fetchOffset ? 'expired' : 'truncated',
    })
    this.fetchOffset = offset
    this.nextBatchBytes = 0
    this.takenTo = Math.min(this.takenTo, offset)
  }

  private async holdFor(preparing: Promise<void>): Promise<void> {
    this.isHeld = true
    await preparing
    this.isHeld = false
    if (!this.isClosed) this.options.onProgress()
  }

  private openBatch(batch: RecordBatch): void {
    const { inflatedBytes: budget } = this.options
    try {
      const reader = new BatchReader(batch)
      // The first batch can begin before the offset that was asked for.
      let record = reader.next()
      while (record.offset < this.takenTo && reader.countLeft > 0) record = reader.next()
      if (record.offset >= this.takenTo) {
        const budgetedBytes = reader.bytes < SMALL_BATCH_BYTES ? 0 : reader.bytes
        if (budget && !budget.tryTake(budgetedBytes)) {
          void this.holdFor(budget.nextRelease())
          return
        }
        this.open = { batch, reader, record, budgetedBytes }
      }
    } catch {
      this.reportUnreadable(batch, batch.baseOffset)
    }
    this.batches.shift()
    this.bufferedBytes -= batch.bytes.length
    this.takenTo = Math.min(batch.nextOffset, this.fetchOffset)
    if (this.hasRoom) this.onChange()
  }

  private decodeNext(): void {
    const open = this.open!
    if (open.reader.countLeft === 0) return this.closeBatch()
    try {
      open.record = open.reader.next()
    } catch {
      this.reportUnreadable(open.batch, open.record.offset + 1)
      this.closeBatch()
    }
  }

  private closeBatch(): void {
    if (this.open?.budgetedBytes) this.options.inflatedBytes?.giveBack(this.open.budgetedBytes)
    this.open = null
  }

  private reportUnreadable({ nextOffset }: RecordBatch, from: number): void {
    const { topic, partition } = this
    this.options.onGap({ topic, partition, from, to: nextOffset, cause: 'unreadable' })
  }
}
