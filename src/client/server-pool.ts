import { inField, Rejection, type RejectionCode } from '../model/rejection'
import { checkToken } from '../support/access/access-guard'
import { sleep, systemClock } from '../support/clock'
import { callHttp, type HttpCall } from '../support/http-call'
import { messageOf } from '../support/logger'
import type { ClientConnection } from './client-connection'
import { UnavailableError } from './errors'

const RETRY_DELAY_MS = 200
/** Longer than a server waits for its shard, and short enough to try another server after a frozen one. */
const TRY_TIMEOUT_MS = 7000

/** Calls the servers over HTTP. Unless told a URL, it finds them in their group's metadata. */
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
    const deadlineMs = systemClock.uptimeMs() + timeoutMs
    for (;;) {
      closed.throwIfAborted()
      try {
        const timeoutMs = Math.max(1, Math.min(deadlineMs - systemClock.uptimeMs(), tryTimeoutMs))
        return await this.ask(await this.nextUrl(), { ...call, timeoutMs, token: this.token })
      } catch (error) {
        if (error instanceof Rejection) throw error
        this.urls = []
        if (systemClock.uptimeMs() + RETRY_DELAY_MS >= deadlineMs) {
          throw new UnavailableError(`no server answered: ${messageOf(error)}`, call.method !== 'GET', { cause: error })
        }
        await sleep(RETRY_DELAY_MS, closed)
      }
    }
  }

  private async ask(url: string, call: HttpCall): Promise<string> {
    const { status, body } = await callHttp(url, call)
    if (status < 300) return body
    const { code, detail, field } = (body.startsWith('{') ? JSON.parse(body) : {}) as Partial<Record<string, string>>
    if (status < 500 && code && code !== 'no_such_route') {
      throw new Rejection(code as RejectionCode, detail ?? '', field)
    }
    throw new Error(`the server answered ${status}${detail ? `: ${detail}` : ''}`)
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
