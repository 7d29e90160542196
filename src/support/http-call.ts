import { request as httpRequest, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { buffer } from 'node:stream/consumers'
import { InvalidValue } from './invalid-value'
import { linkedAbort } from './linked-abort'

export interface HttpCall {
  method: string
  /** Sent unchanged. `fetch` is not used because it would normalise a job id such as `..` out of the path. */
  path: string
  headers?: Record<string, string>
  token?: string
  body?: string
  timeoutMs: number
}

export interface HttpAnswer<Body = string> {
  status: number
  headers: Record<string, string | string[] | undefined>
  body: Body
}

export async function callHttp(baseUrl: string, call: HttpCall, signal?: AbortSignal): Promise<HttpAnswer> {
  const timeout = AbortSignal.timeout(call.timeoutMs)
  const either = signal && linkedAbort(timeout, signal)
  try {
    const response = await openHttp(baseUrl, call, either?.signal ?? timeout)
    return { status: response.statusCode ?? 0, headers: response.headers, body: (await buffer(response)).toString() }
  } finally {
    either?.abort()
  }
}

/** Resolves once the answer begins. */
export function openHttp(
  baseUrl: string,
  { method, path, headers, token, body }: Omit<HttpCall, 'timeoutMs'>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const url = new URL(baseUrl)
    const own = {
      'content-length': String(Buffer.byteLength(body ?? '')),
      ...(token && { authorization: `Bearer ${token}` }),
    }
    const options = { method, path: url.pathname.replace(/\/$/, '') + path, headers: { ...headers, ...own }, signal }
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest
    send(url, options, resolve).on('error', reject).end(body)
  })
}

/** Leaves out parameters that are undefined. */
export function pathWith(path: string, query: Partial<Record<string, string | number>>): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value === undefined ? [] : [[name, String(value)]],
  )
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given).toString()}`
}

export function jobPath(jobId: string): string {
  return `/jobs/${encodeURIComponent(jobId)}`
}

export function isHttpUrl(text: string): boolean {
  return URL.canParse(text) && /^https?:\/\//.test(text)
}

/** The error message never quotes the token. */
export function checkToken(token: string): string {
  if (/^[!-+\--~]+$/.test(token)) return token
  throw new InvalidValue('a token must be printable ASCII, with no space or comma')
}
