import type { ControlRecord, Execution } from '../model/events'
import { shardOf } from '../protocol/partition'
import type { Clock } from '../support/clock'
import type { AbortMemory } from '../claiming/abort-memory'
import type { Questions } from './questions'

/** A cancel takes effect within a second. The rest of that second is for handing an execution to its handler. */
const CURRENT_FOR_MS = 750

/** What a worker knows from the control topic, where each shard writes to the partition of its own number. */
export class ControlState {
  /** By shard: the worker has read all that was written before this uptime. */
  private readonly caughtUpAtMs: number[] = []

  constructor(
    readonly aborts: AbortMemory,
    readonly questions: Questions,
    private readonly config: { readonly shardCount: number; readonly reshard: object | null },
    private readonly clock: Clock,
  ) {}

  /** The shard that writes this partition of an execution topic. */
  shardAt(partition: number): number {
    return partition % this.config.shardCount
  }

  /**
   * The shard that has the job, unless that shard has dispatched it to one of its own partitions, as is the rule. Only
   * an execution from before a reshard's cut-over has such a shard, and then its aborts can be in several partitions.
   */
  shardMovedTo({ job_id, token }: Execution, partition: number): number | null {
    if (!this.config.reshard) return null
    const home = shardOf(job_id, this.config.shardCount)
    return home === this.shardAt(partition) && token.includes(`.${home}.`) ? null : home
  }

  /** False while the worker is behind on the shard's aborts, or cut off from them. It then starts none of its runs. */
  readonly isCurrent = (shard: number): boolean =>
    this.clock.uptimeMs() - (this.caughtUpAtMs[shard] ?? -Infinity) < CURRENT_FOR_MS

  apply(shard: number, record: ControlRecord, writtenAt: number): void {
    if (record.op !== 'abort') return this.questions.noteAnswer(record)
    this.aborts.add(shard, record.token, writtenAt)
    this.questions.noteAbort(record.token)
  }

  noteCaughtUp(shard: number, asOfMs: number): void {
    this.caughtUpAtMs[shard] = asOfMs
  }

  /** Some of the shard's records from before that time will never be read. */
  noteGap(shard: number, upTo: number): void {
    this.aborts.noteMissed(shard, upTo)
    this.questions.reopen(shard)
  }
}
