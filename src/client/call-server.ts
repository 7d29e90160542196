import { sleep, systemClock } from '../support/clock'
import { callHttp, type HttpAnswer, type HttpCall } from '../support/http-call'

const RETRY_DELAY_MS = 200

/** A server, or something in its place, has answered with an error. The fields are those of a problem document. */
export class ProblemAnswer extends Error {
  override readonly name = 'ProblemAnswer'
  readonly status: number
  readonly problem: { code?: string; detail?: string; field?: string }

  constructor({ status, body }: Omit<HttpAnswer, 'headers'>) {
    const problem = problemIn(body)
    super(`the server answered ${status}${problem.detail ? `: ${problem.detail}` : ''}`)
    this.status = status
    this.problem = problem
  }
}

export interface RetryPolicy {
  /** Called before each try. */
  nextUrl(): Promise<string> | string
  /** The error is a ProblemAnswer, or else says why there was no answer. */
  shouldRetry(error: unknown): boolean
  /** No try begins after this long. */
  retryForMs: number
  /** How long the next try may take, given the time that is left. */
  tryTimeoutMs(restMs: number): number
  signal?: AbortSignal
}

/** Resolves to a successful answer, or throws the last try's error. */
export async function callServer(call: Omit<HttpCall, 'timeoutMs'>, policy: RetryPolicy): Promise<HttpAnswer> {
  const deadlineMs = systemClock.uptimeMs() + policy.retryForMs
  for (;;) {
    policy.signal?.throwIfAborted()
    try {
      const timeoutMs = policy.tryTimeoutMs(deadlineMs - systemClock.uptimeMs())
      const answer = await callHttp(await policy.nextUrl(), { ...call, timeoutMs })
      // Another program on that port may well answer 200, with a page of its own.
      if (answer.status < 300 && answer.body.startsWith('{')) return answer
      throw new ProblemAnswer(answer)
    } catch (error) {
      if (!policy.shouldRetry(error) || systemClock.uptimeMs() + RETRY_DELAY_MS >= deadlineMs) throw error
    }
    await sleep(RETRY_DELAY_MS, policy.signal)
  }
}

function problemIn(body: string): ProblemAnswer['problem'] {
  try {
    return { ...(JSON.parse(body) as object) }
  } catch {
    return {}
  }
}
