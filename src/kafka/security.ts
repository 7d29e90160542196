import type { KafkaConfig, Mechanism, SASLOptions } from 'kafkajs'
import { messageOf } from '../runtime/logger'
import { KafkaError } from './errors'
import type { BearerToken, KafkaOptions } from './options'
import { bytes, decode, encode } from './wire'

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

/** Why a connection failed. Only a broker's own refusal is final: kafkajs calls any trouble during a login one. */
export function connectionFailure(
  cause: unknown,
  place: string,
  { ssl, sasl }: Pick<KafkaOptions, 'ssl' | 'sasl'>,
): KafkaError {
  const message = messageOf(cause)
  const isRefused =
    (cause instanceof KafkaError && cause.code === 'AUTHENTICATION_FAILED') ||
    /authentication failed: (authentication failed|sasl authentication failed)|sasl mechanism|in the current sasl state/i.test(
      message,
    )
  if (isRefused) return new KafkaError('AUTHENTICATION_FAILED', `the login to Kafka at ${place} failed: ${message}`)
  const missing = [!ssl && 'TLS', !sasl && 'SASL'].filter(Boolean).join(' or ')
  const hint = missing && /closed|ECONNRESET/i.test(message) ? `; if it always does, it may want ${missing}` : ''
  return new KafkaError('CONNECTION_FAILED', `Kafka at ${place} cannot be reached: ${message}${hint}`)
}
