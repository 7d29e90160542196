import type { CommittedOffset } from '../kafka/consumer/topic-consumer'
import { hasCode, isRetriable } from '../kafka/errors'
import { systemClock } from '../support/clock'
import { GatheringLoop } from '../support/gathering-loop'
import { WakeSignal } from '../support/wake-signal'
import type { Reporter } from './reporter'

/** A late commit delays no job. It only gives the next owner more to ask its shard about, should this worker die. */
const GATHER_MAX_MS = 500
/** Longer than a commit waits for an attempt that reports its start late. */
const STALLED_MS = 2500

/** The attempts that were claimed between two commits. */
export class ClaimGroup {
  readonly onCommit: ((isOurs: boolean) => void)[] = []
  /** Those that its attempts report to. Its commit waits for no other, so their outages do not stop this type. */
  readonly shards = new Set<number>()
  private unreportedCount = 0
  private readonly wakeSignal = new WakeSignal()

  expectReports(count: number): void {
    this.unreportedCount += count
  }

  /** An attempt's first report has been handed to the reporter, or the attempt needs none. */
  noteReported(shard: number): void {
    this.shards.add(shard)
    if (--this.unreportedCount === 0) this.wakeSignal.notify()
  }

  async allReported(): Promise<void> {
    while (this.unreportedCount > 0) await this.wakeSignal.wait(STALLED_MS)
  }
}

/** An offset that a partition's reader offers for the next commit. */
export interface Progress extends CommittedOffset {
  onCommitted(): void
  /** The offset is offered again. */
  onFailed(): void
}

export interface CommitterHooks {
  takeProgress(): Progress[]
  commit(offsets: readonly CommittedOffset[]): Promise<void>
}

/**
 * Commits one type's offsets. The invariant is that an offset is committed only when Kafka has a start or a result of
 * every execution before it. From then on the shard's lease covers a crash, so a slow job never pins a partition.
 */
export class OffsetCommitter {
  /** New claims join this. */
  group = new ClaimGroup()
  private readonly loop = new GatheringLoop(GATHER_MAX_MS, () => this.commitGroup())
  private busySinceMs = Infinity

  constructor(
    private readonly reporter: Reporter,
    private readonly hooks: CommitterHooks,
  ) {}

  /** Kafka is not taking reports or offsets. */
  get isStalled(): boolean {
    return systemClock.uptimeMs() - this.busySinceMs > STALLED_MS
  }

  commitSoon(): void {
    this.loop.request()
  }

  /** Resolves to whether the partitions are still this worker's. If Kafka does not answer, they are taken to be. */
  commitNow(): Promise<boolean> {
    this.loop.hurry()
    return new Promise((resolve) => this.group.onCommit.push(resolve))
  }

  private async commitGroup(): Promise<void> {
    const { group } = this
    const offsets = this.hooks.takeProgress()
    this.group = new ClaimGroup()
    this.busySinceMs = systemClock.uptimeMs()
    await group.allReported()
    const isOurs = (await this.reporter.flush(group.shards)) && (await this.commit(offsets))
    this.busySinceMs = Infinity
    for (const onCommit of group.onCommit) onCommit(isOurs)
  }

  private async commit(offsets: readonly Progress[]): Promise<boolean> {
    try {
      if (offsets.length > 0) await this.hooks.commit(offsets)
      for (const progress of offsets) progress.onCommitted()
      return true
    } catch (error) {
      if (isRetriable(error)) {
        for (const progress of offsets) progress.onFailed()
        this.commitSoon()
      }
      return !hasCode(error, 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'REBALANCE_IN_PROGRESS', 'CLOSED')
    }
  }
}
