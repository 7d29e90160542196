import type { Feed, Gap, Writer } from '../../../kafka/log'
import type { Reshard } from '../../../model/reshard'
import type { RowWrite } from '../../../store/store'
import type { WakeSignal } from '../../../support/wake-signal'
import type { Checkpoint } from '../../core/persist/checkpoint'
import { CHECKPOINT_KEY, FORMAT_KEY, MARKER_KEY, STAMP_KEY, WHOLE_RANGE } from '../../format/keys'
import { firstCheckpoint } from '../../format/tables'
import { CHECKPOINT, refuseNewerFormat } from '../../format/values'
import type { SplitStage } from '../../health'
import type { ShardEnvironment } from '../environment'
import type { Replica } from '../replica'
import { isInherited } from './inherit'

/** Small enough that the server's other shards are hardly held up. */
const BATCH = { records: 3000, bytes: 1024 * 1024 }
/** A child that is this near its parent's end can copy the rest in one commit. */
const CAUGHT_UP_OFFSETS = BATCH.records
/** A child that has caught up commits no more often than this, until the cut-over. */
const REST_MS = 250
const OWN_ROWS: string[] = [STAMP_KEY, MARKER_KEY, FORMAT_KEY]

export interface CopyTerm {
  writer: Writer
  replica: Replica
  wakeSignal: WakeSignal
  signal: AbortSignal
  onStage(stage: SplitStage): void
}

/**
 * Copies a parent's changelog into its child's, so that the child's standbys can follow as any do. Until the seal, the
 * child's checkpoint says only how far it has come, and for which reshard.
 */
export class ParentCopy {
  private readonly positionName: string

  constructor(
    private readonly environment: ShardEnvironment,
    private readonly term: CopyTerm,
    private readonly reshard: Reshard,
  ) {
    this.positionName = `copied for reshard ${reshard.number}`
  }

  /** Returns once the seal has been copied, the reshard has been called off, or the signal aborts. */
  async copy({ positions, activeAt }: Checkpoint): Promise<void> {
    const { log, names, shard, clock, tombstoneRetentionMs } = this.environment
    const { wakeSignal } = this.term
    const mayLackDeletions = clock.now() - activeAt > tombstoneRetentionMs / 2
    const start = mayLackDeletions ? 0 : (positions[this.positionName] ?? 0)
    if (start === 0) await this.clear()
    const gaps: Gap[] = []
    const reader = log.read({ onProgress: wakeSignal.notify, onGap: (gap) => gaps.push(gap) })
    try {
      const feed = reader.follow({ topic: names.state, partition: shard % this.reshard.from }, start)
      await this.follow(feed, gaps, start === 0 ? clock.now() : activeAt)
    } finally {
      reader.close()
    }
  }

  /** Deletes all that any reshard has copied. The checkpoint goes first, so that half of this does not pass for a copy. */
  async clear(): Promise<void> {
    const { writer, replica, signal } = this.term
    const [checkpoint] = await replica.store.getMany([CHECKPOINT_KEY])
    if (checkpoint) await replica.commit(writer, [{ key: CHECKPOINT_KEY, value: null }])
    for (let [from, to] = WHOLE_RANGE; ;) {
      signal.throwIfAborted()
      const { rows, isComplete } = await replica.store.scan(from, to, BATCH.bytes / 4)
      const tombstones = rows.flatMap(({ key }) => (OWN_ROWS.includes(key) ? [] : { key, value: null }))
      if (tombstones.length > 0) await replica.commit(writer, tombstones)
      if (isComplete) return
      from = `${rows.at(-1)!.key}\0`
    }
  }

  private async follow(feed: Feed, gaps: readonly Gap[], syncedAt: number): Promise<void> {
    const { clock, config, backlogSemaphore, yieldIfBusy } = this.environment
    const { writer, replica, wakeSignal, signal } = this.term
    const phaseNow = (): string | undefined =>
      config.reshard?.number === this.reshard.number ? config.reshard.phase : undefined
    let hasCaughtUp = false
    for (let restUntilMs = 0; !signal.aborted && (phaseNow() === 'copying' || phaseNow() === 'cutting_over');) {
      await this.refuseIfIncomplete(gaps)
      const { readOffset, end } = feed
      const offsetsLeft = (end ?? Infinity) - readOffset
      const isNear = offsetsLeft <= CAUGHT_UP_OFFSETS
      // A parent under load commits in large steps, so being near at some moments is as good as it gets.
      hasCaughtUp ||= isNear
      const share = hasCaughtUp ? 1 : readOffset / (end ?? Infinity)
      this.term.onStage({ is: 'copying', reshard: this.reshard.number, share, isCaughtUp: isNear })
      const restMs = isNear && phaseNow() === 'copying' ? restUntilMs - clock.uptimeMs() : 0
      if (!feed.hasRecords || restMs > 0) {
        await wakeSignal.wait(restMs > 0 ? restMs : REST_MS)
        continue
      }

      const turn = isNear ? null : await backlogSemaphore.acquire()
      try {
        await yieldIfBusy()
        const { rows, sealed } = this.takeRows(feed)
        await this.refuseIfIncomplete(gaps)
        if (isNear) syncedAt = clock.now()
        const progress = {
          ...firstCheckpoint(),
          positions: { [this.positionName]: feed.readOffset },
          activeAt: syncedAt,
        }
        await replica.commit(writer, [...rows, CHECKPOINT.row(CHECKPOINT_KEY, sealed ?? progress)])
        if (sealed) return
      } finally {
        turn?.release()
      }
      restUntilMs = clock.uptimeMs() + REST_MS
    }
  }

  private takeRows(feed: Feed): { rows: RowWrite[]; sealed: Checkpoint | null } {
    const rows: RowWrite[] = []
    let lastCheckpoint: Buffer | null = null
    for (const { key: bytes, value } of feed.take(BATCH.records, BATCH.bytes)) {
      if (value) refuseNewerFormat(value[0], `the topic ${feed.topic}`)
      const key = bytes?.toString()
      if (key === CHECKPOINT_KEY) lastCheckpoint = value
      else if (key && isInherited(key[0]!) && !OWN_ROWS.includes(key)) rows.push({ key, value })
    }
    // Only takeovers' markers can follow a seal, until every child has copied it.
    const checkpoint = lastCheckpoint && CHECKPOINT.decode(CHECKPOINT_KEY, lastCheckpoint)
    return { rows, sealed: checkpoint?.seal?.to === this.reshard.to ? checkpoint : null }
  }

  private async refuseIfIncomplete(gaps: readonly Gap[]): Promise<void> {
    for (const { cause, from, topic } of gaps) {
      if (cause === 'unreadable') throw new Error(`the topic ${topic} has an unreadable batch at offset ${from}`)
      // Compaction can move a log's start, which matters only to a copy that has part of what came before.
      if (from === 0) continue
      await this.clear()
      throw new Error(`the parent's changelog no longer has offset ${from}, so it is copied again`)
    }
  }
}
