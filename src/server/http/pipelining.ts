import type { ServerResponse } from 'node:http'
import type { Socket } from 'node:net'

const queuedResponses = new WeakMap<Socket, Set<ServerResponse>>()

/**
 * A client can send several requests before it reads an answer. If it then goes away, Node emits `close` only for the
 * first one's response. This emits it for those behind too, so that what they hold is given back.
 */
export function closeWithConnection(response: ServerResponse): void {
  if (response.socket) return
  const { socket } = response.req
  const queued = queuedResponses.get(socket) ?? new Set()
  if (!queuedResponses.has(socket)) {
    queuedResponses.set(socket, queued)
    socket.once('close', () => queued.forEach((each) => each.emit('close')))
  }
  queued.add(response)
  response.once('socket', () => queued.delete(response))
}
