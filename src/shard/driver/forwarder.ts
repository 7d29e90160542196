import { type OutgoingRecord, partitionName, type TopicPartition } from '../../kafka/log-records'
import { sleep } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'
import type { Environment } from './environment'

/** How long a step waits for its copies to be written. */
const FLUSH_WAIT_MS = 250
const RETRY_MS = 500
const UNSENT_BYTES_MAX = 8 * 1024 * 1024
const COPY_OVERHEAD_BYTES = 500

export interface Copy {
  /** Such as `status:3`. */
  source: string
  offset: number
  bytes: number
  record: OutgoingRecord
}

interface Queue {
  target: TopicPartition
  copies: Copy[]
  /** By source: the offset of the first copy that was dropped for lack of memory. The next term reads from there. */
  droppedFrom: Map<string, number>
  isSending: boolean
  outage: OutageLog
}

/**
 * Copies misplaced reports to their home partitions of NS.status, in order. A partition that cannot be written holds up
 * only the copies for it.
 *
 * Unlike the Relay, it stores nothing and needs no commit. A report is in Kafka already, so after a crash the shard reads
 * it again. As an outbox row, each misplaced heartbeat would also be written to the changelog and deleted from it.
 */
export class Forwarder {
  /** Set once a partition whose copies were dropped can be written again. A new term must then read their reports again. */
  wantsToReadAgain = false
  private readonly queues = new Map<string, Queue>()
  private readonly sendEnded: WakeSignal
  private unsentBytes = 0

  constructor(
    private readonly environment: Environment,
    private readonly signal: AbortSignal,
    private readonly onProgress: () => void,
  ) {
    this.sendEnded = new WakeSignal(environment.clock)
  }

  get isFull(): boolean {
    return this.unsentBytes >= UNSENT_BYTES_MAX
  }

  /** The partitions that cannot be written just now. */
  blocked(): { partition: string; error: string }[] {
    return [...this.queues].flatMap(([partition, { outage }]) =>
      outage.cause === null ? [] : { partition, error: outage.cause },
    )
  }

  add(target: TopicPartition, copy: Copy): void {
    const { logger, shard } = this.environment
    const name = partitionName(target)
    if (!this.queues.has(name)) {
      const outage = new OutageLog(logger, `forwarding to partition ${target.partition} of ${target.topic}`, { shard })
      this.queues.set(name, { target, copies: [], droppedFrom: new Map(), isSending: false, outage })
    }
    const queue = this.queues.get(name)!
    if (queue.droppedFrom.size > 0) return drop(queue, copy)
    queue.copies.push(copy)
    this.unsentBytes += copy.bytes + COPY_OVERHEAD_BYTES
  }

  /** The offset of a source's first record that has not been written to its home. */
  firstUnsent(source: string): number {
    let first = Infinity
    for (const { copies, droppedFrom } of this.queues.values()) {
      const offset = copies.find((copy) => copy.source === source)?.offset ?? droppedFrom.get(source)
      first = Math.min(first, offset ?? Infinity)
    }
    return first
  }

  /** Sends the copies that were added. Waits a moment for Kafka, but not for a partition that was already slow. */
  async flush(): Promise<void> {
    const { clock } = this.environment
    const started = [...this.queues.values()].filter(({ copies, isSending }) => copies.length > 0 && !isSending)
    for (const queue of started) void this.send(queue)
    const deadlineMs = clock.uptimeMs() + FLUSH_WAIT_MS
    while (started.some(({ isSending }) => isSending) && clock.uptimeMs() < deadlineMs) {
      await this.sendEnded.wait(deadlineMs - clock.uptimeMs())
    }
  }

  private async send(queue: Queue): Promise<void> {
    const { log, clock } = this.environment
    const { target, copies, outage } = queue
    queue.isSending = true
    while (copies.length > 0 && !this.signal.aborted) {
      const records = copies.map(({ record }) => record)
      try {
        // After a failure these may have been written. The home shard drops the repeats.
        await log.append({ ...target, records })
        this.releaseBytes(copies.splice(0, records.length))
        outage.clear()
        if (queue.droppedFrom.size > 0) {
          this.wantsToReadAgain = true
          this.onProgress()
        }
      } catch (error) {
        if (!this.signal.aborted) outage.report(error)
        if (this.isFull) {
          // Free the memory, or the shard could not read its own reports. One copy is kept, to test the partition with.
          const dropped = copies.splice(1)
          for (const copy of dropped) drop(queue, copy)
          this.releaseBytes(dropped)
        }
        await sleep(RETRY_MS, this.signal, clock)
      }
    }
    queue.isSending = false
    this.sendEnded.notify()
  }

  private releaseBytes(copies: Copy[]): void {
    if (this.isFull) this.onProgress()
    for (const { bytes } of copies) this.unsentBytes -= bytes + COPY_OVERHEAD_BYTES
  }
}

function drop({ droppedFrom }: Queue, { source, offset }: Copy): void {
  if (!droppedFrom.has(source)) droppedFrom.set(source, offset)
}
