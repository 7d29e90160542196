import type { KafkaConfig, Mechanism, SASLOptions } from 'kafkajs'
import { messageOf } from '../../support/logger'
import { hasCode, KafkaError } from '../errors'
import { bytes, decode, encode } from '../wire/wire'
import type { BearerToken, KafkaOptions } from './options'

/** Our TLS and SASL options, as kafkajs takes them. */
export function securityOf({ ssl, sasl }: KafkaOptions): Pick<KafkaConfig, 'ssl' | 'sasl'> {
  const skipsName = typeof ssl === 'object' && ssl.checkHostName === false
  return {
    ssl: skipsName ? { ...ssl, checkServerIdentity: () => undefined } : ssl,
    // A copy, since kafkajs writes to it.
    sasl:
      sasl?.mechanism === 'oauthbearer'
        ? bearerMechanism(sasl.oauthBearerProvider)
        : sasl && ({ ...sasl } as SASLOptions),
  }
}

/**
 * OAUTHBEARER (RFC 7628). The implementation in kafkajs treats a refused token as success, and the connection then
 * closes with no explanation.
 */
function bearerMechanism(provider: () => Promise<BearerToken>): Mechanism {
  return {
    mechanism: 'OAUTHBEARER',
    authenticationProvider: ({ saslAuthenticate }) => ({
      async authenticate() {
        const { value, extensions = {} } = await provider().catch((error: unknown) => {
          throw error instanceof KafkaError ? error : new Error(`could not get an OAuth token: ${messageOf(error)}`)
        })
        const pairs = Object.entries({ auth: `Bearer ${value}`, ...extensions }).map((pair) => `${pair.join('=')}\x01`)
        const refusal = await saslAuthenticate({
          request: { encode: () => encode(bytes, Buffer.from(`n,,\x01${pairs.join('')}\x01`)) },
          response: { decode: (answer: Buffer) => decode(bytes, answer), parse: (answer: Buffer) => answer.toString() },
        })
        if (refusal) throw new KafkaError('AUTHENTICATION_FAILED', `the OAuth token is not accepted: ${refusal}`)
      },
    }),
  }
}

/** UNSUPPORTED_SASL_MECHANISM, ILLEGAL_SASL_STATE and SASL_AUTHENTICATION_FAILED. */
const LOGIN_REFUSAL_CODES: unknown[] = [33, 34, 58]

/** `error` must come straight from a kafkajs request: once kafkajs wraps an error, Kafka's error code is lost. */
export function isLoginRefusal(error: unknown): boolean {
  return LOGIN_REFUSAL_CODES.includes((error as { code?: unknown }).code)
}

/** Amazon MSK limits the rate of new connections, and answers with the same code as for a wrong password. */
export function isTooManyConnects(error: unknown): boolean {
  return isLoginRefusal(error) && /too many connects/i.test(messageOf(error))
}

/** A connection may not log in again as someone else, such as a new session of an AWS role. A new connection may. */
function isChangedPrincipal(error: unknown): boolean {
  return /change principals/i.test(messageOf(error))
}

/** Explains why a connection failed. Only refused credentials are permanent: any other error during a login is retried. */
export function connectionFailure(
  cause: unknown,
  place: string,
  { ssl, sasl }: Pick<KafkaOptions, 'ssl' | 'sasl'>,
): KafkaError {
  const message = messageOf(cause)
  if (isLoginRefusal(cause) || hasCode(cause, 'AUTHENTICATION_FAILED')) {
    const code = isTooManyConnects(cause) || isChangedPrincipal(cause) ? 'CONNECTION_FAILED' : 'AUTHENTICATION_FAILED'
    return new KafkaError(code, `the login to Kafka at ${place} failed: ${message}`)
  }
  const missing = [!ssl && 'TLS', !sasl && 'SASL'].filter(Boolean).join(' or ')
  const hint = missing && /closed|ECONNRESET/i.test(message) ? `; if it always does, it may want ${missing}` : ''
  return new KafkaError('CONNECTION_FAILED', `Kafka at ${place} cannot be reached: ${message}${hint}`)
}
