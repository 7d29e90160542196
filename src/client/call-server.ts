import { sleep, systemClock } from '../support/clock'
import { callHttp, type HttpAnswer, type HttpCall } from '../support/http-call'

const RETRY_DELAY_MS = 200

/** An error response from a server or a proxy. `problem` has the fields of an RFC 9457 problem document. */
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

/**
 * Whether the error is a final rejection. `no_such_route` is not: that server may run an earlier release, so another
 * server is worth trying.
 */
export function isRefusal(error: unknown): error is ProblemAnswer {
  if (!(error instanceof ProblemAnswer)) return false
  return error.status < 500 && error.problem.code !== undefined && error.problem.code !== 'no_such_route'
}

export interface RetryPolicy {
  /** Called before each try. */
  nextUrl(): Promise<string> | string
  /** `error` is a ProblemAnswer if there was a response, and otherwise the reason why there was none. */
  shouldRetry(error: unknown): boolean
  /** No try begins after this long. */
  retryForMs: number
  /** How long the next try may take, given the time that is left. */
  tryTimeoutMs(remainingMs: number): number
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
      // Check the body too, since an unrelated program on that port may answer 200 with an HTML page.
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
