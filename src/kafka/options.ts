import type { ConnectionOptions } from 'node:tls'
import { InvalidValue, quote } from '../schedule/invalid-value'

/** How to reach Kafka. */
export interface KafkaOptions {
  /** `host:port` of one or more brokers, as a list or separated by commas. */
  brokers: string | readonly string[]
  ssl?: boolean | Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'passphrase' | 'rejectUnauthorized' | 'servername'>
  sasl?: { mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512'; username: string; password: string }
  clientId?: string
}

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
