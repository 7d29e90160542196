import type { ServerResponse } from 'node:http'
import type { FastifyReply } from 'fastify'
import type { HttpAnswer } from '../../support/http-call'

/** Past this, the rest of a refused body is not worth reading. */
const DISCARD_BYTES_MAX = 256 * 1024 * 1024

export function send(reply: FastifyReply, { status, headers, body }: HttpAnswer<string | Buffer>): void {
  const all = Object.entries({ ...headers, 'x-content-type-options': 'nosniff' }).filter(
    ([, value]) => value !== undefined,
  )
  if (hasUnreadBody(reply)) return sendEarly(reply, status, Object.fromEntries(all), body)
  reply.headers(Object.fromEntries(all)).code(status).send(body)
}

/** Resolves to whether the response was sent before its connection closed. */
export function deliveryOf(response: ServerResponse): Promise<boolean> {
  if (response.closed || response.req.socket.destroyed) return Promise.resolve(false)
  return new Promise((resolve) => response.once('finish', () => resolve(true)).once('close', () => resolve(false)))
}

function hasUnreadBody({ request: { raw, headers } }: FastifyReply): boolean {
  return !raw.complete && (Number(headers['content-length']) > 0 || headers['transfer-encoding'] !== undefined)
}

/**
 * Answers while the client is still sending. Many clients read nothing until they have sent all, and would see a
 * broken pipe if the connection closed first. So the answer is ended only once the rest has been read and dropped.
 */
function sendEarly(reply: FastifyReply, status: number, headers: HttpAnswer['headers'], body: string | Buffer): void {
  const { raw: response, request } = reply.hijack()
  response.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) }).write(body)
  let discardedBytes = 0
  request.raw
    .unpipe()
    .on('data', ({ length }: Buffer) => {
      discardedBytes += length
      if (discardedBytes > DISCARD_BYTES_MAX) response.destroy()
    })
    .on('end', () => response.end())
    .resume()
}
