import { createPrivateKey, type KeyObject, randomUUID, sign } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { quote } from '../../../support/invalid-value'
import { messageOf } from '../../../support/logger'
import type { Properties } from './properties'

const KEY_TYPES: Partial<Record<string, string>> = { RS256: 'rsa', ES256: 'ec' }
/** The defaults of Java and librdkafka. */
const VALID_SECONDS = { after: 300, before: 60 }

/**
 * Returns what makes a client's signed JWT (RFC 7523), or undefined if the settings ask for none. Files are read each
 * time, so that another program can rotate them.
 */
export function assertionOf(
  { get, pathOf }: Properties,
  jaas: Partial<Record<string, string>>,
  { url, clientId }: { url: string; clientId: string | undefined },
): (() => string) | undefined {
  const option = (...names: string[]): string | undefined =>
    get(...names.map((name) => `sasl.oauthbearer.assertion.${name}`))
  const read = (path: string): string => readFileSync(pathOf(path), 'utf8').trim()

  const [file, given] = [option('file') ?? jaas['oauth.client.assertion.location'], jaas['oauth.client.assertion']]
  if (file) return () => read(file)
  if (given) return () => given

  const [keyFile, inlineKey] = [option('private.key.file'), option('private.key.pem')]
  if (!keyFile && !inlineKey) return undefined
  const algorithm = option('algorithm')?.toUpperCase() ?? 'RS256'
  const templateFile = option('template.file', 'jwt.template.file')
  const create = (): string => {
    const key = openKey(inlineKey ?? read(keyFile!), option('private.key.passphrase'), algorithm)
    const template = templateFile ? parseTemplate(read(templateFile)) : {}
    const claim = (name: string, usual?: string): unknown =>
      option(`claim.${name}`) ?? template.payload?.[name] ?? usual
    const now = Math.floor(Date.now() / 1000)
    return signJwt(key, {
      header: { ...template.header, alg: algorithm, typ: 'JWT' },
      payload: {
        ...template.payload,
        iss: claim('iss', clientId),
        sub: claim('sub', clientId),
        aud: claim('aud', url),
        iat: now,
        exp: now + Number(option('claim.exp.seconds') ?? VALID_SECONDS.after),
        nbf: now - Number(option('claim.nbf.seconds') ?? VALID_SECONDS.before),
        jti: option('claim.jti.include') === 'false' ? undefined : randomUUID(),
      },
    })
  }
  // A wrong key or passphrase should stop the program at its start, instead of failing each login.
  create()
  return create
}

type Jwt = Partial<Record<'header' | 'payload', Record<string, unknown>>>

function parseTemplate(json: string): Jwt {
  try {
    return JSON.parse(json) as Jwt
  } catch {
    throw new Error("the assertion's template file is not valid JSON")
  }
}

function openKey(pem: string, passphrase: string | undefined, algorithm: string): KeyObject {
  const wantedType = KEY_TYPES[algorithm]
  if (!wantedType) throw new Error(`the assertion's algorithm is ${quote(algorithm)}, and must be RS256 or ES256`)
  let key: KeyObject
  try {
    key = createPrivateKey({ key: pem, passphrase: passphrase ?? '' })
  } catch (error) {
    const advice = 'it must be PEM, with the right passphrase'
    throw new Error(`the assertion's private key cannot be opened; ${advice}: ${messageOf(error)}`, { cause: error })
  }
  if (key.asymmetricKeyType === wantedType) return key
  throw new Error(`the assertion's private key does not fit ${algorithm}: set sasl.oauthbearer.assertion.algorithm`)
}

function signJwt(key: KeyObject, { header, payload }: Jwt): string {
  const content = [header, payload].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')
  return `${content}.${sign('sha256', Buffer.from(content), { key, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`
}
