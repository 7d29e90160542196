import type { ConnectionOptions } from 'node:tls'
import { isHttpUrl } from '../../support/http-call'
import { InvalidValue, quote } from '../../support/invalid-value'
import { type Codec, CODECS } from '../wire/compression'

/** How to reach Kafka. `readKafkaConfig` makes these from a properties file. */
export interface KafkaOptions {
  /** `host:port` of one or more brokers, as a list or separated by commas. */
  brokers: string | readonly string[]
  /** `true` trusts the system's certificate authorities. */
  ssl?: boolean | TlsOptions
  sasl?: SaslOptions
  /** Shown in brokers' logs, and used for quotas. Defaults to `duewheel`. */
  clientId?: string
  /**
   * Kafka's `compression.type`, for all that this process writes. Defaults to `none`. With a codec that Node lacks, it
   * logs a warning and writes uncompressed: that is `snappy`, `lz4`, and `zstd` before Node 22.15.
   */
  compression?: 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd'
  /** The registry's URL, with any `user:password@`. Defaults to the servers' URL for it, without their credentials. */
  schemaRegistry?: string
}

/** As in Node's `tls.connect`. Give `cert` and `key` for mutual TLS. */
export interface TlsOptions extends Pick<
  ConnectionOptions,
  'ca' | 'cert' | 'key' | 'pfx' | 'passphrase' | 'rejectUnauthorized' | 'servername'
> {
  /** If false, a trusted certificate is accepted even if it was issued for another host name. */
  checkHostName?: boolean
}

/** A password, or a function that is asked for a token whenever a connection needs one. */
export type SaslOptions =
  | { mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512'; username: string; password: string }
  | { mechanism: 'oauthbearer'; oauthBearerProvider: () => Promise<BearerToken> }

/** An OAuth access token, and any SASL extensions that the cluster asks for. */
export interface BearerToken {
  value: string
  extensions?: Record<string, string>
}

const PASSWORD_MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512']

export interface Address {
  host: string
  port: number
}

export function parseBrokers(brokers: KafkaOptions['brokers'] | undefined): Address[] {
  const entries = typeof brokers === 'string' ? brokers.split(',') : (brokers ?? [])
  if (entries.length === 0) throw new InvalidValue('brokers is required: give the host:port of a Kafka broker')
  return entries.map((entry) => {
    const [, ipv6, name, port] = /^(?:\w+:\/\/)?(?:\[([\da-f:]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(entry.trim()) ?? []
    const host = ipv6 ?? name
    if (!host || Number(port) > 65535) {
      throw new InvalidValue(`the broker ${quote(entry)} must look like "localhost:9092"`)
    }
    return { host, port: Number(port) }
  })
}

/** `name` is what the user calls the setting. */
export function parseCodec(name: string, text: unknown): Codec {
  const codec = CODECS.find((codec) => codec === text)
  if (codec) return codec
  throw new InvalidValue(`${name} is ${quote(text)}, and must be one of ${CODECS.join(', ')}`)
}

/** Rejects options that would otherwise fail later with a less clear error. No message quotes a secret. */
export function checkKafkaOptions({ brokers, sasl, compression, schemaRegistry }: KafkaOptions): void {
  parseBrokers(brokers)
  if (compression !== undefined) parseCodec('compression', compression)
  if (schemaRegistry !== undefined && !isHttpUrl(schemaRegistry)) {
    throw new InvalidValue('the schema registry must be a URL that begins with http:// or https://')
  }
  if (!sasl) return
  if (sasl.mechanism === 'oauthbearer') {
    if (typeof sasl.oauthBearerProvider !== 'function') {
      throw new InvalidValue('oauthbearer needs an oauthBearerProvider')
    }
  } else if (!PASSWORD_MECHANISMS.includes(sasl.mechanism)) {
    throw new InvalidValue(
      `the SASL mechanism ${quote(sasl.mechanism)} must be ${PASSWORD_MECHANISMS.join(', ')} or oauthbearer`,
    )
  } else if (!sasl.username || !sasl.password) {
    throw new InvalidValue(`the SASL mechanism ${sasl.mechanism} needs a username and a password`)
  }
}
