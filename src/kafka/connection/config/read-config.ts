import { isHttpUrl } from '../../../support/http-call'
import { InvalidValue, quote } from '../../../support/invalid-value'
import { messageOf } from '../../../support/logger'
import { type KafkaOptions, parseCodec } from '../options'
import { type Properties, readProperties } from './properties'
import { saslOf } from './sasl'
import { tlsOf } from './tls'

const PROTOCOLS = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL']

/**
 * Reads a Kafka client's properties file, with Java's or librdkafka's names, into options for a Client or a Worker.
 * Only the settings for brokers, TLS, SASL, compression and the schema registry are used. `brokers` is empty if the file
 * names none.
 */
export function readKafkaConfig(file: string): KafkaOptions {
  try {
    return optionsOf(readProperties(file))
  } catch (error) {
    throw new InvalidValue(`${file} cannot be used: ${messageOf(error)}`)
  }
}

function optionsOf(properties: Properties): KafkaOptions {
  const written = properties.get('security.protocol')
  const protocol = written?.toUpperCase() ?? 'PLAINTEXT'
  if (!PROTOCOLS.includes(protocol)) {
    throw new Error(`security.protocol is ${quote(written)}, and must be one of ${PROTOCOLS.join(', ')}`)
  }
  if (!written && properties.get('sasl.mechanism', 'sasl.mechanisms', 'ssl.ca.location', 'ssl.truststore.location')) {
    throw new Error('it has TLS or SASL settings but no security.protocol, without which they would not be used')
  }
  return {
    brokers: properties.get('bootstrap.servers', 'metadata.broker.list') ?? [],
    clientId: properties.get('client.id'),
    ssl: protocol.endsWith('SSL') ? tlsOf(properties) : undefined,
    sasl: protocol.startsWith('SASL') ? saslOf(properties) : undefined,
    compression: compressionOf(properties),
    schemaRegistry: registryOf(properties),
  }
}

/** What a topic's or a broker's setting of the same name, or librdkafka, says for "no codec of my own". */
const NO_CODEC = ['', 'producer', 'uncompressed', 'inherit']

function compressionOf({ get }: Properties): KafkaOptions['compression'] {
  const written = get('compression.type', 'compression.codec')?.toLowerCase() ?? ''
  return NO_CODEC.includes(written) ? undefined : parseCodec('compression.type', written)
}

function registryOf({ get }: Properties): string | undefined {
  const [first] = get('schema.registry.url')?.split(',') ?? []
  if (!first) return undefined
  if (!isHttpUrl(first)) throw new Error('schema.registry.url must begin with http:// or https://')
  const url = new URL(first)
  const [user, ...password] = get('basic.auth.user.info', 'schema.registry.basic.auth.user.info')?.split(':') ?? []
  if (user) Object.assign(url, { username: encodeURIComponent(user), password: encodeURIComponent(password.join(':')) })
  return url.href
}
