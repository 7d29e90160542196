import { quote } from '../../../support/invalid-value'
import type { SaslOptions } from '../options'
import { mskTokenProvider } from './msk-iam'
import { tokenProvider } from './oauth'
import type { Properties } from './properties'

const JAAS_OPTION = /([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))/g
const EXTENSION_PREFIX = 'extension_'

export function saslOf({ get }: Properties): SaslOptions {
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
  if (mechanism === 'oauthbearer') return { mechanism, oauthBearerProvider: oauthOf(get, jaas) }
  if (mechanism !== 'plain' && mechanism !== 'scram-sha-256' && mechanism !== 'scram-sha-512') {
    throw new Error(
      `sasl.mechanism is ${quote(written)}, and must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM`,
    )
  }
  const [username, password] = [get('sasl.username') ?? jaas.username, get('sasl.password') ?? jaas.password]
  if (!username || !password) throw new Error(`${written} needs sasl.username and sasl.password, or sasl.jaas.config`)
  return { mechanism, username, password }
}

function oauthOf(get: Properties['get'], jaas: Partial<Record<string, string>>): ReturnType<typeof tokenProvider> {
  const option = (name: string): string | undefined =>
    get(`sasl.oauthbearer.${name}`, `sasl.oauthbearer.client.credentials.${name}`)
  // The names that begin with `oauth.` are Strimzi's.
  const url = option('token.endpoint.url') ?? jaas['oauth.token.endpoint.uri']
  if (!url || !/^(https?|file):/.test(url) || !URL.canParse(url)) {
    throw new Error('OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url: an https: or file: URL')
  }
  const [clientId = '', secret = ''] = [
    option('client.id') ?? jaas.clientId ?? jaas['oauth.client.id'],
    option('client.secret') ?? jaas.clientSecret ?? jaas['oauth.client.secret'],
  ]
  if (!url.startsWith('file:') && !(clientId && secret)) {
    throw new Error('OAUTHBEARER needs sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret')
  }
  const extensions = [
    ...Object.entries(jaas).flatMap(([name, value]) =>
      name.startsWith(EXTENSION_PREFIX) ? [[name.slice(EXTENSION_PREFIX.length), value]] : [],
    ),
    ...(option('extensions')
      ?.split(',')
      .map((pair) => pair.trim().split('=')) ?? []),
  ]
  const scope = option('scope') ?? jaas.scope ?? jaas['oauth.scope']
  return tokenProvider({ url, clientId, secret, scope }, Object.fromEntries(extensions) as Record<string, string>)
}

function jaasOptions(config: string): Partial<Record<string, string>> {
  return Object.fromEntries(
    Array.from(config.matchAll(JAAS_OPTION), ([, name = '', double, single, bare]) => [
      name,
      (double ?? single)?.replace(/\\(.)/g, '$1') ?? bare,
    ]),
  )
}
