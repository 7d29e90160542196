import { within } from '../../support/clock'

/** An answer that may be an old one. `failure` says why there is no fresh one. */
export interface Known<Answer> {
  answer: Answer | Error
  failure: Error | null
}

/** Keeps a check's last answer. A slow Kafka mends nothing, so what was wrong must not seem to be right meanwhile. */
export class LastKnown<Answer extends object> {
  private last: Answer | undefined

  async ask(timeoutMs: number, fresh: Promise<Answer>): Promise<Known<Answer>> {
    // An answer that comes too late for this caller serves the next.
    const noted = fresh.then((answer) => (this.last = answer))
    const answer = (await within(timeoutMs, noted)) ?? new Error('Kafka did not answer in time')
    return answer instanceof Error ? { answer: this.last ?? answer, failure: answer } : { answer, failure: null }
  }
}
