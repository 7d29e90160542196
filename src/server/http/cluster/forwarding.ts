import type { ForwardingProgress } from '../../../shard/health'
import type { Backend } from '../backend'
import { askPeer } from '../peers'

const TIMEOUT_MS = 1000

type ByShard = (ForwardingProgress | null)[]

export function ownForwarding({ ownership }: Backend): Promise<ByShard> {
  return Promise.resolve(ownership.shards.map((shard) => shard.forwardingProgress()))
}

/**
 * How far each shard has forwarded misplaced reports. Null if the shard is not serving or its server does not answer.
 */
export async function allForwarding(backend: Backend): Promise<ByShard> {
  const { ownership } = backend
  const ask = async (url: string): Promise<ByShard> => {
    if (url === ownership.url) return ownForwarding(backend)
    return askPeer(backend, url, { method: 'GET', path: '/internal/forwarding', timeoutMs: TIMEOUT_MS })
  }
  const { urls } = ownership
  const answers = await Promise.all(urls.map((url) => ask(url).catch((): ByShard => [])))
  return ownership.shards.map((_, shard) => answers[urls.indexOf(ownership.ownerUrl(shard) ?? '')]?.[shard] ?? null)
}
