import type { Clock } from '../../support/clock'
import type { Outcome } from '../core/tasks'
import { readJobs } from './job-views'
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

/** The query gives one answer for each request. */
interface Answerable {
  requestIds: string[]
  query: Query<unknown[]>
}

/** Each has a payload, which can be large. */
const JOBS_PER_READ = 32

/** Those who wait for a shard to answer. They outlive a failed commit and the takeover that follows it. */
export class Requests {
  private readonly waiters = new Map<string, (answer: unknown) => void>()
  private readonly reads = new Map<string, Asked<string>>()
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

  addRead(requestId: string, jobId: string, after: CommandMark): void {
    if (this.waiters.has(requestId)) this.reads.set(requestId, { question: jobId, after })
  }

  addQuery(requestId: string, question: Query<unknown>, after: CommandMark): void {
    if (this.waiters.has(requestId)) this.queries.set(requestId, { question, after })
  }

  /** The requests whose commands have been applied, oldest first. Reads of single jobs are gathered. */
  answerable(hasApplied: HasApplied): Answerable[] {
    const found: Answerable[] = []
    const reads = [...this.reads].filter(([, { question, after }]) => hasApplied(after, question))
    for (let start = 0; start < reads.length; start += JOBS_PER_READ) {
      const slice = reads.slice(start, start + JOBS_PER_READ)
      const jobIds = slice.map(([, { question }]) => question)
      found.push({ requestIds: slice.map(([requestId]) => requestId), query: (state) => readJobs(state, jobIds) })
    }
    for (const [requestId, { question, after }] of this.queries) {
      if (hasApplied(after)) found.push({ requestIds: [requestId], query: async (state) => [await question(state)] })
    }
    // The time between two steps is limited, so neither kind may always go first.
    const rankOf = new Map(found.length > 1 ? Array.from(this.waiters.keys(), (id, rank) => [id, rank]) : [])
    return found.sort((left, right) => rankOf.get(left.requestIds[0]!)! - rankOf.get(right.requestIds[0]!)!)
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
