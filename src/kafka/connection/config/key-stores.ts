// Opens the stores that Node's TLS cannot. The libraries are loaded lazily, since they are large and seldom needed.
import { messageOf } from '../../../support/logger'

type JksEntry = Partial<Record<'ca' | 'cert' | 'key', string>>

const JKS_MAGIC = 0xfeedfeed

export function isJks(store: Buffer): boolean {
  return store.length > 4 && store.readUInt32BE() === JKS_MAGIC
}

export function jksEntries(store: Buffer, password = '', keyPassword?: string): JksEntry[] {
  const { toPem } = require('jks-js') as { toPem: (...args: unknown[]) => Record<string, JksEntry> }
  return opening(() => Object.values(toPem(store, password, keyPassword)))
}

/** Every certificate in the store, as PEM. jks-js would need each to have a name of its own, and OpenSSL gives none. */
export function pkcs12Certificates(store: Buffer, password = ''): string[] {
  const { asn1, pem, pkcs12, pki } = require('node-forge') as typeof import('node-forge')
  const { safeContents } = opening(() => pkcs12.pkcs12FromAsn1(asn1.fromDer(store.toString('binary')), password))
  const bags = safeContents.flatMap(({ safeBags }) => safeBags).filter(({ type }) => type === pki.oids.certBag)
  // node-forge parses only RSA certificates, and leaves the others as ASN.1.
  return bags.map((bag) =>
    bag.cert
      ? pki.certificateToPem(bag.cert)
      : pem.encode({ type: 'CERTIFICATE', body: asn1.toDer(bag.asn1).getBytes() }),
  )
}

function opening<Contents>(open: () => Contents): Contents {
  try {
    return open()
  } catch (error) {
    const advice = /password|recover key/i.test(messageOf(error))
      ? 'check its password'
      : 'it must be PEM, PKCS #12 or JKS'
    throw new Error(`a key store cannot be opened; ${advice}: ${messageOf(error)}`, { cause: error })
  }
}
