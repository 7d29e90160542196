import { type OutgoingRecord, partitionName, type TopicPartition } from '../protocol/log-records'
import { sleep } from '../runtime/clock'
import { Doorbell } from '../runtime/doorbell'
import { Trouble } from '../runtime/logger'
import type { Environment } from './environment'

/** How long a step waits for its copies to be written. */
const FLUSH_WAIT_MS = 250
const RETRY_MS = 500
const UNSENT_BYTES_MAX = 8 * 1024 * 1024
const COPY_OVERHEAD_BYTES = 500

export interface Copy {
  /** Such as `jobs:3`. */
  source: string
  offset: number
  bytes: number
  record: OutgoingRecord
}

interface Queue {
  target: TopicPartition
  copies: Copy[]
  isSending: boolean
  trouble: Trouble
}

/** Sends misplaced records to their home partitions, in order. One that cannot be written holds up only its own. */
export class Forwarder {
  private readonly queues = new Map<string, Queue>()
  private readonly sent: Doorbell
  private unsentBytes = 0

  constructor(
    private readonly environment: Environment,
    private readonly signal: AbortSignal,
    private readonly onRoom: () => void,
  ) {
    this.sent = new Doorbell(environment.clock)
  }

  get isFull(): boolean {
    return this.unsentBytes >= UNSENT_BYTES_MAX
  }

  /** The partitions that cannot be written just now. */
  blocked(): { partition: string; error: string }[] {
    return [...this.queues].flatMap(([partition, { trouble }]) =>
      trouble.cause === null ? [] : { partition, error: trouble.cause },
    )
  }

  add(target: TopicPartition, copy: Copy): void {
    const { logger, shard } = this.environment
    const name = partitionName(target)
    if (!this.queues.has(name)) {
      const trouble = new Trouble(logger, `forwarding to partition ${target.partition} of ${target.topic}`, { shard })
      this.queues.set(name, { target, copies: [], isSending: false, trouble })
    }
    this.queues.get(name)!.copies.push(copy)
    this.unsentBytes += copy.bytes + COPY_OVERHEAD_BYTES
  }

  /** The offset of a source's first record that has not been written to its home. */
  firstUnsent(source: string): number {
    let first = Infinity
    if (this.unsentBytes === 0) return first
    for (const { copies } of this.queues.values()) {
      first = Math.min(first, copies.find((copy) => copy.source === source)?.offset ?? Infinity)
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
    const { target, copies, trouble } = queue
    queue.isSending = true
    while (copies.length > 0 && !this.signal.aborted) {
      const records = copies.map(({ record }) => record)
      try {
        // After a failure these may have been written. The home shard drops the repeats.
        await log.append({ ...target, records })
        const wasFull = this.isFull
        for (const { bytes } of copies.splice(0, records.length)) this.unsentBytes -= bytes + COPY_OVERHEAD_BYTES
        trouble.clear()
        if (wasFull) this.onRoom()
      } catch (error) {
        if (!this.signal.aborted) trouble.report(error)
        await sleep(RETRY_MS, this.signal, clock)
      }
    }
    queue.isSending = false
    this.sent.ring()
  }
}
