import type { Clock } from '../runtime/clock'
import type { Outcome, ReadTask } from './core/tasks'

/** Those who wait for a shard to answer. They outlive a failed commit and the takeover that follows it. */
export class Requests {
  private readonly waiters = new Map<string, (outcome: Outcome | null) => void>()
  private readonly reads = new Map<string, { task: ReadTask; after: number }>()

  constructor(private readonly clock: Clock) {}

  get areWaiting(): boolean {
    return this.waiters.size > 0
  }

  /** Resolves to null if no answer comes in time. */
  expect(requestId: string, timeoutMs: number): Promise<Outcome | null> {
    return new Promise((resolve) => {
      const cancel = this.clock.after(timeoutMs, () => this.answer(requestId, null))
      this.waiters.set(requestId, (outcome) => {
        cancel()
        resolve(outcome)
      })
    })
  }

  /** The read is answered once commands have been applied up to the offset `after`. */
  addRead(task: ReadTask, after: number): void {
    if (this.waiters.has(task.requestId)) this.reads.set(task.requestId, { task, after })
  }

  readsUpTo(position: number): ReadTask[] {
    return [...this.reads.values()].flatMap(({ task, after }) => (after <= position ? task : []))
  }

  answer(requestId: string, outcome: Outcome | null): void {
    this.waiters.get(requestId)?.(outcome)
    this.waiters.delete(requestId)
    this.reads.delete(requestId)
  }

  abandonAll(): void {
    for (const requestId of this.waiters.keys()) this.answer(requestId, null)
  }
}
