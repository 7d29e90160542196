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
  /** By source: the first of the records that there was no room to keep. They are still on that partition. */
  droppedFrom: Map<string, number>
  isSending: boolean
  outage: OutageLog
}

/** Sends misplaced reports to their home partitions, in order. One that cannot be written holds up only its own. */
export class Forwarder {
  /** Whether a partition whose copies were dropped can be written again, so that they must be read anew. */
  wantsToReadAgain = false
  private readonly queues = new Map<string, Queue>()
  private readonly sent: WakeSignal
  private unsentBytes = 0

  constructor(
    private readonly environment: Environment,
    private readonly signal: AbortSignal,
    private readonly onProgress: () => void,
  ) {
    this.sent = new WakeSignal(environment.clock)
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

  /** Sends what was added. It waits a moment for that, but not for a partition that was already slow. */
  async flush(): Promise<void> {
    const { clock } = this.environment
    const started = [...this.queues.values()].filter(({ copies, isSending }) => copies.length > 0 && !isSending)
    for (const queue of started) void this.send(queue)
    const deadlineMs = clock.uptimeMs() + FLUSH_WAIT_MS
    while (started.some(({ isSending }) => isSending) && clock.uptimeMs() < deadlineMs) {
      await this.sent.wait(deadlineMs - clock.uptimeMs())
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
        this.free(copies.splice(0, records.length))
        outage.clear()
        if (queue.droppedFrom.size > 0) {
          this.wantsToReadAgain = true
          this.onProgress()
        }
      } catch (error) {
        if (!this.signal.aborted) outage.report(error)
        if (this.isFull) {
          // The shard must go on with its own records. One copy stays, to find out when the partition is back.
          const dropped = copies.splice(1)
          for (const copy of dropped) drop(queue, copy)
          this.free(dropped)
        }
        await sleep(RETRY_MS, this.signal, clock)
      }
    }
    queue.isSending = false
    this.sent.notify()
  }

  private free(copies: Copy[]): void {
    if (this.isFull) this.onProgress()
    for (const { bytes } of copies) this.unsentBytes -= bytes + COPY_OVERHEAD_BYTES
  }
}

function drop({ droppedFrom }: Queue, { source, offset }: Copy): void {
  if (!droppedFrom.has(source)) droppedFrom.set(source, offset)
}
