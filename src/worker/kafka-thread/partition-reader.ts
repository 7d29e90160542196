import type { AssignedPartition, CommittedOffset } from '../../kafka/consumer/topic-consumer'
import type { Feed } from '../../kafka/log'
import type { LogRecord } from '../../kafka/log-records'
import type { ByteBudget } from '../../support/byte-budget'
import type { ClaimedExecution } from '../messages'
import { HeldExecutions } from './held-executions'
import { compareHeld, decodeNote, encodeNote, type OffsetNote } from './offset-note'

/** How many records past its last commit a worker may start without waiting for Kafka. */
const UNCOMMITTED_MAX = 20_000
const TAKE_BYTES_MAX = 2 * 1024 * 1024
/** About what a held execution takes in memory beside its payload. */
const HELD_OVERHEAD_BYTES = 500
/** A partition may hold this much even if others have used up the worker's budget. */
const OWN_HELD_BYTES = 128 * 1024

/** The executions that one claim starts. */
export interface Claim {
  executions: ClaimedExecution[]
  payloadBytes: number
  countMax: number
  bytesMax: number
  /** Its starts and offsets must be in Kafka before any handler runs. */
  needsCommitFirst: boolean
}

export interface Progress extends CommittedOffset {
  onCommitted(): void
  /** The offset is offered again. */
  onFailed(): void
}

export interface ExecutionSource {
  /** Null for a record that is not an execution of this type. */
  decode(record: LogRecord, partition: number): ClaimedExecution | null
  /** False if the execution has been aborted, has expired, or is running already. */
  isWanted(claimed: ClaimedExecution): boolean
  isEarly(claimed: ClaimedExecution, now: number): boolean
  /** For the held executions of all of the worker's types. */
  heldBudget: ByteBudget
}

/**
 * One partition of an execution topic, for as long as this worker has it. It reads past executions that came early,
 * and holds them without a slot until they are due.
 *
 * The committed offset never passes a held execution, so the next owner reads it again after a crash or a rebalance.
 */
export class PartitionReader {
  private readonly feed: Feed
  private readonly held = new HeldExecutions()
  private inherited: OffsetNote
  /** An owner that died may have started the records before this offset. One of them may be what killed it. */
  private readonly redeliveredUntil: number
  private readUpTo: number
  private committedReadUpTo: number
  private hasChanged = false

  constructor(
    { feed, committed, end }: AssignedPartition,
    private readonly source: ExecutionSource,
  ) {
    this.feed = feed
    this.inherited = decodeNote(committed?.metadata ?? null, end)
    this.readUpTo = feed.readOffset
    this.committedReadUpTo = this.inherited.skip?.readUpTo ?? feed.readOffset
    const mayHaveDied = committed !== null && !this.inherited.isReleased
    this.redeliveredUntil = mayHaveDied ? Math.min(end, this.committedReadUpTo + UNCOMMITTED_MAX) : 0
  }

  /** When the first held execution is due. */
  get nextDueAt(): number {
    return this.held.first?.notBefore ?? Infinity
  }

  /** Whether a commit is needed soon, or handlers would have to wait for one. */
  get isFarAhead(): boolean {
    return this.readUpTo - this.committedReadUpTo > UNCOMMITTED_MAX / 4
  }

  hasWork(now: number): boolean {
    return this.nextDueAt <= now || this.mayRead
  }

  /** Adds executions that are due, until the claim is full. */
  fill(claim: Claim, now: number): void {
    const { held, feed, source } = this
    const hasRoom = (): boolean => claim.executions.length < claim.countMax && claim.payloadBytes < claim.bytesMax
    while (hasRoom() && this.nextDueAt <= now) {
      const { claimed, offset, bytes } = held.takeFirst()
      source.heldBudget.giveBack(bytes)
      this.hasChanged = true
      if (source.isWanted(claimed)) this.addTo(claim, claimed, offset)
    }
    while (hasRoom() && this.mayRead) {
      const bytesMax = Math.min(claim.bytesMax - claim.payloadBytes, TAKE_BYTES_MAX)
      for (const record of feed.take(claim.countMax - claim.executions.length, bytesMax)) {
        const claimed = this.decodeIfWanted(record)
        if (claimed && source.isEarly(claimed, now)) this.hold(claimed, record.offset)
        else if (claimed) this.addTo(claim, claimed, record.offset)
      }
      this.noteRead()
    }
  }

