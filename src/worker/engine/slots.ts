import type { ClaimedExecution } from '../../claiming/claimed-execution'
import type { ClaimGroup } from '../../claiming/offset-committer'
import type { ByteBudget } from '../../support/byte-budget'
import type { Attempt } from './attempt'
import type { Attempts } from './attempts'
import type { HandlerThread } from './handler-thread'

/** A type may have this much in payloads even if other types have used up the worker's budget. */
const OWN_PAYLOAD_BYTES = 256 * 1024

/** What all of a worker's types share. */
export interface SlotsContext {
  attempts: Attempts
  handlerThread: HandlerThread
  payloads: ByteBudget
}

/** How many more attempts of one type a worker can run. */
export class Slots {
  runningCount = 0
  private payloadBytes = 0
  private awaitsMemory = false

  constructor(
    private readonly context: SlotsContext,
    private readonly count: number,
    private readonly onRoom: () => void,
  ) {}

  get room(): number {
    if (this.context.handlerThread.isBlocked) return 0
    if (this.context.payloads.freeBytes > 0 || this.payloadBytes < OWN_PAYLOAD_BYTES) {
      return this.count - this.runningCount
    }
    if (!this.awaitsMemory) void this.waitForMemory()
    return 0
  }

  occupy(executions: readonly ClaimedExecution[], group: ClaimGroup | null): Attempt[] {
    const payloadBytes = executions.reduce((sum, { execution }) => sum + execution.payload.length, 0)
    this.runningCount += executions.length
    this.payloadBytes += payloadBytes
    this.context.payloads.take(payloadBytes)
    return this.context.attempts.claim(executions, group, this.release)
  }

  private readonly release = (payloadBytes: number): void => {
    this.runningCount--
    this.payloadBytes -= payloadBytes
    this.context.payloads.giveBack(payloadBytes)
    this.onRoom()
  }

  private async waitForMemory(): Promise<void> {
    this.awaitsMemory = true
    await this.context.payloads.nextRelease()
    this.awaitsMemory = false
    this.onRoom()
  }
}
