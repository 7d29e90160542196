import { quote } from '../../../support/invalid-value'
import type { SaslOptions } from '../options'
import { mskTokenProvider } from './msk-iam'
import { oauthTokenProvider } from './oauth'
import type { Properties } from './properties'

const JAAS_OPTION = /([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))/g

export function saslOf(properties: Properties): SaslOptions {
  const { get } = properties
  const written = get('sasl.mechanism', 'sasl.mechanisms')
  const mechanism = written?.toLowerCase()
  const jaas = jaasOptions(get('sasl.jaas.config') ?? '')
  // Java's client has a mechanism of its own for IAM. The same brokers take IAM through OAUTHBEARER too.
  const isIam = get('sasl.client.callback.handler.class', 'sasl.login.callback.handler.class')?.includes(
    '.msk.auth.iam.',
  )
  if (mechanism === 'aws_msk_iam' || (mechanism === 'oauthbearer' && isIam)) {
    return { mechanism: 'oauthbearer', oauthBearerProvider: mskTokenProvider(get('bootstrap.servers') ?? '', jaas) }
  }
  if (mechanism === 'oauthbearer') return { mechanism, oauthBearerProvider: oauthTokenProvider(properties, jaas) }
  if (mechanism !== 'plain' && mechanism !== 'scram-sha-256' && mechanism !== 'scram-sha-512') {
    throw new Error(
      `sasl.mechanism is ${quote(written)}, and must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM`,
    )
  }
  const [username, password] = [get('sasl.username') ?? jaas.username, get('sasl.password') ?? jaas.password]
  if (!username || !password) throw new Error(`${written} needs sasl.username and sasl.password, or sasl.jaas.config`)
  return { mechanism, username, password }
}

function jaasOptions(config: string): Partial<Record<string, string>> {
  return Object.fromEntries(
    Array.from(config.matchAll(JAAS_OPTION), ([, name = '', double, single, bare]) => [
      name,
      (double ?? single)?.replace(/\\(.)/g, '$1') ?? bare,
    ]),
  )
}
