import { systemClock } from '../../../support/clock'
import type { BearerToken } from '../options'

export interface IssuedToken {
  value: string
  lifetimeMs: number
}

/** Renewing early leaves the other half of the lifetime to ride out an outage of the token's issuer. */
const RENEW_AT_LIFETIME_FRACTION = 0.5
/** A connection logs in again ten seconds before its token expires, and must get a newer token then. */
const USABLE_REST_MIN_MS = 15_000
const RETRY_DELAY_MS = 1000

/** Shares one token among all logins. While that token is usable, no login waits for its renewal or fails with it. */
export function cachedToken(
  request: () => Promise<IssuedToken>,
  extensions?: Record<string, string>,
  clock = systemClock,
): () => Promise<BearerToken> {
  let current: { token: BearerToken; renewAtMs: number; usableUntilMs: number } | undefined
  let renewal: Promise<BearerToken> | undefined

  const renew = async (): Promise<BearerToken> => {
    const askedAtMs = clock.uptimeMs()
    const { value, lifetimeMs } = await request()
    current = {
      token: { value, extensions },
      renewAtMs: askedAtMs + lifetimeMs * RENEW_AT_LIFETIME_FRACTION,
      usableUntilMs: askedAtMs + lifetimeMs - USABLE_REST_MIN_MS,
    }
    return current.token
  }
  const sharedRenewal = (): Promise<BearerToken> => (renewal ??= renew().finally(() => (renewal = undefined)))

  return async () => {
    const nowMs = clock.uptimeMs()
    if (current && nowMs < current.renewAtMs) return current.token
    if (!current || nowMs >= current.usableUntilMs) return sharedRenewal()
    current.renewAtMs = nowMs + RETRY_DELAY_MS
    // If the failure lasts, the first login after this token's end reports it.
    sharedRenewal().catch(() => undefined)
    return current.token
  }
}
