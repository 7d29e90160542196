import type { HttpWorker } from '../../health/cluster-inspector'
import type { Backend } from '../backend'
import { askPeer } from '../peers'

const TIMEOUT_MS = 1500

/** Those of all servers that answer. */
export async function allHttpWorkers(backend: Backend): Promise<HttpWorker[]> {
  const { ownership, claims } = backend
  const call = { method: 'GET', path: '/internal/http-workers', timeoutMs: TIMEOUT_MS }
  const others = ownership.urls.filter((url) => url !== ownership.url)
  const theirs = await Promise.all(others.map((url) => askPeer<HttpWorker[]>(backend, url, call).catch(() => [])))
  return [...claims.listWorkers(), ...theirs.flat()]
}
