import type { IncomingMessage } from 'node:http'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { callServer, ProblemAnswer } from '../client/call-server'
import type { StatusEvent } from '../model/events'
import { checkToken, type HttpAnswer, isHttpUrl, openHttp, pathWith } from '../support/http-call'
import { messageOf } from '../support/logger'
import type { ServerFlags } from './options'
import { UsageError } from './process'

const CALL_TIMEOUT_MS = 30_000
/** How long a request is retried: longer than it takes another server to take over a shard. */
export const RETRY_FOR_MS = 20_000
export const RETRY_DELAY_MS = 500
/** These errors clear up without help, and mean that nothing was changed. */
const TRANSIENT_CODES: unknown[] = ['no_owner', 'command_lag', 'overloaded']

export interface FilterFlags {
  status?: string
  type?: string
  prefix?: string
}

/** A client for a server's HTTP routes. Jobs stay as JSON text, so that their payloads are not rewritten. */
export class ServerApi {
  private readonly url: string
  private readonly token: string | undefined

  constructor({ url, token }: ServerFlags) {
    // A worker's DUEWHEEL_URL can be a list.
    this.url = url.split(/,\s*(?=https?:)/)[0]!
    // Checked here, since commander's error message would print the URL, which may contain a password.
    if (!isHttpUrl(this.url)) throw new UsageError('--url must be a URL such as http://10.0.0.5:7420')
    // A server's own DUEWHEEL_TOKEN can be a list.
    this.token = token && checkToken(token.split(',')[0]!.trim())
  }

  /** Retries after a transient error. Any other failure throws an error that says what to do. */
  call(method: string, path: string, body?: string): Promise<HttpAnswer> {
    return callServer(
      { method, path, body, token: this.token, headers: { 'content-type': 'application/json' } },
      {
        nextUrl: () => this.url,
        shouldRetry: (error) => error instanceof ProblemAnswer && TRANSIENT_CODES.includes(error.problem.code),
        retryForMs: RETRY_FOR_MS,
        tryTimeoutMs: () => CALL_TIMEOUT_MS,
      },
    ).catch((error: unknown) => {
      throw error instanceof ProblemAnswer ? this.failure(error) : this.unreachable(error)
    })
  }

  /** Resolves once the stream is open. The events end when the signal aborts or the server ends them. */
  async events(query: Partial<Record<string, string>>, signal: AbortSignal): Promise<AsyncGenerator<StatusEvent>> {
    const response = await openHttp(
      this.url,
      { method: 'GET', path: pathWith('/events', query), token: this.token },
      signal,
    ).catch((error: unknown) => Promise.reject(this.unreachable(error)))
    if (response.headers['content-type'] === 'text/event-stream') return eventsIn(response.on('error', () => undefined))
    throw this.failure(new ProblemAnswer({ status: response.statusCode ?? 0, body: await text(response) }))
  }

  private failure({ status, problem: { detail, code } }: ProblemAnswer): Error {
    if (detail === undefined) return new Error(`${this.origin} answered ${status}, and not as a duewheel server does`)
    if (status === 401) return new Error(`${detail}: set DUEWHEEL_TOKEN, or give --token`)
    return Object.assign(status === 400 ? new UsageError(detail) : new Error(detail), { code })
  }

  private unreachable(error: unknown): Error {
    const cause = (error as NodeJS.ErrnoException).code ?? messageOf(error)
    const advice = /CERT|SIGNATURE/.test(cause)
      ? 'check its name, and set NODE_EXTRA_CA_CERTS for a private authority'
      : 'start one, or give --url'
    return new Error(`the server at ${this.origin} did not answer (${cause}): ${advice}`, { cause: error })
  }

  /** The server's address for messages, without any password. */
  private get origin(): string {
    return new URL(this.url).origin
  }
}

async function* eventsIn(response: IncomingMessage): AsyncGenerator<StatusEvent> {
  try {
    if (response.destroyed) return
    for await (const line of createInterface(response).on('error', () => undefined)) {
      if (line.startsWith('data: ')) yield JSON.parse(line.slice('data: '.length)) as StatusEvent
    }
  } catch {
    // The server ends a stream by closing the connection, so an error here is the normal end.
  }
}
