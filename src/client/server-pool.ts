import type { IncomingMessage } from 'node:http'
import { inField, Rejection, type RejectionCode } from '../model/rejection'
import { checkToken, callHttp, type HttpCall, openHttp } from '../support/http-call'
import { messageOf } from '../support/logger'
import { callServer, isRefusal } from './call-server'
import { UnavailableError } from './errors'
import { withCamelCaseMessage } from './rejections'

/** Longer than a server waits for its shard, and short enough to try another server after a frozen one. */
const TRY_TIMEOUT_MS = 7000

export interface ServerPoolOptions {
  /** Asked again after a call has failed. */
  findUrls: () => Promise<string[]> | string[]
  token: string | undefined
  timeoutMs: number
  closed: AbortSignal
}

/** Calls the servers over HTTP, each in turn. */
export class ServerPool {
  private urls: string[] = []
  private turn = 0
  private readonly token: string | undefined

  constructor(private readonly options: ServerPoolOptions) {
    const token = (this.token = options.token)
    if (token !== undefined) inField('token', () => checkToken(token))
  }

  /** Resolves to the answer's body, and throws a Rejection for a refusal. Any other failure is tried again. */
  async call(call: Omit<HttpCall, 'timeoutMs'>, tryTimeoutMs = TRY_TIMEOUT_MS): Promise<string> {
    const { closed, timeoutMs } = this.options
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

  /** One request, whose answer may go on for as long as the signal allows. */
  async open(call: Omit<HttpCall, 'timeoutMs'>, signal: AbortSignal): Promise<IncomingMessage> {
    return openHttp(await this.nextUrl(), { ...call, token: this.token }, signal)
  }

  private async nextUrl(): Promise<string> {
    const urls = this.urls.length > 0 ? this.urls : (this.urls = await this.options.findUrls())
    return urls[this.turn++ % urls.length]!
  }
}
