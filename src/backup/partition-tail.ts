import { type LogRecord, partitionName, type TopicPartition } from '../kafka/log-records'
import { MomentPostponed } from './errors'
import type { BackupLog } from './log'

/** The committed records between two offsets of a partition, fetched as they are needed. */
export class PartitionTail {
  /** The next record comes last. */
  private fetched: LogRecord[] = []

  constructor(
    private readonly log: BackupLog,
    readonly source: TopicPartition,
    private fetchOffset: number,
    private readonly end: number,
  ) {}

  /** All before this has been taken. */
  get offset(): number {
    return this.fetched.at(-1)?.offset ?? this.fetchOffset
  }

  /** The next record, which stays in the tail. */
  async peek(): Promise<LogRecord | undefined> {
    while (this.fetched.length === 0 && this.fetchOffset < this.end) {
      const { fetchOffset: from, end } = this
      const { to, records } = await this.log.fetch(this.source, from)
      if (to <= from) throw new MomentPostponed(`Kafka gave no records of ${partitionName(this.source)}`)
      this.fetched = [...records()].filter(({ offset }) => offset >= from && offset < end).reverse()
      this.fetchOffset = Math.min(to, end)
    }
    return this.fetched.at(-1)
  }

  /** Takes the record that `peek` has shown. */
  skip(): void {
    this.fetched.pop()
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<LogRecord> {
    while (await this.peek()) yield this.fetched.pop()!
  }
}