  /** About how many executions could start now. Those at the front that could not are dropped or held first. */
  countReady(now: number): number {
    const { held, feed, source } = this
    while (held.first && !source.isWanted(held.first.claimed)) {
      source.heldBudget.giveBack(held.takeFirst().bytes)
      this.hasChanged = true
    }
    for (let record; this.mayRead && (record = feed.first());) {
      const claimed = this.decodeIfWanted(record)
      if (claimed && !source.isEarly(claimed, now)) return held.countDue(now) + feed.recordCount
      if (claimed) this.hold(claimed, record.offset)
      feed.take(1)
      this.noteRead()
    }
    return held.countDue(now)
  }

  /** The offset that covers all that has been taken. Null if nothing has changed since the last call. */
  takeProgress(): Progress | null {
    if (!this.hasChanged) return null
    this.hasChanged = false
    return this.progress(false)
  }

  /** Drops the held executions, and returns the last offset to commit. */
  release(): Progress {
    const progress = this.progress(Math.min(this.readUpTo, this.held.lowestOffset()) >= this.redeliveredUntil)
    while (this.held.first) this.source.heldBudget.giveBack(this.held.takeFirst().bytes)
    this.hasChanged = false
    return progress
  }

  private progress(isReleased: boolean): Progress {
    const { readUpTo, held, inherited } = this
    const { first } = held
    const ownSkip = first && { readUpTo, firstHeld: { notBefore: first.notBefore, offset: first.offset } }
    // Until this worker has read as far as the last owner, only that owner's note can tell about the rest.
    const skip = inherited.skip && readUpTo < inherited.skip.readUpTo ? inherited.skip : ownSkip
    return {
      partition: this.feed.partition,
      offset: Math.min(held.lowestOffset(), readUpTo),
      metadata: encodeNote({ isReleased: isReleased || undefined, skip }),
      onCommitted: () => {
        this.committedReadUpTo = Math.max(this.committedReadUpTo, readUpTo)
      },
      onFailed: () => {
        this.hasChanged = true
      },
    }
  }

  private get mayRead(): boolean {
    return this.feed.hasRecords && (this.source.heldBudget.freeBytes > 0 || this.held.bytes < OWN_HELD_BYTES)
  }

  private noteRead(): void {
    this.readUpTo = this.feed.readOffset
    this.hasChanged = true
  }

  private decodeIfWanted(record: LogRecord): ClaimedExecution | null {
    if (record.offset < this.readUpTo) {
      // The log has begun again, so these offsets are of new records.
      this.inherited = {}
      this.committedReadUpTo = record.offset
    }
    const claimed = this.source.decode(record, this.feed.partition)
    if (!claimed || !this.source.isWanted(claimed)) return null
    const { skip } = this.inherited
    if (!skip || record.offset >= skip.readUpTo) return claimed
    const position = { notBefore: claimed.execution.not_before ?? 0, offset: record.offset }
    return compareHeld(position, skip.firstHeld) < 0 ? null : claimed
  }

  private hold(claimed: ClaimedExecution, offset: number): void {
    const bytes = claimed.execution.payload.length + HELD_OVERHEAD_BYTES
    this.source.heldBudget.take(bytes)
    this.held.add({ claimed, notBefore: claimed.execution.not_before!, offset, bytes })
  }

  private addTo(claim: Claim, claimed: ClaimedExecution, offset: number): void {
    claim.executions.push(claimed)
    claim.payloadBytes += claimed.execution.payload.length
    claim.needsCommitFirst ||= offset < this.redeliveredUntil || offset >= this.committedReadUpTo + UNCOMMITTED_MAX
  }
}
