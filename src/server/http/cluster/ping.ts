import { PING_TIMEOUT_MS, type Pong } from '../../membership/failure-detector'
import type { Backend } from '../backend'
import { askPeer } from '../peers'

export async function pingPeer(backend: Backend, url: string): Promise<Pong> {
  try {
    return await askPeer<Pong>(backend, url, { method: 'GET', path: '/internal/ping', timeoutMs: PING_TIMEOUT_MS })
  } catch (error) {
    throw (error as Error).name === 'AbortError' ? new Error(`no answer within ${PING_TIMEOUT_MS} ms`) : error
  }
}
