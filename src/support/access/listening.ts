import { readFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { createSecureContext } from 'node:tls'
import { InvalidValue } from '../invalid-value'
import { messageOf } from '../logger'
import type { AccessOptions } from './access-guard'

export interface ListenOptions extends AccessOptions {
  port: number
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
  const reachable = host === '0.0.0.0' || host === '::' ? hostname() : host
  return (
    advertise ?? `${tlsCert ? 'https' : 'http'}://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`
  )
}

export function listenFailure(error: unknown, { port }: ListenOptions): unknown {
  const isBusy = (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
  return isBusy ? new Error(`port ${port} is in use: stop what has it, or pick another with --port`) : error
}
