import { appendLogs } from '../../model/attempt-logs'
import { setImmediate } from '../../support/real-timers'
import { type AttemptUpdates, type HandlerResult, idOf } from '../messages'

/**
 * Tells the engine thread what attempts have logged, and how they have ended. A message between the threads costs more
 * than an empty handler's whole attempt, so all the news of one turn of the event loop shares a message. By the end of
 * that turn, Node has also reported any rejection that nothing handles, which must still be able to fail its attempt.
 */
export class UpdateSender {
  private unsent: AttemptUpdates | null = null

  constructor(private readonly post: (updates: AttemptUpdates) => void) {}

  addLog(id: number, line: string): void {
    const { logs } = this.gather()
    logs.set(id, appendLogs(logs.get(id), line))
  }

  addResult(result: HandlerResult | number): void {
    this.gather().results.push(result)
  }

  /** Turns an attempt's result into this failure, unless it is one. Returns false if the result has been sent already. */
  failUnsentResult(failure: HandlerResult): boolean {
    const results = this.unsent?.results ?? []
    const index = results.findIndex((result) => idOf(result) === failure.id)
    const result = results[index]
    if (result === undefined) return false
    if (typeof result === 'number' || result.event !== 'attempt.failed') results[index] = failure
    return true
  }

  readonly send = (): void => {
    const { unsent } = this
    this.unsent = null
    if (unsent) this.post(unsent)
  }

  private gather(): AttemptUpdates {
    if (!this.unsent) setImmediate(this.send)
    return (this.unsent ??= { kind: 'updates', logs: new Map(), results: [] })
  }
}
