import type { AssignedPartition } from '../kafka/consumer/topic-consumer'
import type { Feed } from '../kafka/log'
import type { LogRecord } from '../kafka/log-records'
import type { ClaimedExecution } from './claimed-execution'
import type { ExecutionSource } from '../claiming/execution-source'
import { type HeldExecution, HeldExecutions } from '../claiming/held-executions'
import type { Progress } from '../claiming/offset-committer'
import { compareHeld, encodeNote, inherit, type Inheritance, UNCOMMITTED_MAX } from '../claiming/offset-note'

const TAKE_BYTES_MAX = 2 * 1024 * 1024
/** About what a held execution takes in memory beside its payload. */
const HELD_OVERHEAD_BYTES = 500
/** A partition may hold this much even if others have used up the worker's budget. */
const OWN_HELD_BYTES = 128 * 1024
/** Reading stops while this many held executions are due. So a shard is asked about this many at a time. */
const DUE_HELD_MAX = 1000

/** The executions that one claim starts. */
export interface Claim {
  executions: ClaimedExecution[]
  payloadBytes: number
  countMax: number
  bytesMax: number
  /** Its starts and offsets must be in Kafka before any handler runs. */
  needsCommitFirst: boolean
}

/**
 * One partition of an execution topic, for as long as this worker has it. It reads past executions that cannot start
 * yet, and holds them without a slot: those that came early, and those that are in doubt until their shard has answered.
 * An execution is in doubt if another worker may have taken it, if this one may have missed its abort, or if a reshard has
 * moved its job.
 *
 * The committed offset never passes a held execution, so the next owner reads it again after a crash or a rebalance.
 */
export class PartitionReader {
  private readonly feed: Feed
  private readonly generation: number
  private readonly held = new HeldExecutions()
  private inherited: Inheritance
  private readUpTo: number
  private committedReadUpTo: number
  /** Before this offset, executions may have been taken out of the order that a note's `skip` describes. */
  private unorderedUntil = 0
  private hasChanged = false

  constructor(
    assigned: AssignedPartition,
    private readonly source: ExecutionSource,
  ) {
    this.feed = assigned.feed
    this.generation = assigned.generation
    this.inherited = inherit(assigned)
    this.readUpTo = this.feed.readOffset
    this.committedReadUpTo = this.inherited.skip?.readUpTo ?? this.readUpTo
  }

  private get shard(): number {
    return this.source.control.shardAt(this.feed.partition)
  }

  /** When the first held execution is due. */
  get nextDueAt(): number {
    return this.held.first?.notBefore ?? Infinity
  }

  /** When the execution that is next here was published. Infinity if there is none. */
  get frontPublishedAt(): number {
    return this.held.first?.publishedAt ?? this.feed.first()?.timestamp ?? Infinity
  }

  /** Whether a commit is needed soon, or handlers would have to wait for one. */
  get isFarAhead(): boolean {
    return this.readUpTo - this.committedReadUpTo > UNCOMMITTED_MAX / 4
  }

  hasWork(now: number): boolean {
    const { first } = this.held
    const isHeldDue =
      first &&
      first.notBefore <= now &&
      first.question?.mayStart !== null &&
      this.source.control.isCurrent(first.claimed.shard)
    return (isHeldDue || this.mayRead(now)) && this.source.control.isCurrent(this.shard)
  }

  /** Adds executions that may start, until the claim is full. Call it only if `hasWork`. */
  fill(claim: Claim, now: number): void {
    const hasRoom = (): boolean => claim.executions.length < claim.countMax && claim.payloadBytes < claim.bytesMax
    while (hasRoom() && this.mayStartFirstHeld(now)) {
      const { claimed, offset } = this.takeFirstHeld()
      this.addTo(claim, claimed, offset)
    }
    while (hasRoom() && this.mayRead(now)) {
      const bytesMax = Math.min(claim.bytesMax - claim.payloadBytes, TAKE_BYTES_MAX)
      for (const record of this.feed.take(claim.countMax - claim.executions.length, bytesMax)) {
        const claimed = this.admit(record, now)
        if (claimed) this.addTo(claim, claimed, record.offset)
      }
      this.noteRead(now)
    }
  }

  /** About how many executions could start now. Those at the front that could not are dealt with first. */
  countReady(now: number): number {
    const { held, feed } = this
    if (!this.hasWork(now)) return 0
    const heldCount = this.mayStartFirstHeld(now) ? held.countDue(now) : 0
    for (let record; this.mayRead(now) && (record = feed.first());) {
      if (this.admit(record, now)) return heldCount + feed.recordCount
      feed.take(1)
      this.noteRead(now)
    }
    return heldCount
  }

  /** The offset that covers all that has been taken. Null if nothing has changed since the last call. */
  takeProgress(): Progress | null {
    if (!this.hasChanged) return null
    this.hasChanged = false
    return this.progress(false)
  }

  /** Drops the held executions, and returns the last offset to commit. */
  release(): Progress {
    const progress = this.progress(Math.min(this.readUpTo, this.held.lowestOffset()) >= this.inherited.redeliveredUntil)
    while (this.held.first) this.takeFirstHeld()
    this.hasChanged = false
    return progress
  }

