import type { ServerResponse } from 'node:http'
import type { Socket } from 'node:net'

const queuedResponses = new WeakMap<Socket, Set<ServerResponse>>()

/**
 * A client can pipeline several requests before it reads a response. If the client then disconnects, Node emits `close`
 * only for the first response. This emits `close` for the queued responses too, so that their memory is released.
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
