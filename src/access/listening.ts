import { readFileSync } from 'node:fs'
import { isIP } from 'node:net'
import { hostname, networkInterfaces } from 'node:os'
import { createSecureContext } from 'node:tls'
import { InvalidValue } from '../support/invalid-value'
import { messageOf } from '../support/logger'

export interface ListenOptions {
  /** The address that is listened on. */
  host: string
  port: number
  /** The path of a file that gives tokens and OIDC groups their roles. It is read again when it changes. */
  access?: string
  /** Tokens with the role `operate`. */
  token?: readonly string[]
  /** Tokens with the role `read`. */
  readToken?: readonly string[]
  /** If false, the server may listen beyond loopback without a token. */
  auth?: boolean
  /** Extra host names that callers may use, if the server has no token. */
  allowHost?: readonly string[]
  /** Where other servers and clients reach this server: a URL, or only an IP address. */
  advertise?: string
  /** Paths of PEM files. If they are given, only HTTPS is served. */
  tlsCert?: string
  tlsKey?: string
}

export interface Certificate {
  cert: Buffer
  key: Buffer
}

export function readCertificate({ tlsCert, tlsKey }: ListenOptions): Certificate | null {
  if (tlsCert === undefined && tlsKey === undefined) return null
  if (tlsCert === undefined || tlsKey === undefined) throw new InvalidValue('give both --tls-cert and --tls-key')
  try {
    const certificate = { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) }
    createSecureContext(certificate)
    return certificate
  } catch (error) {
    // The message omits the path, in case the user passed the key itself instead of a path.
    const cause = (error as NodeJS.ErrnoException).syscall ? (error as NodeJS.ErrnoException).code : messageOf(error)
    throw new InvalidValue(`--tls-cert and --tls-key must name the PEM files of a certificate and its key (${cause})`)
  }
}

/** `port` is the port that was actually bound, since the option may be 0. */
export function urlOf({ host, tlsCert, advertise }: ListenOptions, port: number): string {
  if (advertise !== undefined && isIP(advertise) === 0) return advertise
  const reachable = advertise ?? (host === '0.0.0.0' || host === '::' ? hostname() : host)
  return `${tlsCert ? 'https' : 'http'}://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`
}

/**
 * `0.0.0.0` and `::` are both meant as every address. The first would leave out an IPv6 address that the process
 * advertises, and the second cannot be bound where the kernel has no IPv6.
 */
export function addressOf({ host, port, advertise = '' }: ListenOptions): { host: string; port: number } {
  if (host === '::' && !hasIpv6()) return { host: '0.0.0.0', port }
  return { host: host === '0.0.0.0' && isIP(advertise) === 6 ? '::' : host, port }
}

function hasIpv6(): boolean {
  return Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ family }) => family === 'IPv6'))
}

export function listenFailure(error: unknown, { port }: ListenOptions): unknown {
  const isBusy = (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
  return isBusy ? new Error(`port ${port} is in use: stop what has it, or pick another with --port`) : error
}