  private progress(isReleased: boolean): Progress {
    const { readUpTo, held, inherited, generation } = this
    const { first } = held
    const offset = Math.min(held.lowestOffset(), readUpTo)
    const ownSkip = first && { readUpTo, firstHeld: { notBefore: first.notBefore, offset: first.offset } }
    // Until this worker has read as far as the last owner, only that owner's note can tell about the rest.
    const keepsSkip = inherited.skip && readUpTo < inherited.skip.readUpTo
    const skip = keepsSkip ? inherited.skip : ownSkip
    const doubtUntil = Math.max(inherited.doubtUntil, keepsSkip ? readUpTo : this.unorderedUntil)
    return {
      partition: this.feed.partition,
      offset,
      metadata: encodeNote({ offset, generation, isReleased: isReleased || undefined, skip, doubtUntil }),
      onCommitted: () => {
        this.committedReadUpTo = Math.max(this.committedReadUpTo, readUpTo)
      },
      onFailed: () => {
        this.hasChanged = true
      },
    }
  }

  private mayRead(now: number): boolean {
    const { feed, held, source } = this
    const hasMemory = source.heldBudget.freeBytes > 0 || held.bytes < OWN_HELD_BYTES
    return feed.hasRecords && hasMemory && held.countDue(now) < DUE_HELD_MAX
  }

  private noteRead(now: number): void {
    this.readUpTo = this.feed.readOffset
    if (this.nextDueAt <= now) this.unorderedUntil = this.readUpTo
    this.hasChanged = true
  }

  /** Returns the record's execution if it may start now. Otherwise the execution is dropped, held or handed back. */
  private admit(record: LogRecord, now: number): ClaimedExecution | null {
    const { source } = this
    const { offset, timestamp } = record
    if (offset < this.readUpTo) this.startOver(offset)
    const claimed = source.decode(record, this.feed.partition)
    if (!claimed || !source.isWanted(claimed) || this.wasTakenByLastOwner(claimed, offset)) return null
    const isEarly = source.isEarly(claimed, now)
    if (!isEarly && !this.isInDoubt(claimed, offset, timestamp)) {
      return source.handBackIfClosed(claimed, now) ? null : claimed
    }

    const { not_before = 0, payload } = claimed.execution
    const notBefore = isEarly ? not_before : Math.min(not_before, now)
    const held = { claimed, notBefore, offset, publishedAt: timestamp, bytes: payload.length + HELD_OVERHEAD_BYTES }
    source.heldBudget.take(held.bytes)
    this.held.add(held)
    this.askIfInDoubt(held)
    return null
  }

  /** The log was cut short or has begun again. It may have new records at these offsets, or the old ones. */
  private startOver(offset: number): void {
    this.inherited = { redeliveredUntil: 0, doubtUntil: this.feed.end ?? 0 }
    this.committedReadUpTo = offset
  }

  private wasTakenByLastOwner({ execution }: ClaimedExecution, offset: number): boolean {
    const { skip } = this.inherited
    if (!skip || offset >= skip.readUpTo) return false
    return compareHeld({ notBefore: execution.not_before ?? 0, offset }, skip.firstHeld) < 0
  }

  /** Held executions at the front that will never start here are dropped or handed back first. */
  private mayStartFirstHeld(now: number): boolean {
    const { held, source } = this
    for (let first; (first = held.first); this.takeFirstHeld()) {
      if (first.question?.mayStart === false || !source.isWanted(first.claimed)) continue
      if (first.notBefore > now) return false
      // The worker has forgotten aborts while this one waited, and the others have waited too.
      if (this.askIfInDoubt(first)) for (const other of held.all()) this.askIfInDoubt(other)
      if (first.question?.mayStart === null || !source.control.isCurrent(first.claimed.shard)) return false
      if (!source.handBackIfClosed(first.claimed, now)) return true
    }
    return false
  }

  private isInDoubt({ execution }: ClaimedExecution, offset: number, publishedAt: number): boolean {
    const { control } = this.source
    if (offset < this.inherited.doubtUntil || control.aborts.mayLack(this.shard, publishedAt)) return true
    return control.shardMovedTo(execution, this.feed.partition) !== null
  }

  /** Returns whether it has asked just now. */
  private askIfInDoubt(held: HeldExecution): boolean {
    const { claimed, question, offset, publishedAt } = held
    const { control } = this.source
    claimed.shard = control.shardMovedTo(claimed.execution, this.feed.partition) ?? this.shard
    if (question?.shard === claimed.shard || !this.isInDoubt(claimed, offset, publishedAt)) return false
    if (question) control.questions.forget(question)
    held.question = control.questions.ask(claimed.shard, claimed.execution)
    return true
  }

  private takeFirstHeld(): HeldExecution {
    const held = this.held.takeFirst()
    this.source.heldBudget.giveBack(held.bytes)
    if (held.question) this.source.control.questions.forget(held.question)
    this.hasChanged = true
    return held
  }

  private addTo(claim: Claim, claimed: ClaimedExecution, offset: number): void {
    claim.executions.push(claimed)
    claim.payloadBytes += claimed.execution.payload.length
    claim.needsCommitFirst ||=
      offset < this.inherited.redeliveredUntil || offset >= this.committedReadUpTo + UNCOMMITTED_MAX
  }
}
