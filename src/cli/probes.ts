import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server } from 'node:http'
import { createServer as createSecureServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { Registry } from 'prom-client'
import { authorize } from '../access/caller'
import { followCertificate } from '../access/certificate-watch'
import { AccessGuard } from '../access/guard'
import { addressOf, listenFailure, type ListenOptions, readCertificate, urlOf } from '../access/listening'
import { allowsType } from '../model/access'
import { ok, problemOf } from '../server/http/answers'
import type { HttpAnswer } from '../support/http-call'
import type { Logger } from '../support/logger'
import { describeProcess, metricsOfTypes } from '../support/telemetry/metrics'

/** Serves the probes and metrics of a worker or a backup, with the same access checks as a server. */
export class Probes {
  readonly registry = new Registry()
  private readonly guard: AccessGuard
  private readonly server: Server

  constructor(
    private readonly subject: 'worker' | 'backup',
    private readonly options: ListenOptions & { namespace: string },
    logger: Logger,
  ) {
    describeProcess(this.registry, options.namespace)
    const certificate = readCertificate(options)
    this.guard = new AccessGuard(options, logger)
    this.server = certificate ? createSecureServer(certificate) : createServer()
    followCertificate(this.server, certificate, options, logger)
  }

  /** Resolves to the URL, and keeps listening until the process ends. */
  async listen(isReady: () => boolean): Promise<string> {
    const { server, options } = this
    server.on('request', (request, response) => {
      void this.answer(request, isReady()).then(({ status, headers, body }) => {
        for (const [name, value] of Object.entries(headers)) if (value !== undefined) response.setHeader(name, value)
        response.writeHead(status).end(body)
      })
    })
    await once(server.listen(addressOf(options)), 'listening').catch((error: unknown) => {
      throw listenFailure(error, options)
    })
    return urlOf(options, (server.address() as AddressInfo).port)
  }

  private async answer({ url = '', headers }: IncomingMessage, isReady: boolean): Promise<HttpAnswer> {
    const [path] = url.split('?')
    if (path === '/healthz') return ok({ status: 'alive' })
    if (path === '/readyz') {
      return isReady
        ? ok({ status: 'ready' })
        : problemOf({ code: 'not_ready', detail: `this ${this.subject} is starting or stopping` })
    }
    const caller = await this.guard.identify(headers)
    const right = 'code' in caller ? caller : authorize(caller, { role: 'monitor', takesSomeTypes: true })
    if ('code' in right) return problemOf(right)
    if (path !== '/metrics') {
      return problemOf({ code: 'no_such_route', detail: `a ${this.subject} has /healthz, /readyz and /metrics` })
    }
    const body = metricsOfTypes(await this.registry.metrics(), (type) => allowsType(right.allowedTypes, type))
    return { status: 200, headers: { 'content-type': this.registry.contentType }, body }
  }
}
