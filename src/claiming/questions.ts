import type { Answer, Execution, Report } from '../model/events'
import type { Clock } from '../support/clock'

/** A question stays on the status topic until its shard reads it, so only one that was lost needs repeating. */
const REPEAT_MS = { first: 10_000, max: 300_000, whenPostponed: 1000 }

export interface Question {
  readonly id: string
  readonly shard: number
  readonly execution: Execution
  readonly askedAt: number
  /** Null until the shard has answered. An abort turns a yes into a no. */
  mayStart: boolean | null
  repeatAtMs: number
  patienceMs: number
}

export interface QuestionsOptions {
  /** Starts each question's id, and is unique to this process. */
  idPrefix: string
  owner: string
  clock: Clock
  send(shard: number, report: Report): void
}

/** Asks shards whether executions are still wanted, for as long as the worker has those executions in hand. */
export class Questions {
  private readonly byId = new Map<string, Question>()
  private readonly byToken = new Map<string, Question>()
  private count = 0

  constructor(private readonly options: QuestionsOptions) {}

  ask(shard: number, execution: Execution): Question {
    const question: Question = {
      id: this.options.idPrefix + ++this.count,
      shard,
      execution,
      askedAt: this.options.clock.now(),
      mayStart: null,
      repeatAtMs: 0,
      patienceMs: REPEAT_MS.first,
    }
    this.byId.set(question.id, question)
    this.byToken.set(execution.token, question)
    this.send(question)
    return question
  }

  forget({ id, execution }: Question): void {
    this.byId.delete(id)
    this.byToken.delete(execution.token)
  }

  /** Ignores the answers to other workers. */
  noteAnswer({ op, token: id }: Answer): void {
    const question = this.byId.get(id)
    if (!question || question.mayStart === false) return
    question.patienceMs = REPEAT_MS.first
    if (op === 'postpone') question.repeatAtMs = this.options.clock.uptimeMs() + REPEAT_MS.whenPostponed
    else question.mayStart = op === 'confirm'
  }

  noteAbort(token: string): void {
    const question = this.byToken.get(token)
    if (question) question.mayStart = false
  }

  /** Some of the shard's records were lost, and they may have answered a question or taken a confirmation back. */
  reopen(shard: number): void {
    for (const question of this.byId.values()) {
      if (question.shard !== shard || question.mayStart === false) continue
      question.mayStart = null
      question.repeatAtMs = 0
    }
  }

  /** Asks again where no answer has come. Returns whether a shard has been silent for long. */
  repeatOverdue(isReachable: (shard: number) => boolean): boolean {
    const uptimeMs = this.options.clock.uptimeMs()
    let isUnanswered = false
    for (const question of this.byId.values()) {
      if (question.mayStart !== null) continue
      isUnanswered ||= question.patienceMs > 2 * REPEAT_MS.first
      if (question.repeatAtMs <= uptimeMs && isReachable(question.shard)) this.send(question)
    }
    return isUnanswered
  }

  private send(question: Question): void {
    const { owner, clock } = this.options
    const { job_id, type, scheduled_time, attempt, token } = question.execution
    question.repeatAtMs = clock.uptimeMs() + question.patienceMs
    question.patienceMs = Math.min(2 * question.patienceMs, REPEAT_MS.max)
    this.options.send(question.shard, {
      event: 'attempt.asked',
      job_id,
      type,
      at: question.askedAt,
      scheduled_time,
      attempt,
      token,
      owner,
      question_id: question.id,
    })
  }
}
