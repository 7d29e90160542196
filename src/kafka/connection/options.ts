import type { ConnectionOptions } from 'node:tls'
import { isHttpUrl } from '../../support/http-call'
import { InvalidValue, quote } from '../../support/invalid-value'

/** How to reach Kafka. `readKafkaConfig` makes these from a properties file. */
export interface KafkaOptions {
  /** `host:port` of one or more brokers, as a list or separated by commas. */
  brokers: string | readonly string[]
  /** `true` trusts the system's certificate authorities. */
  ssl?: boolean | TlsOptions
  sasl?: SaslOptions
  /** Shown in brokers' logs, and used for quotas. Defaults to `duewheel`. */
  clientId?: string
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

/** Rejects options that would otherwise fail later with a less clear error. No message quotes a secret. */
export function checkKafkaOptions({ brokers, sasl, schemaRegistry }: KafkaOptions): void {
  parseBrokers(brokers)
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
