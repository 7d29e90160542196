import type { Server } from 'node:net'
import type { Server as SecureServer } from 'node:tls'
import { type Logger, messageOf } from '../support/logger'
import { type Certificate, type ListenOptions, readCertificate } from './listening'

const POLL_MS = 1000

/** Gives new connections the renewed certificate once its files have changed, so that a renewal needs no restart. */
export function followCertificate(
  server: Server,
  first: Certificate | null,
  options: ListenOptions,
  logger: Logger,
): void {
  if (!first) return
  let served = first.cert
  let failedPolls = 0
  const poll = (): void => {
    try {
      const certificate = readCertificate(options)!
      failedPolls = 0
      if (certificate.cert.equals(served)) return
      ;(server as SecureServer).setSecureContext(certificate)
      served = certificate.cert
      logger.info({}, 'serving the renewed certificate')
    } catch (error) {
      // One failure may only mean that the certificate has been replaced, and its key not yet.
      if (++failedPolls === 2) logger.error({}, `the last good certificate stays in force: ${messageOf(error)}`)
    }
  }
  server.once('listening', () => {
    const timer = setInterval(poll, POLL_MS).unref()
    server.once('close', () => clearInterval(timer))
  })
}
