import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import type { Need } from '../../access/caller'
import type { Certificate } from '../../access/listening'
import { KafkaError } from '../../kafka/errors'
import { refuseOtherType } from '../../model/access'
import { readType } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import { Rejection } from '../../model/rejection'
import { NotAudited } from '../../namespace/audit-log'
import { type QueryValues, readQuery } from '../../protocol/http-query'
import { systemClock } from '../../support/clock'
import type { HttpAnswer } from '../../support/http-call'
import type { Logger } from '../../support/logger'
import { Semaphore } from '../../support/semaphore'
import { Admission, NoRoomForBody, OVERLOADED, type Reservation } from './admission'
import { type Problem, problemOf, refusal } from './answers'
import { dashboardFiles } from './dashboard'
import { endWithRight, enter, type Entry } from './entry'
import { registerOpenApi } from './openapi'
import { closeWithConnection } from './pipelining'
import { RESOURCES, ROUTES } from './resources'
import type { Route, ServerContext } from './route'
import { senderOf } from './sender'
import { deliveryOf, send } from './sending'
import { WAIT_MS } from './timeouts'

declare module 'fastify' {
  interface FastifyContextConfig {
    role?: Route['role']
    /** Absent for the dashboard's files, and for a path that no route has. */
    route?: Route
  }

  interface FastifyRequest {
    /** Null on a route that is open to all. */
    entry: Entry | null
  }
}

/** How long a request may take to arrive. */
const REQUEST_TIMEOUT_MS = 30_000
const NO_BODY = Buffer.alloc(0)
/** The limit on concurrent requests, for each route whose response takes many megabytes to build. */
const LARGE_ANSWERS_AT_ONCE = 3
const ANSWER_DROPPED: Problem = {
  code: 'outcome_unknown',
  detail: 'the command was applied, but this server has no memory to spare for the answer: read the job again',
}

export interface HttpOptions {
  context: ServerContext
  certificate: Certificate | null
  stallMs: number
  logger: Logger
}

export function buildHttpServer({ context, certificate, stallMs, logger }: HttpOptions): FastifyInstance {
  const answerError = (error: FastifyError | Rejection, request: FastifyRequest, reply: FastifyReply): void =>
    send(reply, answerTo(error, request, logger))
  const app = fastify({
    ...(certificate && ({ https: certificate } as object)),
    requestTimeout: REQUEST_TIMEOUT_MS,
    connectionTimeout: stallMs,
    forceCloseConnections: 'idle',
    bodyLimit: LIMITS.commandBytes,
    // Long enough that an overlong id gets an error about its length, and not "no such route".
    routerOptions: { maxParamLength: 16 * 1024 },
    frameworkErrors: answerError,
  })
  const admission = new Admission()
  /**
   * A request's entry is removed while its handler runs, because the handler keeps using the memory even if the client
   * disconnects.
   */
  const reservations = new WeakMap<FastifyRequest, Reservation>()
  // This hook runs before any body is read, and also for paths that match no route.
  app.decorateRequest('entry', null)
  app.addHook('onRequest', (request, reply, next) => {
    // A route that names no role is closed to every user.
    const { role = request.is404 ? 'any' : 'server', route } = request.routeOptions.config
    if (role === 'none') return next()
    const need: Need = { role, takesSomeTypes: route?.takesSomeTypes }
    enter(context.guard, request.headers, need).then((entry) => {
      if ('code' in entry) return send(reply, problemOf(entry))
      // A caller that has gone meanwhile would never give its reservation back.
      if (request.socket.destroyed) return
      request.entry = entry
      if (route?.isAlwaysAdmitted) return next()
      const reservation = admission.admit(request.raw, route?.bodyBytesMax ?? LIMITS.commandBytes, role === 'server')
      if (!reservation) return send(reply, problemOf(OVERLOADED))
      reservations.set(request, reservation)
      reply.raw.once('close', () => reservations.get(request)?.resize(0))
      closeWithConnection(reply.raw)
      if (route?.isLongLived && context.guard.hasAccessFile) {
        endWithRight(reply.raw, entry, () => enter(context.guard, request.headers, need))
      }
      next()
    }, next)
  })
  app.addHook('preParsing', (request, _, body, next) => {
    const reservation = request.headers['transfer-encoding'] ? reservations.get(request) : undefined
    next(null, reservation?.growWith(body) ?? body)
  })
  // Bodies stay bytes, so that payloads are not rewritten.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body))
  app.setErrorHandler(answerError)
  app.setNotFoundHandler(({ method, url }, reply) =>
    send(reply, problemOf({ code: 'no_such_route', detail: `there is no route ${method} ${url.slice(0, 200)}` })),
  )

  registerOpenApi(app, RESOURCES)
  app.register(dashboardFiles)
  // The OpenAPI plugin sees only the routes that are added after it has loaded.
  app.after(() => {
    for (const route of ROUTES) addRoute(app, route, { context, reservations })
  })
  return app
}

