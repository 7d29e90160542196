import type { Gap, Writer } from '../../kafka/log'
import type { LogRecord, TopicPartition } from '../../kafka/log-records'
import { type WriteBatch, DamagedStore, type RowWrite, type Store } from '../../store/store'
import { WakeSignal } from '../../support/wake-signal'
import { STAMP_KEY, WHOLE_RANGE } from '../format/keys'
import { refuseNewerFormat, STAMP, type Stamp } from '../format/values'
import type { RestoreProgress } from '../health'
import type { ShardEnvironment } from './environment'

const BATCH_RECORDS_MAX = 10_000
const BATCH_BYTES_MAX = 4 * 1024 * 1024
const LAG_PROBE_INTERVAL_MS = 2000

/** A store that mirrors a shard's changelog up to a known offset, and never leads it. */
export class Replica {
  readonly changelog: TopicPartition
  /** Null unless `follow` is running. */
  progress: RestoreProgress | null = null
  /** Where the changelog ended at the last probe. No new probe is made until the store has reached that offset. */
  private probedEnd: { end: number; askedAtMs: number } | null = null
  private probedAtMs = -Infinity

  private constructor(
    private readonly environment: ShardEnvironment,
    readonly store: Store,
    private stamp: Stamp,
  ) {
    this.changelog = { topic: environment.names.state, partition: environment.shard }
  }

  /** Throws DamagedStore unless the store on disk mirrors this changelog up to some offset. */
  static async open(environment: ShardEnvironment): Promise<Replica> {
    const { storeLocation, namespaceId, shard, clock, log } = environment
    const store = await storeLocation.open()
    try {
      const identity = `${namespaceId}/${shard}`
      const replica = new Replica(
        environment,
        store,
        (await readStamp(store)) ?? { identity, offset: 0, syncedAt: clock.now() },
      )
      if (replica.stamp.identity !== identity) throw new DamagedStore('it belongs to another namespace or shard')
      if (replica.stamp.offset > (await log.end(replica.changelog))) {
        throw new DamagedStore('it is ahead of the changelog')
      }
      return replica
    } catch (error) {
      await store.close()
      throw error
    }
  }

  /** The store has the changelog up to here. */
  get offset(): number {
    return this.stamp.offset
  }

  /** A lower bound on how long the store has lagged behind the changelog. It is 0 unless `follow` is running. */
  get behindMs(): number {
    const { probedEnd } = this
    return probedEnd && probedEnd.end > this.stamp.offset ? this.environment.clock.uptimeMs() - probedEnd.askedAtMs : 0
  }

  /** Holds rows back from the store until `record` is called for them. */
  stage(rows: readonly RowWrite[]): WriteBatch {
    return this.store.batch().add(rows)
  }

  /** Stores what this shard has itself committed, which takes the changelog up to `offset`. */
  async record(batch: WriteBatch, offset: number): Promise<void> {
    await this.write(batch, { ...this.stamp, offset, syncedAt: this.environment.clock.now() })
  }

  /** Commits rows outside any step, and stores them. */
  async commit(writer: Writer, rows: readonly RowWrite[]): Promise<void> {
    const [end = -1] = await writer.commit([{ ...this.changelog, records: rows }])
    await this.record(this.stage(rows), end)
  }

  /** Applies the changelog up to `target`, or until the signal aborts. A standby's target is Infinity. */
  async follow(target: number, signal: AbortSignal, onProgress?: (isCaughtUp: boolean) => void): Promise<void> {
    const { log, clock } = this.environment
    const wakeSignal = new WakeSignal(clock)
    const gaps: Gap[] = []
    const reader = log.read({ onProgress: wakeSignal.notify, onGap: (gap) => gaps.push(gap) })
    const start = this.stamp.offset
    const feed = reader.follow(this.changelog, start)
    signal.addEventListener('abort', wakeSignal.notify)
    try {
      while (this.stamp.offset < target && !signal.aborted) {
        const batch = this.stageRecords(feed.take(BATCH_RECORDS_MAX, BATCH_BYTES_MAX))
        const { readOffset: offset, end } = feed
        const isCaughtUp = end !== null && offset >= end
        this.refuseIfIncomplete(gaps)
        if (offset !== this.stamp.offset) {
          const syncedAt = isCaughtUp ? clock.now() : this.stamp.syncedAt
          await this.write(batch ?? this.store.batch(), { ...this.stamp, offset, syncedAt })
        }
        if (end !== null) {
          this.progress = {
            share: isCaughtUp ? 1 : (offset - start) / (end - start),
            offsetsLeft: Math.max(end - offset, 0),
          }
        }
        onProgress?.(isCaughtUp)
        if (target === Infinity) this.probeEnd()
        if (!feed.hasRecords && offset < target) await wakeSignal.wait(LAG_PROBE_INTERVAL_MS)
      }
    } finally {
      this.probedEnd = null
      this.progress = null
      signal.removeEventListener('abort', wakeSignal.notify)
      reader.close()
    }
  }

  /** Asks where the changelog ends. The feed alone would not show a lag while its fetches get no answers, as under a quota. */
  private probeEnd(): void {
    const { log, clock } = this.environment
    const askedAtMs = clock.uptimeMs()
    if (this.behindMs > 0 || askedAtMs - this.probedAtMs < LAG_PROBE_INTERVAL_MS) return
    this.probedAtMs = askedAtMs
    log.end(this.changelog).then(
      (end) => (this.probedEnd = this.progress && { end, askedAtMs }),
      () => undefined,
    )
  }

  private stageRecords(records: readonly LogRecord[]): WriteBatch | null {
    const place = `the topic ${this.changelog.topic}`
    const rows: RowWrite[] = []
    for (const { key, value } of records) {
      if (value) refuseNewerFormat(value[0], place)
      if (key) rows.push({ key: key.toString(), value })
    }
    return rows.length > 0 ? this.stage(rows) : null
  }

  private refuseIfIncomplete(gaps: readonly Gap[]): void {
    const { clock, tombstoneRetentionMs } = this.environment
    for (const { cause, from } of gaps) {
      if (cause === 'unreadable') {
        throw new Error(`the topic ${this.changelog.topic} has an unreadable batch at offset ${from}`)
      }
      // Compaction can move a log's start, which matters only to a store that has part of what came before.
      if (from > 0) throw new DamagedStore(`the changelog no longer has offset ${from}`)
    }
    if (this.stamp.offset === 0) this.stamp.syncedAt = clock.now()
    if (clock.now() - this.stamp.syncedAt > tombstoneRetentionMs / 2) {
      throw new DamagedStore('it is so old that it may have missed deletions')
    }
  }

  private async write(batch: WriteBatch, stamp: Stamp): Promise<void> {
    await batch.add([STAMP.row(STAMP_KEY, stamp)]).write()
    this.stamp = stamp
  }
}

async function readStamp(store: Store): Promise<Stamp | null> {
  const [value] = await store.getMany([STAMP_KEY])
  if (value) return STAMP.decode(STAMP_KEY, value)
  const { rows } = await store.scan(...WHOLE_RANGE, 1)
  if (rows.length > 0) throw new DamagedStore('it does not say which changelog it mirrors')
  return null
}
