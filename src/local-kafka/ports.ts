import { once } from 'node:events'
import { type AddressInfo, connect, createServer } from 'node:net'

export const LOOPBACK = '127.0.0.1'

/** Free ports, which Linux gives to no other socket for the next minute, unless one asks for them by number. */
export function freePorts(count: number): Promise<number[]> {
  return Promise.all(Array.from({ length: count }, reservePort))
}

/** A JVM binds its port seconds later. The side that closes a connection first stays in TIME_WAIT, which holds it. */
async function reservePort(): Promise<number> {
  const server = createServer((socket) => socket.end()).listen(0, LOOPBACK)
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(connect(port, LOOPBACK).resume(), 'close')
  await once(server.close(), 'close')
  return port
}

export async function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, LOOPBACK)
  const isListening = await once(server, 'listening').then(
    () => true,
    () => false,
  )
  if (isListening) await once(server.close(), 'close')
  return isListening
}
