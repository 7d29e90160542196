import { readFileSync } from 'node:fs'
import { createSecureContext } from 'node:tls'
import { messageOf } from '../../../support/logger'
import type { TlsOptions } from '../options'
import { isJks, jksEntries, pkcs12Certificates } from './key-stores'
import type { Properties } from './properties'

const PEM_BLOCK = /(-----BEGIN [A-Z\d ]+-----)([^]*?)(-----END [A-Z\d ]+-----)/g

const LEGACY_STORE_ADVICE =
  'the key store is encrypted with RC2 or another legacy cipher, which Node does not have. Convert it with ' +
  '"openssl pkcs12 -legacy -in OLD.p12 -out store.pem", and give store.pem as ssl.keystore.location'

export function tlsOf(properties: Properties): TlsOptions {
  const { get } = properties
  const options: TlsOptions = {
    ca: trustOf(properties),
    ...identityOf(properties),
    rejectUnauthorized: get('enable.ssl.certificate.verification') !== 'false',
    checkHostName: !['', 'none'].includes(get('ssl.endpoint.identification.algorithm') ?? 'https'),
  }
  try {
    createSecureContext(options)
  } catch (error) {
    const advice = options.pfx && /unsupported/i.test(messageOf(error)) ? LEGACY_STORE_ADVICE : 'check their passwords'
    throw new Error(`its key or certificate cannot be opened; ${advice}: ${messageOf(error)}`, { cause: error })
  }
  return options
}

function trustOf(properties: Properties): TlsOptions['ca'] {
  const { get } = properties
  const inline = get('ssl.truststore.certificates', 'ssl.ca.pem')
  if (inline) return tidyPem(inline)
  const store =
    get('ssl.ca.location') === 'probe' ? undefined : read(properties, 'ssl.truststore.location', 'ssl.ca.location')
  if (!store || isPem(store)) return store
  const password = get('ssl.truststore.password')
  if (!isJks(store)) return pkcs12Certificates(store, password)
  return jksEntries(store, password).flatMap(({ ca, cert }) => ca ?? cert ?? [])
}

function identityOf(properties: Properties): TlsOptions {
  const { get } = properties
  const [storePassword, keyPassword] = [get('ssl.keystore.password'), get('ssl.key.password')]
  const store = read(properties, 'ssl.keystore.location')
  if (store && isPem(store)) return { cert: store, key: store, passphrase: keyPassword }
  if (store && !isJks(store)) return { pfx: store, passphrase: storePassword }
  if (store) {
    const { cert, key } = jksEntries(store, storePassword, keyPassword).find(({ key }) => key) ?? {}
    return { cert, key }
  }
  return {
    cert:
      read(properties, 'ssl.certificate.location') ??
      tidyPem(get('ssl.keystore.certificate.chain', 'ssl.certificate.pem')),
    key: read(properties, 'ssl.key.location') ?? tidyPem(get('ssl.keystore.key', 'ssl.key.pem')),
    passphrase: keyPassword,
  }
}

function read({ get, pathOf }: Properties, ...names: string[]): Buffer | undefined {
  const path = get(...names)
  return path ? readFileSync(pathOf(path)) : undefined
}

const isPem = (store: Buffer): boolean => store.includes('-----BEGIN ')

/** Restores the line breaks that PEM text loses when it is continued over several lines of a properties file. */
function tidyPem(text: string | undefined): string | undefined {
  return text
    ?.replace(
      PEM_BLOCK,
      (_, begin: string, body: string, end: string) => `\n${begin}\n${body.replace(/\s/g, '')}\n${end}\n`,
    )
    .replace(/^ +/gm, '')
}
