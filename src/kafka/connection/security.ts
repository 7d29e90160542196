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

/** RFC 7628. kafkajs' own takes a refusal for success, and the connection then closes for no reason that it can give. */
function bearerMechanism(provider: () => Promise<BearerToken>): Mechanism {
  return {
    mechanism: 'OAUTHBEARER',
    authenticationProvider: ({ saslAuthenticate }) => ({
      async authenticate() {
        const { value, extensions = {} } = await provider().catch((error: unknown) => {
          throw error instanceof KafkaError ? error : new Error(`no OAuth token could be had: ${messageOf(error)}`)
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

/** Takes an error of kafkajs' own requests, which has Kafka's error code until kafkajs wraps it. */
export function isLoginRefusal(error: unknown): boolean {
  return LOGIN_REFUSAL_CODES.includes((error as { code?: unknown }).code)
}

/** Why a connection failed. Only a refused login is final: any other trouble during a login may pass. */
export function connectionFailure(
  cause: unknown,
  place: string,
  { ssl, sasl }: Pick<KafkaOptions, 'ssl' | 'sasl'>,
): KafkaError {
  const message = messageOf(cause)
  if (isLoginRefusal(cause) || hasCode(cause, 'AUTHENTICATION_FAILED')) {
    return new KafkaError('AUTHENTICATION_FAILED', `the login to Kafka at ${place} failed: ${message}`)
  }
  const missing = [!ssl && 'TLS', !sasl && 'SASL'].filter(Boolean).join(' or ')
  const hint = missing && /closed|ECONNRESET/i.test(message) ? `; if it always does, it may want ${missing}` : ''
  return new KafkaError('CONNECTION_FAILED', `Kafka at ${place} cannot be reached: ${message}${hint}`)
}