interface RouteOptions extends Pick<HttpOptions, 'context'> {
  reservations: WeakMap<FastifyRequest, Reservation>
}

function addRoute(app: FastifyInstance, route: Route, { context, reservations }: RouteOptions): void {
  const semaphore = route.hasLargeAnswer ? new Semaphore(LARGE_ANSWERS_AT_ONCE, REQUEST_TIMEOUT_MS, systemClock) : null
  app.route<{ Params: Record<string, string>; Body: Buffer | undefined }>({
    method: route.method,
    url: route.path.replace(/\{(\w+)\}/g, ':$1'),
    config: { route, role: route.role },
    bodyLimit: route.bodyBytesMax,
    // A stream has no end that a HEAD could wait for.
    exposeHeadRoute: route.path !== '/events',
    async handler(request, reply) {
      const { params, body = NO_BODY, headers, entry } = request
      const reservation = reservations.get(request)
      reservations.delete(request)
      const slot = await semaphore?.acquire(WAIT_MS)
      try {
        if (slot?.isAcquired === false) return send(reply, problemOf(OVERLOADED))
        const known = Object.keys(route.query ?? {})
        // A probe may add parameters of its own.
        const query =
          route.role === 'none'
            ? (request.query as QueryValues)
            : readQuery(request.query as object, known, !!route.bodyBytesMax)
        const { caller = null, allowedTypes = null } = entry ?? {}
        const type = params.type ?? query.type
        if (allowedTypes !== null && type !== undefined) refuseOtherType(allowedTypes, readType(type))
        const answer = await route.answer({
          ...context,
          ...senderOf(headers, { actor: caller?.actor ?? '', allowedTypes }, caller?.isServer ?? false),
          caller,
          name: Object.values(params)[0] ?? '',
          key: Object.values(params)[1] ?? '',
          query,
          body,
          lastEventId: headers['last-event-id']?.toString(),
          host: request.socket.remoteAddress ?? '',
          delivery: () => deliveryOf(reply.raw),
          openApiDocument: () => app.swagger(),
          reserve: (bytes) => reservation!.resize(reservation!.bytes + bytes),
        })
        if (typeof answer === 'function') return await answer(reply.hijack().raw)
        // The answer stays in memory until the client has read it.
        const bytes = typeof answer.body === 'string' ? Buffer.from(answer.body) : answer.body
        const fits = reservation?.resize(bytes.length) ?? true
        send(reply, fits ? { ...answer, body: bytes } : problemOf(route.method === 'GET' ? OVERLOADED : ANSWER_DROPPED))
      } finally {
        slot?.release()
        if (reply.raw.closed || request.socket.destroyed) reservation?.resize(0)
        else if (reservation) reservations.set(request, reservation)
      }
      await reply
    },
  })
}

function answerTo(error: FastifyError | Rejection, request: FastifyRequest, logger: Logger): HttpAnswer {
  if (error instanceof Rejection) return problemOf(refusal(error))
  if (error instanceof NoRoomForBody) return problemOf(OVERLOADED)
  if (error instanceof NotAudited) return problemOf({ code: 'not_ready', detail: error.message })
  const { statusCode = 500, message, stack } = error
  if (statusCode === 413) {
    return problemOf({
      code: 'too_large',
      detail: `the body is over this route's ${request.routeOptions.bodyLimit} bytes`,
    })
  }
  if (statusCode < 500) return problemOf({ code: 'bad_request', detail: message }, statusCode)
  if (error instanceof KafkaError) return problemOf({ code: 'outcome_unknown', detail: message })
  logger.error({ stack }, `a request failed: ${message}`)
  return problemOf({ code: 'internal_error', detail: "something went wrong; the server's log says what" })
}
