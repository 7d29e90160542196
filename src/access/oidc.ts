import { createRemoteJWKSet, errors, type JWTPayload, jwtVerify, type JWTVerifyGetKey } from 'jose'
import { isObject, sanitize } from '../model/field-readers'
import { LIMITS } from '../model/limits'
import { cachedCall } from '../support/cached-call'
import { callHttp } from '../support/http-call'
import { messageOf } from '../support/logger'
import { isSafeUrl, type OidcRules } from './access-file'
import type { Caller, Denial } from './caller'

const TIMEOUT_MS = 3000
/** However many tokens name an unknown key, the issuer is asked no more often than this. */
const ASK_GAP_MS = 2000
const CLOCK_TOLERANCE_S = 5

class IssuerUnreachable extends Error {}

/** Verifies one issuer's JWTs. Its keys are fetched again every ten minutes, and when a token names a new one. */
export class OidcVerifier {
  /** Why the issuer's keys could not be fetched, the last time that they were needed. */
  fault: string | null = null
  private keys: JWTVerifyGetKey | null = null
  private readonly discover = cachedCall(ASK_GAP_MS, () => this.findKeys())

  constructor(readonly issuer: string) {}

  async verify(token: string, { audience, groups, groupsClaim, nameClaim }: OidcRules): Promise<Caller | Denial> {
    let claims: JWTPayload
    try {
      const options = {
        issuer: this.issuer,
        audience,
        requiredClaims: ['exp', 'sub'],
        clockTolerance: CLOCK_TOLERANCE_S,
      }
      claims = (await jwtVerify(token, this.keyOf, options)).payload
    } catch (error) {
      if (error instanceof IssuerUnreachable) return { code: 'not_ready', detail: error.message }
      return { code: 'unauthorized', detail: `the token is refused: ${refusalOf(error)}` }
    }
    const name = claimAt(claims, nameClaim)
    // Some issuers let anyone claim an address, which would then stand in the audit log.
    const isNamed = typeof name === 'string' && (nameClaim !== 'email' || claims.email_verified !== false)
    const actor = sanitize(`oidc:${isNamed ? name : claims.sub}`.slice(0, LIMITS.actorLength))
    const grants = [claimAt(claims, groupsClaim)].flat().flatMap((group) => groups.get(group as string) ?? [])
    if (grants.length > 0) return { actor, grants }
    return {
      code: 'forbidden',
      detail: `${actor} has no group in the claim "${groupsClaim}" that the access file names`,
    }
  }

  private readonly keyOf: JWTVerifyGetKey = async (header, token) => {
    try {
      const key = await (this.keys ??= await this.discover())(header, token)
      this.fault = null
      return key
    } catch (error) {
      const kinds = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported]
      if (kinds.some((kind) => error instanceof kind)) throw error
      this.fault = `the keys of ${this.issuer} cannot be fetched: ${messageOf(error)}`
      throw new IssuerUnreachable(this.fault)
    }
  }

  private async findKeys(): Promise<JWTVerifyGetKey> {
    const call = { method: 'GET', path: '/.well-known/openid-configuration', timeoutMs: TIMEOUT_MS }
    const { status, body } = await callHttp(this.issuer, call)
    if (status !== 200) throw new Error(`${call.path} answered ${status}`)
    const { issuer, jwks_uri } = JSON.parse(body) as Record<string, string>
    if (issuer !== this.issuer) throw new Error(`it calls itself ${issuer}: write that in the access file`)
    if (!isSafeUrl(String(jwks_uri))) throw new Error('its jwks_uri does not begin with https://')
    return createRemoteJWKSet(new URL(jwks_uri!), { timeoutDuration: TIMEOUT_MS, cooldownDuration: ASK_GAP_MS })
  }
}

/** A name with dots can be one claim, as Auth0's URLs are, or a path, as Keycloak's `realm_access.roles` is. */
function claimAt(claims: JWTPayload, name: string): unknown {
  return claims[name] ?? name.split('.').reduce<unknown>((value, part) => isObject(value) && value[part], claims)
}

function refusalOf(error: unknown): string {
  if (error instanceof errors.JWTExpired) return 'it has expired'
  if (!(error instanceof errors.JWTClaimValidationFailed)) return 'the issuer has not signed it'
  return { aud: 'it is meant for another audience', iss: 'it is from another issuer' }[error.claim] ?? error.message
}
