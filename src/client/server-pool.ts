import { inField, Rejection, type RejectionCode } from '../model/rejection'
import { checkToken } from '../support/access/access-guard'
import { callHttp, type HttpCall } from '../support/http-call'
import { messageOf } from '../support/logger'
import { callServer, ProblemAnswer } from './call-server'
import type { ClientConnection } from './client-connection'
import { UnavailableError } from './errors'
import { withCamelCaseMessage } from './rejections'

/** Longer than a server waits for its shard, and short enough to try another server after a frozen one. */
const TRY_TIMEOUT_MS = 7000

/**
 * Whether the error is a final rejection. `no_such_route` is not: that server may run an earlier release, so another
 * server is worth trying.
 */
function isRefusal(error: unknown): error is ProblemAnswer {
  if (!(error instanceof ProblemAnswer)) return false
  return error.status < 500 && error.problem.code !== undefined && error.problem.code !== 'no_such_route'
}

/** Calls the servers over HTTP. Without a fixed URL, the servers are found in the metadata of their Kafka group. */
export class ServerPool {
  private urls: string[] = []
  private turn = 0

  constructor(
    private readonly connection: ClientConnection,
    private readonly fixedUrl: string | undefined,
    private readonly token: string | undefined,
  ) {
    if (token !== undefined) inField('token', () => checkToken(token))
  }

  /** Resolves to the answer's body, and throws a Rejection for a refusal. Any other failure is tried again. */
  async call(call: Omit<HttpCall, 'timeoutMs'>, tryTimeoutMs = TRY_TIMEOUT_MS): Promise<string> {
    const { closed, timeoutMs } = this.connection
    const policy = {
      nextUrl: () => this.nextUrl(),
      shouldRetry: (error: unknown) => {
        if (isRefusal(error)) return false
        this.urls = []
        return true
      },
      retryForMs: timeoutMs,
      tryTimeoutMs: (remainingMs: number) => Math.max(1, Math.min(remainingMs, tryTimeoutMs)),
      signal: closed,
    }
    try {
      return (await callServer({ ...call, token: this.token }, policy)).body
    } catch (error) {
      if (error === closed.reason) throw error
      if (!isRefusal(error)) {
        throw new UnavailableError(`no server answered: ${messageOf(error)}`, call.method !== 'GET', { cause: error })
      }
      const { code, detail = '', field } = error.problem
      throw withCamelCaseMessage(new Rejection(code as RejectionCode, detail, field))
    }
  }

  /** One request, for a caller that has something better to do than to try again. Resolves to the answer's status. */
  async tryOnce(call: Omit<HttpCall, 'timeoutMs'>, timeoutMs: number): Promise<number> {
    return (await callHttp(await this.nextUrl(), { ...call, token: this.token, timeoutMs })).status
  }

  private async nextUrl(): Promise<string> {
    if (this.fixedUrl !== undefined) return this.fixedUrl
    const { connection } = this
    if (this.urls.length === 0) {
      const members = await connection.withDeadline(connection.admin.groupMetadata(connection.names.serverGroup), false)
      this.urls = members.map((metadata) => (JSON.parse(String(metadata)) as { url: string }).url)
    }
    const url = this.urls[this.turn++ % this.urls.length]
    if (url === undefined) throw new Error(`no server of the namespace ${connection.names.namespace} is running`)
    return url
  }
}
