import type { Gap, Reader } from '../../kafka/log'
import { isOfEarlierTopic } from '../../shard/driver/remade-jobs-topic'
import { shardCountOf } from '../../shard/driver/split/cut-over'
import { CHECKPOINT_KEY } from '../../shard/format/keys'
import { WakeSignal } from '../../support/wake-signal'
import { senderOf, unsealed } from '../applied'
import type { EntrySink, Moment } from '../entries'
import { BrokenChain, MomentPostponed } from '../errors'
import { PartitionTail } from '../partition-tail'
import { ChangelogCopy } from './changelog-copy'
import type { Source } from './source'
import { saveUnappliedInputs } from './unapplied-inputs'

/** For all shards together. */
const BUFFER_BYTES = 32 * 1024 * 1024
/** If reading to the changelog's ends took longer, those ends are too old to make a moment of. */
const CAUGHT_UP_MS = 1000
/** A backup that cannot keep up still gets its moments, and its lag shows. */
const CATCH_UP_ROUNDS_MAX = 5
const STALL_MS = 15_000
const TOPICS = ['config', 'state', 'inbox', 'status', 'jobs'] as const

/**
 * Saves a running namespace as a series of moments. The invariant is that a moment which has an effect has its cause too:
 *
 * 1. Each changelog is copied up to the end of a step.
 * 2. If a shard has applied a message there, its sender is copied up to the step that sent it.
 * 3. Only then are the inputs beyond those checkpoints saved, so they have all that the steps have sent.
 */
export class MomentTaker {
  private readonly copies: ChangelogCopy[]
  private readonly reader: Reader
  private readonly wakeSignal: WakeSignal
  private topicIds: string | undefined
  private syncedAt: number
  private failure: Error | null = null

  /** With no `last`, the first moment is a base: it has the whole changelog. */
  constructor(
    private readonly source: Source,
    private readonly save: EntrySink,
    private last: Moment | null,
  ) {
    const { log, config, clock } = source
    const shardCount = last?.state.length ?? config.shardCount
    this.wakeSignal = new WakeSignal(clock)
    this.topicIds = last?.topicIds
    this.syncedAt = last?.at ?? clock.now()
    this.reader = log.read({
      onProgress: this.wakeSignal.notify,
      onGap: (gap) => this.noteGap(gap),
      onRefused: (error) => this.fail(error as Error),
      readAheadBytes: () => BUFFER_BYTES / shardCount,
    })
    this.copies = Array.from({ length: shardCount }, (_, shard) => this.copyFrom(shard, last?.state[shard] ?? 0))
  }

  /** Saves entries, of which the moment is the last. After a failure of Kafka it can be called again. */
  async take(): Promise<Moment> {
    const { source, copies } = this
    const { log, names, namespaceId, clock } = source
    await this.refuseIfBroken()
    do await this.catchUp()
    while (await this.passCutOver())
    await this.includeSenders()
    const checkpoints = copies.map(({ checkpoint }, shard) => unsealed(checkpoint, namespaceId, shard, copies.length))
    const jobsTopicId = await log.topicId(names.jobs)
    if (checkpoints.some((checkpoint) => isOfEarlierTopic(checkpoint, jobsTopicId))) {
      throw new MomentPostponed(`${names.jobs} has been made anew, and the servers have yet to read it`)
    }
    const offsets = await saveUnappliedInputs(source, checkpoints, this.last, this.save)
    const at = Math.max(clock.now(), (this.last?.at ?? 0) + 1)
    const topicIds = await this.refuseIfBroken()

    for (const [shard, copy] of copies.entries()) {
      const rows = copy.takeSummary()
      if (rows.length > 0) await this.save({ kind: 'summary', shard, rows })
    }
    const state = copies.map(({ checkpointOffset }) => checkpointOffset)
    this.last = { at, namespaceId, topicIds, state, ...offsets }
    this.syncedAt = at
    await this.save({ kind: 'moment', ...this.last })
    return this.last
  }

  close(): void {
    this.fail(new Error('the backup has been stopped'))
    this.reader.close()
  }

  private async catchUp(): Promise<void> {
    const { log, clock } = this.source
    // A base reads every earlier reshard's seal too, and has to decode none of its millions of checkpoints.
    for (const copy of this.copies) copy.stopsAtSealFrom = this.last && this.copies.length
    for (let round = 0; round < CATCH_UP_ROUNDS_MAX; round++) {
      const askedAtMs = clock.uptimeMs()
      const ends = await Promise.all(this.copies.map(({ feed }) => log.committedEnd(feed)))
      await this.copyUntil(({ feed }) => feed.readOffset >= ends[feed.partition]!)
      if (clock.uptimeMs() - askedAtMs <= CAUGHT_UP_MS) return
    }
  }

