import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import { hostname } from 'node:os'
import { InvalidValue, quote } from '../invalid-value'

export interface AccessOptions {
  /** The address that is listened on. */
  host: string
  /** Tokens with full access. Several are accepted, to allow rotation. The first is sent to other servers. */
  token?: readonly string[]
  readToken?: readonly string[]
  /** If false, the server may listen beyond loopback without a token. */
  auth?: boolean
  /** Extra host names that callers may use, if the server has no token. */
  allowHost?: readonly string[]
  /** Where other servers and clients reach this server. */
  advertise?: string
}

export type Right = 'read' | 'write'

export interface Denial {
  code: 'unauthorized' | 'read_only' | 'forbidden_origin'
  detail: string
}

/** Decides who may do what over HTTP. */
export class AccessGuard {
  private readonly hashes: [Buffer, Right][]
  private readonly allowed: string[]
  /** The host names that this server may advertise for itself. */
  private readonly ownNames: string[]

  constructor({ host, token = [], readToken = [], auth = true, allowHost = [], advertise }: AccessOptions) {
    for (const value of [...token, ...readToken]) checkToken(value)
    if (token.length === 0 && readToken.length > 0) throw new InvalidValue('--read-token needs a --token beside it')
    if (readToken.some((value) => token.includes(value))) {
      throw new InvalidValue('--read-token must differ from --token')
    }
    if (token.length === 0 && auth && !isLoopback(host)) {
      throw new InvalidValue(
        `--host ${host} would let anyone who can reach it in: set DUEWHEEL_TOKEN, or give --no-auth if you mean that`,
      )
    }
    this.hashes = [
      ...token.map((value): [Buffer, Right] => [hashOf(value), 'write']),
      ...readToken.map((value): [Buffer, Right] => [hashOf(value), 'read']),
    ]
    const lowerCase = (name: string): string => name.toLowerCase()
    this.allowed = allowHost.map(lowerCase)
    this.ownNames = [host, hostname(), ...(advertise ? [new URL(advertise).hostname] : [])].map(lowerCase)
  }

  get wantsToken(): boolean {
    return this.hashes.length > 0
  }

  /** Null if the request may go on. */
  deny(headers: IncomingHttpHeaders, needed: Right): Denial | null {
    if (!this.wantsToken) return this.denyOtherSites(headers)
    const right = this.rightOf(headers)
    if (right === null) {
      const detail = headers.authorization ? "the token is not one of this server's" : 'this server wants a token'
      return { code: 'unauthorized', detail }
    }
    return right === 'read' && needed === 'write' ? { code: 'read_only', detail: 'this token may only read' } : null
  }

  rightOf({ authorization = '' }: IncomingHttpHeaders): Right | null {
    if (!this.wantsToken) return 'write'
    // Hashes have equal lengths and all are compared, so the timing reveals nothing about any token.
    const given = hashOf(/^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? '')
    return this.hashes.filter(([hash]) => timingSafeEqual(hash, given))[0]?.[1] ?? null
  }

  /**
   * Protects a server that has no token from web pages. Any page can make a browser post to loopback (CSRF), and a page
   * that points its own domain name here can read the responses too (DNS rebinding).
   */
  private denyOtherSites({ host, origin }: IncomingHttpHeaders): Denial | null {
    const [called, caller] = [parse(`http://${host ?? 'localhost'}`), origin === undefined ? null : parse(origin)]
    const advice = 'give the server a --token, or name it with --allow-host'
    if (
      !called ||
      !(cannotBePublicDomain(called.hostname) || [...this.allowed, ...this.ownNames].includes(called.hostname))
    ) {
      return { code: 'forbidden_origin', detail: `this server is not known as ${quote(host)}: ${advice}` }
    }
    if (origin === undefined || caller?.host === called.host || this.allowed.includes(caller?.hostname ?? '/')) {
      return null
    }
    return { code: 'forbidden_origin', detail: `a page of ${quote(origin)} may not use this server` }
  }
}

/** The error message never quotes the token. */
export function checkToken(token: string): string {
  if (/^[!-+\--~]+$/.test(token)) return token
  throw new InvalidValue('a token must be printable ASCII, with no space or comma')
}

function hashOf(token: string): Buffer {
  return createHash('sha256').update(token).digest()
}

function parse(url: string): URL | null {
  return URL.canParse(url) ? new URL(url) : null
}

function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'))
}

/** Nobody can register an IP address, a name with no dot, or a name under `localhost` as a public domain. */
function cannotBePublicDomain(name: string): boolean {
  return isIP(name) !== 0 || name.startsWith('[') || !name.includes('.') || name.endsWith('.localhost')
}
