import type { Clock } from '../../support/clock'
import type { Outcome, ReadTask } from '../core/tasks'
import type { Query } from './queries'

/** The commands before an offset of the shard's own partition, and those on other partitions that a survey has found. */
export interface CommandMark {
  offset: number
  survey: number
}

export const NO_COMMANDS: CommandMark = { offset: 0, survey: 0 }

/** With a job's id, only the commands about that job need have been applied. */
type HasApplied = (mark: CommandMark, jobId?: string) => boolean

/** Answered once the commands of `after` have been applied. */
interface Asked<Question> {
  question: Question
  after: CommandMark
}

/** Those who wait for a shard to answer. They outlive a failed commit and the takeover that follows it. */
export class Requests {
  private readonly waiters = new Map<string, (answer: unknown) => void>()
  private readonly reads = new Map<string, Asked<ReadTask>>()
  private readonly queries = new Map<string, Asked<Query<unknown>>>()

  constructor(private readonly clock: Clock) {}

  get areWaiting(): boolean {
    return this.waiters.size > 0
  }

  /** Resolves to null if no answer comes in time. */
  expect<Answer = Outcome>(requestId: string, timeoutMs: number): Promise<Answer | null> {
    return new Promise((resolve) => {
      const cancel = this.clock.after(timeoutMs, () => this.answer(requestId, null))
      this.waiters.set(requestId, (answer) => {
        cancel()
        resolve(answer as Answer | null)
      })
    })
  }

  addRead(question: ReadTask, after: CommandMark): void {
    if (this.waiters.has(question.requestId)) this.reads.set(question.requestId, { question, after })
  }

  addQuery(requestId: string, question: Query<unknown>, after: CommandMark): void {
    if (this.waiters.has(requestId)) this.queries.set(requestId, { question, after })
  }

  answerableReads(hasApplied: HasApplied): ReadTask[] {
    return [...this.reads.values()].flatMap(({ question, after }) =>
      hasApplied(after, question.jobId) ? question : [],
    )
  }

  answerableQueries(hasApplied: HasApplied): { requestId: string; query: Query<unknown> }[] {
    return [...this.queries].flatMap(([requestId, { question, after }]) =>
      hasApplied(after) ? { requestId, query: question } : [],
    )
  }

  answer(requestId: string, answer: unknown): void {
    this.waiters.get(requestId)?.(answer)
    this.waiters.delete(requestId)
    this.reads.delete(requestId)
    this.queries.delete(requestId)
  }

  abandonAll(): void {
    for (const requestId of this.waiters.keys()) this.answer(requestId, null)
  }
}
