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
/** A connection logs in again shortly before its token expires, and must get a newer token then. */
const RENEW_AT_LIFETIME_FRACTION = 0.5
const DEFAULT_LIFETIME_SECONDS = 60

/** Gets tokens with the client credentials grant, or from a file that another program keeps up to date. */
export function tokenProvider(endpoint: TokenEndpoint, extensions: Record<string, string>): () => Promise<BearerToken> {
  if (endpoint.url.startsWith('file:')) {
    return async () => ({ value: (await readFile(new URL(endpoint.url), 'utf8')).trim(), extensions })
  }
  return cachedToken(() => requestToken(endpoint), extensions)
}

/** Requests a new token only when half of the current token's lifetime has passed. */
export function cachedToken(
  request: () => Promise<{ value: string; lifetimeMs: number }>,
  extensions?: Record<string, string>,
): () => Promise<BearerToken> {
  let token: Promise<BearerToken>
  let renewAtMs = -Infinity
  const renew = async (): Promise<BearerToken> => {
    // Connections that need a token during the request share its result.
    renewAtMs = Infinity
    const { value, lifetimeMs } = await request().finally(() => (renewAtMs = -Infinity))
    renewAtMs = systemClock.uptimeMs() + lifetimeMs * RENEW_AT_LIFETIME_FRACTION
    return { value, extensions }
  }
  return () => {
    if (systemClock.uptimeMs() >= renewAtMs) token = renew()
    return token
  }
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
      lifetimeMs: (Number(answer.expires_in) || DEFAULT_LIFETIME_SECONDS) * 1000,
    }
  }
  const message = `the token endpoint answered ${[response.status, answer.error].filter(Boolean).join(', ')}`
  throw response.status === 400 || response.status === 401
    ? new KafkaError('AUTHENTICATION_FAILED', message)
    : new Error(message)
}
