import { readFile } from 'node:fs/promises'
import { systemClock } from '../../../support/clock'
import { messageOf } from '../../../support/logger'
import { KafkaError } from '../../errors'
import type { BearerToken } from '../options'

export interface TokenEndpoint {
  url: string
  clientId: string
  secret: string
  scope: string | undefined
}

const TIMEOUT_MS = 5000
/** A connection logs in again shortly before its token ends, and must get a newer one then. */
const SHARE_OF_LIFETIME = 0.5
const UNSTATED_LIFETIME_SECONDS = 60

/** Gets tokens by the client credentials grant, or from a file that something else keeps fresh. */
export function tokenProvider(endpoint: TokenEndpoint, extensions: Record<string, string>): () => Promise<BearerToken> {
  if (endpoint.url.startsWith('file:')) {
    return async () => ({ value: (await readFile(new URL(endpoint.url), 'utf8')).trim(), extensions })
  }
  return cachedToken(() => requestToken(endpoint), extensions)
}

/** Asks for a new token only when half of the last one's lifetime has passed. */
export function cachedToken(
  request: () => Promise<{ value: string; lifetimeMs: number }>,
  extensions?: Record<string, string>,
): () => Promise<BearerToken> {
  let token: Promise<BearerToken>
  let renewAtMs = -Infinity
  const renew = async (): Promise<BearerToken> => {
    // Connections that ask meanwhile share the answer.
    renewAtMs = Infinity
    const { value, lifetimeMs } = await request().finally(() => (renewAtMs = -Infinity))
    renewAtMs = systemClock.uptimeMs() + lifetimeMs * SHARE_OF_LIFETIME
    return { value, extensions }
  }
  return () => (systemClock.uptimeMs() < renewAtMs ? token : (token = renew()))
}

async function requestToken({
  url,
  clientId,
  secret,
  scope,
}: TokenEndpoint): Promise<{ value: string; lifetimeMs: number }> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { authorization: `Basic ${Buffer.from(`${clientId}:${secret}`).toString('base64')}` },
    body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }),
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => Promise.reject(new Error(messageOf(error.cause ?? 'the token endpoint did not answer'))))
  const answer = (await response.json().catch(() => ({}))) as {
    access_token?: string
    expires_in?: number
    error?: string
  }
  if (response.ok && answer.access_token) {
    return {
      value: answer.access_token,
      lifetimeMs: (Number(answer.expires_in) || UNSTATED_LIFETIME_SECONDS) * 1000,
    }
  }
  const message = `the token endpoint answered ${[response.status, answer.error].filter(Boolean).join(', ')}`
  throw response.status === 400 || response.status === 401
    ? new KafkaError('AUTHENTICATION_FAILED', message)
    : new Error(message)
}
