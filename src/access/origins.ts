// Keeps other sites' pages from using a browser's way to the server.
import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import { quote } from '../support/invalid-value'
import type { Denial } from './caller'

/**
 * Protects a server that has no token. A page that points its own domain name here could read the responses (DNS
 * rebinding). `knownNames` are in lower case.
 */
export function denyUnknownHost({ host }: IncomingHttpHeaders, knownNames: readonly string[]): Denial | null {
  const called = parse(`http://${host ?? 'localhost'}`)
  if (called && (cannotBePublicDomain(called.hostname) || knownNames.includes(called.hostname))) return null
  const advice = 'give the server a --token, or name it with --allow-host'
  return { code: 'forbidden_origin', detail: `this server is not known as ${quote(host)}: ${advice}` }
}

/** Any page can make a browser post to loopback, or through a proxy that adds the token for it (CSRF). */
export function denyOtherOrigin(headers: IncomingHttpHeaders, allowedNames: readonly string[]): Denial | null {
  const { host, origin } = headers
  // A proxy can change the host. A page cannot set this header, and a browser knows which host it has called.
  if (origin === undefined || headers['sec-fetch-site'] === 'same-origin') return null
  const [called, caller] = [parse(`http://${host ?? 'localhost'}`), parse(origin)]
  if (caller && (caller.host === called?.host || allowedNames.includes(caller.hostname))) return null
  return { code: 'forbidden_origin', detail: `a page of ${quote(origin)} may not use this server` }
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIP(host) === 4 && host.startsWith('127.'))
}

function parse(url: string): URL | null {
  return URL.canParse(url) ? new URL(url) : null
}

/** Nobody can register an IP address, a name with no dot, or a name under `localhost` as a public domain. */
function cannotBePublicDomain(name: string): boolean {
  return isIP(name) !== 0 || name.startsWith('[') || !name.includes('.') || name.endsWith('.localhost')
}