  /**
   * At its seal a parent has the same rows as its children, so their copies of it need not be saved. Until the children
   * have begun, moments stay at the seal, with all later inputs. Returns whether it has added the children.
   */
  private async passCutOver(): Promise<boolean> {
    const { copies, source } = this
    const reshard = source.config.reshards.all.find(({ from, sealOffsets }) => from === copies.length && sealOffsets)
    if (!reshard || !copies.every(({ isAtSeal }) => isAtSeal)) return false
    const { from, to, sealOffsets } = reshard
    const children = Array.from({ length: to - from }, (_, index) => from + index)
    const haveBegun = await Promise.all(children.map((shard) => this.hasCheckpointFrom(shard, sealOffsets![shard]!)))
    if (haveBegun.includes(false)) return false
    await this.save({ kind: 'split', from, to })
    for (const shard of children) copies.push(this.copyFrom(shard, sealOffsets![shard]!))
    return true
  }

  private async hasCheckpointFrom(partition: number, offset: number): Promise<boolean> {
    const { log, names } = this.source
    const changelog = { topic: names.state, partition }
    for await (const { key } of new PartitionTail(log, changelog, offset, await log.committedEnd(changelog))) {
      if (String(key) === CHECKPOINT_KEY) return true
    }
    return false
  }

  private copyFrom(partition: number, offset: number): ChangelogCopy {
    return new ChangelogCopy(this.reader.follow({ topic: this.source.names.state, partition }, offset))
  }

  /** This ends, since each step that it adds was committed before the step that called for it. */
  private async includeSenders(): Promise<void> {
    const { copies } = this
    for (;;) {
      if (copies.some(({ checkpoint }) => shardCountOf(checkpoint) > copies.length)) {
        throw new BrokenChain("it has missed a reshard's cut-over")
      }
      const needed = copies.map(() => 0)
      for (const [source, sequence] of copies.flatMap(({ checkpoint }) => Object.entries(checkpoint.forwarded))) {
        const sender = senderOf(source, this.source.namespaceId)
        if (sender !== null) needed[sender] = Math.max(needed[sender]!, sequence)
      }
      const hasSent = ({ checkpoint, feed }: ChangelogCopy): boolean => checkpoint.sequence >= needed[feed.partition]!
      if (copies.every(hasSent)) return
      await this.copyUntil(hasSent)
    }
  }

  private async copyUntil(isFarEnough: (copy: ChangelogCopy) => boolean): Promise<void> {
    const { clock, names } = this.source
    let progress = { offsets: -1, atMs: 0 }
    for (;;) {
      if (this.failure) throw this.failure
      const behind = this.copies.filter((copy) => !copy.hasReached(isFarEnough))
      if (behind.length === 0) return
      for (const copy of behind) {
        const rows = copy.takeRows(isFarEnough)
        if (rows.length > 0) await this.save({ kind: 'rows', shard: copy.feed.partition, rows })
      }
      const offsets = this.copies.reduce((sum, { feed }) => sum + feed.readOffset, 0)
      if (offsets !== progress.offsets) progress = { offsets, atMs: clock.uptimeMs() }
      else if (clock.uptimeMs() - progress.atMs < STALL_MS) await this.wakeSignal.wait(STALL_MS)
      else throw new MomentPostponed(`Kafka gives no records of ${names.state}`)
    }
  }

  /** Returns the ids of the topics. */
  private async refuseIfBroken(): Promise<string> {
    const { log, names, clock, tombstoneRetentionMs } = this.source
    if (this.failure) throw this.failure
    const topicIds = (await Promise.all(TOPICS.map((kind) => log.topicId(names[kind])))).join()
    if (topicIds !== (this.topicIds ??= topicIds)) throw new BrokenChain('a topic has been made anew')
    if (clock.now() - this.syncedAt > tombstoneRetentionMs / 2) {
      throw new BrokenChain('it has been away for so long that it may have missed deletions')
    }
    return topicIds
  }

  private noteGap({ cause, from, topic, partition }: Gap): void {
    const place = `offset ${from} of partition ${partition} of ${topic}`
    if (cause === 'unreadable') this.fail(new Error(`the batch at ${place} is unreadable`))
    // Compaction can move a log's start, which matters only to a backup that has part of what came before.
    else if (from > 0) this.fail(new BrokenChain(`Kafka no longer has ${place}`))
  }

  private fail(error: Error): void {
    this.failure ??= error
    this.wakeSignal.notify()
  }
}
