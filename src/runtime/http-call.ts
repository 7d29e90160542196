import { request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { buffer } from 'node:stream/consumers'

export interface HttpCall {
  method: string
  /** Sent as it is. `fetch` would resolve a job id such as `..` away. */
  path: string
  headers?: Record<string, string>
  body?: string
  timeoutMs: number
}

export interface HttpAnswer {
  status: number
  headers: Record<string, string | string[] | undefined>
  body: string
}

export function callHttp(baseUrl: string, { method, path, headers, body, timeoutMs }: HttpCall): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    const url = new URL(baseUrl)
    const length = { 'content-length': String(Buffer.byteLength(body ?? '')) }
    const options = {
      method,
      path: url.pathname.replace(/\/$/, '') + path,
      headers: { ...headers, ...length },
      signal: AbortSignal.timeout(timeoutMs),
    }
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, options, (response) => {
      buffer(response).then(
        (bytes) => resolve({ status: response.statusCode ?? 0, headers: response.headers, body: bytes.toString() }),
        reject,
      )
    })
    request.on('error', reject).end(body)
  })
}

export function jobPath(jobId: string): string {
  return `/jobs/${encodeURIComponent(jobId)}`
}
