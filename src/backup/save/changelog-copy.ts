import type { Feed } from '../../kafka/log'
import type { Checkpoint } from '../../shard/core/persist/checkpoint'
import { CHECKPOINT_KEY, TABLE } from '../../shard/format/keys'
import { firstCheckpoint } from '../../shard/format/tables'
import { CHECKPOINT, refuseNewerFormat } from '../../shard/format/values'
import { ENTRY_BYTES, type Row } from '../entries'

const SUMMARY_TABLES = [TABLE.checkpoint, TABLE.counts].map((letter) => letter.charCodeAt(0))

/**
 * Reads one shard's changelog, and stops only between two steps. A step ends with its checkpoint. Compaction that has
 * dropped a row for a later one has dropped the checkpoints before that one too, so each that is left ends a whole state.
 */
export class ChangelogCopy {
  /** A backup that goes on later reads from here, and so begins by reading the checkpoint again. */
  checkpointOffset: number
  /** If this is set, the copy stops at the seal of a reshard from that many shards. */
  stopsAtSealFrom: number | null = null
  private isBetweenSteps = false
  private readonly summary = new Map<string, Row>()
  private storedCheckpoint: Buffer | null = null
  private decodedCheckpoint: Checkpoint | null = firstCheckpoint()

  constructor(readonly feed: Feed) {
    this.checkpointOffset = feed.readOffset
  }

  get checkpoint(): Checkpoint {
    return (this.decodedCheckpoint ??= CHECKPOINT.decode(CHECKPOINT_KEY, this.storedCheckpoint!))
  }

  get isAtSeal(): boolean {
    return this.stopsAtSealFrom !== null && this.isBetweenSteps && this.checkpoint.seal?.from === this.stopsAtSealFrom
  }

  hasReached(isFarEnough: (copy: ChangelogCopy) => boolean): boolean {
    const { readOffset, end } = this.feed
    // A takeover's transaction has no checkpoint.
    this.isBetweenSteps ||= end !== null && readOffset >= end
    return this.isBetweenSteps && (isFarEnough(this) || this.isAtSeal)
  }

  /** Takes up to an entry's worth of the rows that have been fetched. */
  takeRows(isFarEnough: (copy: ChangelogCopy) => boolean): Row[] {
    const rows: Row[] = []
    for (let bytes = 0; bytes < ENTRY_BYTES && !this.hasReached(isFarEnough);) {
      const [record] = this.feed.take(1)
      if (!record) break
      const { key, value, offset } = record
      if (!key) continue
      if (value) refuseNewerFormat(value[0], 'the changelog')
      bytes += key.length + (value?.length ?? 0)
      this.isBetweenSteps = false
      if (SUMMARY_TABLES.includes(key[0]!)) this.noteSummaryRow(String(key), value && Buffer.from(value), offset)
      else rows.push({ key, value })
    }
    return rows
  }

  /** The checkpoint and the counts that have changed since the last call. */
  takeSummary(): Row[] {
    const rows = [...this.summary.values()]
    this.summary.clear()
    return rows
  }

  private noteSummaryRow(key: string, value: Buffer | null, offset: number): void {
    this.summary.set(key, { key: Buffer.from(key), value })
    if (key !== CHECKPOINT_KEY) return
    this.isBetweenSteps = true
    this.checkpointOffset = offset
    this.storedCheckpoint = value
    this.decodedCheckpoint = value ? null : firstCheckpoint()
  }
}
