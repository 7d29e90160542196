import type { Writer } from '../../kafka/log'
import type { OutgoingRecord } from '../../kafka/log-records'
import type { Names } from '../../protocol/names'

/** For all shards together. As much again is being committed meanwhile. */
const BUFFER_BYTES = 8 * 1024 * 1024
const RECORD_OVERHEAD_BYTES = 50
const TOPICS = ['state', 'inbox'] as const

type Topic = (typeof TOPICS)[number]

/** Writes to the shards' partitions of the changelog and the inbox, in large transactions. */
export class ShardLoader {
  /** By shard: the offset after the last record that has been written to its inbox. */
  readonly inboxEnds: (number | undefined)[] = []
  private readonly buffers: Record<Topic, OutgoingRecord[]>[]
  private bytes = 0
  private committing: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly names: Names,
    private readonly writers: readonly Writer[],
  ) {
    this.buffers = writers.map(() => ({ state: [], inbox: [] }))
  }

  add(topic: Topic, shard: number, record: { key: string | Buffer; value: Buffer | null }): void {
    this.buffers[shard]![topic].push(record)
    this.bytes += record.key.length + (record.value?.length ?? 0) + RECORD_OVERHEAD_BYTES
  }

  /** Call it between additions, to bound memory. */
  async commitIfFull(): Promise<void> {
    if (this.bytes >= BUFFER_BYTES) await this.beginCommits()
  }

  async flush(): Promise<void> {
    await this.beginCommits()
    await this.committing
  }

  private async beginCommits(): Promise<void> {
    await this.committing
    this.bytes = 0
    this.committing = Promise.all(this.writers.map((writer, shard) => this.commit(writer, shard)))
    // The next call throws any failure.
    this.committing.catch(() => undefined)
  }

  private async commit(writer: Writer, partition: number): Promise<void> {
    const buffers = this.buffers[partition]!
    const topics = TOPICS.filter((topic) => buffers[topic].length > 0)
    if (topics.length === 0) return
    const ends = await writer.commit(
      topics.map((topic) => ({ topic: this.names[topic], partition, records: buffers[topic].splice(0) })),
    )
    if (topics.includes('inbox')) this.inboxEnds[partition] = ends.at(-1)
  }
}
