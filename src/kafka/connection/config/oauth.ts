import { readFile } from 'node:fs/promises'
import { messageOf } from '../../../support/logger'
import { KafkaError } from '../../errors'
import type { BearerToken } from '../options'
import { cachedToken, type IssuedToken } from './cached-token'
import { assertionOf } from './oauth-assertion'
import type { Properties } from './properties'

/** The options in `sasl.jaas.config`. Those that begin with `oauth.` are Strimzi's. */
type JaasOptions = Partial<Record<string, string>>

/** The headers and form fields by which a client proves who it is. */
interface Credentials {
  headers?: Record<string, string>
  form: Partial<Record<string, string>>
}

const TIMEOUT_MS = 5000
const DEFAULT_LIFETIME_SECONDS = 60
const EXTENSION_PREFIX = 'extension_'
const JWT_BEARER_GRANT = 'urn:ietf:params:oauth:grant-type:jwt-bearer'
const JWT_CLIENT_ASSERTION = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer'

/** Gets tokens from a token endpoint, or from a file that another program keeps up to date. */
export function oauthTokenProvider(properties: Properties, jaas: JaasOptions): () => Promise<BearerToken> {
  const url = optionOf(properties, 'token.endpoint.url') ?? jaas['oauth.token.endpoint.uri']
  if (!url || !/^(https?|file):/.test(url) || !URL.canParse(url)) {
    throw new Error('OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url: an https: or file: URL')
  }
  const extensions = extensionsOf(properties, jaas)
  if (url.startsWith('file:')) return async () => ({ value: (await readFile(new URL(url), 'utf8')).trim(), extensions })

  const credentials = credentialsOf(properties, jaas, url)
  const scope = optionOf(properties, 'scope') ?? jaas.scope ?? jaas['oauth.scope']
  const audience = jaas['oauth.audience']
  return cachedToken(() => requestToken(url, credentials(), { scope, audience }), extensions)
}

function optionOf({ get }: Properties, name: string): string | undefined {
  return get(`sasl.oauthbearer.${name}`, `sasl.oauthbearer.client.credentials.${name}`)
}

function extensionsOf(properties: Properties, jaas: JaasOptions): Record<string, string> {
  const inJaas = Object.entries(jaas).flatMap(([name, value]) =>
    name.startsWith(EXTENSION_PREFIX) ? [[name.slice(EXTENSION_PREFIX.length), value]] : [],
  )
  const listed = optionOf(properties, 'extensions')?.split(',') ?? []
  return Object.fromEntries([...inJaas, ...listed.map((pair) => pair.trim().split('='))]) as Record<string, string>
}

/** As in Java, an assertion is preferred to a client secret. */
function credentialsOf(properties: Properties, jaas: JaasOptions, url: string): () => Credentials {
  const clientId = optionOf(properties, 'client.id') ?? jaas.clientId ?? jaas['oauth.client.id']
  const assertion = assertionOf(properties, jaas, { url, clientId })
  const isAssertionTheGrant =
    optionOf(properties, 'grant.type') === JWT_BEARER_GRANT ||
    optionOf(properties, 'jwt.retriever.class')?.endsWith('.JwtBearerJwtRetriever')
  if (isAssertionTheGrant) {
    if (assertion) return () => ({ form: { grant_type: JWT_BEARER_GRANT, assertion: assertion() } })
    throw new Error('the jwt-bearer grant needs sasl.oauthbearer.assertion.private.key.file, or .assertion.file')
  }
  const grant = { grant_type: 'client_credentials' }
  if (assertion) {
    const form = {
      ...grant,
      client_id: clientId,
      client_assertion_type: jaas['oauth.client.assertion.type'] ?? JWT_CLIENT_ASSERTION,
    }
    return () => ({ form: { ...form, client_assertion: assertion() } })
  }
  const secret = optionOf(properties, 'client.secret') ?? jaas.clientSecret ?? jaas['oauth.client.secret']
  if (!clientId || !secret) {
    throw new Error(
      'OAUTHBEARER needs sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret, ' +
        'or sasl.oauthbearer.assertion.private.key.file',
    )
  }
  const authorization = `Basic ${Buffer.from(`${clientId}:${secret}`).toString('base64')}`
  return () => ({ headers: { authorization }, form: grant })
}

async function requestToken(
  url: string,
  { headers, form }: Credentials,
  wishes: Credentials['form'],
): Promise<IssuedToken> {
  const fields = Object.entries({ ...form, ...wishes }).filter((field): field is [string, string] => Boolean(field[1]))
  const response = await fetch(url, {
    method: 'POST',
    headers,
    body: new URLSearchParams(fields),
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => Promise.reject(new Error(messageOf(error.cause ?? 'the token endpoint did not answer'))))
  const answer = (await response.json().catch(() => ({}))) as {
    access_token?: string
    expires_in?: number
    error?: string
  }
  if (response.ok && answer.access_token) {
    return {
      value: answer.access_token,
      lifetimeMs: (Number(answer.expires_in) || DEFAULT_LIFETIME_SECONDS) * 1000,
    }
  }
  const message = `the token endpoint answered ${[response.status, answer.error].filter(Boolean).join(', ')}`
  throw response.status === 400 || response.status === 401
    ? new KafkaError('AUTHENTICATION_FAILED', message)
    : new Error(message)
}
