import type { Shard } from '../../shard/shard'
import { callHttp, type HttpAnswer, type HttpCall } from '../../support/http-call'
import { ServerLeft } from '../membership/departures'
import type { Ownership } from '../membership/ownership'
import { noOwner, type Problem, problemOf } from './answers'
import type { Backend } from './backend'
import { forwardingHeaders, type Sender } from './sender'
import { PEER_TIMEOUT_MS } from './timeouts'

// A route under /internal/ answers only for the server that is asked. These functions combine the servers' answers.

type PeerCall = Omit<HttpCall, 'timeoutMs'> & Partial<HttpCall>

/** Calls another server as this one. Fails as soon as that server leaves the group. */
export function callPeer(
  { ownership, token }: Backend,
  url: string,
  call: PeerCall,
  signal?: AbortSignal,
): Promise<HttpAnswer> {
  // So that a proxy between the servers can tell which one called.
  const headers = { ...call.headers, 'user-agent': `duewheel-server (${encodeURI(ownership.url)})` }
  const answer = callHttp(url, { timeoutMs: PEER_TIMEOUT_MS, ...call, headers, token }, signal)
  return ownership.departures.unlessLeft(url, answer)
}

export async function askPeer<Answer>(backend: Backend, url: string, call: PeerCall): Promise<Answer> {
  const { status, body } = await callPeer(backend, url, call)
  if (status !== 200) throw new Error(`the server at ${url} answered ${status}`)
  return JSON.parse(body) as Answer
}

/** Passes a caller's request on to the server that owns a shard. */
export async function forward(
  backend: Backend,
  shard: number,
  sender: Sender,
  call: Omit<PeerCall, 'headers'>,
): Promise<HttpAnswer> {
  const url = backend.ownership.ownerUrl(shard)
  if (sender.isForwarded || url === undefined) return problemOf(noOwner(shard))
  const headers = { 'content-type': 'application/json', ...forwardingHeaders(sender) }
  const answer = await callPeer(backend, url, { ...call, headers })
  // The caller's token was valid here, so passing the 401 on would wrongly blame that token.
  if (answer.status === 401) {
    return problemOf({ ...noOwner(shard), detail: `the server at ${url} does not know this one yet` })
  }
  return {
    ...answer,
    headers: Object.fromEntries(
      ['content-type', 'location', 'retry-after'].map((name) => [name, answer.headers[name]]),
    ),
  }
}

/**
 * Passes a POST on to the owner of shard 0. One server can take requests that collide in turn, so the audit log gets
 * only the one that counts. Null if that is this server, or if it does not answer.
 */
export async function forwardToOneServer(
  backend: Backend,
  sender: Sender,
  path: string,
  values: object,
): Promise<HttpAnswer | null> {
  const { ownership } = backend
  if (sender.isForwarded || ownership.shards[0]!.role === 'owner' || ownership.ownerUrl(0) === undefined) return null
  // That server may itself wait for others.
  const call = { method: 'POST', path, body: JSON.stringify(values), timeoutMs: 2 * PEER_TIMEOUT_MS }
  return forward(backend, 0, sender, call).catch(() => null)
}

/** One answer for each shard. Null for a shard that this server does not own, or that did not answer. */
export function askOwnShards<Answer>(
  { shards }: Ownership,
  ask: (shard: Shard) => Promise<Answer | null>,
): Promise<(Answer | null)[]> {
  return Promise.all(shards.map(async (shard) => (shard.role === 'owner' ? ask(shard) : null)))
}

/**
 * Every shard's answer, or a problem if any is missing: a partial count or list would be mistaken for a complete one.
 */
export async function askAllShards<Answer>(
  backend: Backend,
  pathOrCall: string | Omit<HttpCall, 'timeoutMs'>,
  askOwn: () => Promise<(Answer | null)[]>,
  whyMissing: (shard: number) => Problem | Promise<Problem> = noOwner,
): Promise<Answer[] | Problem> {
  const { ownership } = backend
  const { shards } = ownership
  const call = typeof pathOrCall === 'string' ? { method: 'GET', path: pathOrCall } : pathOrCall
  const urls = new Set(shards.flatMap(({ role }, shard) => (role === 'owner' ? [] : (ownership.ownerUrl(shard) ?? []))))
  const theirs = [...urls].map((url) =>
    askPeer<(Answer | null)[]>(backend, url, call).catch((error: unknown) => (error instanceof ServerLeft ? null : [])),
  )
  const byServer = await Promise.all([askOwn(), ...theirs])
  // Other servers have its shards now.
  if (byServer.includes(null)) return askAllShards(backend, call, askOwn, whyMissing)
  // At a cut-over, a server that has another shard count answers for other jobs.
  const agreeing = byServer.filter((answers) => answers!.length === shards.length)
  const answers = shards.map((_, shard) => agreeing.find((answers) => answers![shard])?.[shard])
  const missing = answers.indexOf(undefined)
  return missing < 0 ? (answers as Answer[]) : whyMissing(missing)
}
