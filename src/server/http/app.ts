import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import { KafkaError } from '../../kafka/errors'
import { suggest } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import { invalidField, Rejection } from '../../model/rejection'
import type { AccessGuard, Right } from '../../support/access/access-guard'
import type { Certificate } from '../../support/access/listening'
import { systemClock } from '../../support/clock'
import type { HttpAnswer } from '../../support/http-call'
import { quote } from '../../support/invalid-value'
import type { Logger } from '../../support/logger'
import { Semaphore } from '../../support/semaphore'
import { readTrace } from '../../support/telemetry/trace-context'
import { Admission, NoRoomForBody, OVERLOADED, type Reservation } from './admission'
import { type Problem, problemOf, refusal } from './answers'
import { type QueryValues, WAIT_MS } from './backend'
import { FORWARDED_HEADER } from './jobs/one-job'
import { closeWithConnection } from './pipelining'
import type { ServerContext, Route } from './routes/route'
import { ROUTES } from './routes/table'
import { send } from './sending'

/** How long a request may take to arrive. */
const REQUEST_TIMEOUT_MS = 30_000
const NO_BODY = Buffer.alloc(0)
/** For each route whose answer takes many megabytes to put together. */
const LARGE_ANSWERS_AT_ONCE = 3
const ANSWER_DROPPED: Problem = {
  code: 'outcome_unknown',
  detail: 'the command was applied, but this server has no memory to spare for the answer: read the job again',
}

export interface HttpOptions {
  host: ServerContext
  guard: AccessGuard
  certificate: Certificate | null
  stallMs: number
  logger: Logger
}

export function buildHttpServer({ host, guard, certificate, stallMs, logger }: HttpOptions): FastifyInstance {
  const answerError = (error: FastifyError | Rejection, request: FastifyRequest, reply: FastifyReply): void =>
    send(reply, answerTo(error, request, logger))
  const app = fastify({
    ...(certificate && ({ https: certificate } as object)),
    requestTimeout: REQUEST_TIMEOUT_MS,
    connectionTimeout: stallMs,
    forceCloseConnections: 'idle',
    bodyLimit: LIMITS.commandBytes,
    // Long enough that an overlong id is refused by name, and not taken for an unknown route.
    routerOptions: { maxParamLength: 16 * 1024 },
    frameworkErrors: answerError,
  })
  const admission = new Admission()
  /** A request's entry is taken out while its handler runs, since the handler holds the memory even if the client goes. */
  const reservations = new WeakMap<FastifyRequest, Reservation>()
  // Before any body is read, and for paths that no route has too.
  app.addHook('onRequest', (request, reply, next) => {
    const { headers, routeOptions } = request
    const { needs = 'read', bodyBytesMax = LIMITS.commandBytes } = routeOptions.config as Pick<
      Route,
      'needs' | 'bodyBytesMax'
    >
    if (needs === 'nothing') return next()
    const denial = guard.deny(headers, needs)
    const reservation = !denial && admission.admit(request.raw, bodyBytesMax, request.url.startsWith('/internal/'))
    if (!reservation) return send(reply, problemOf(denial ?? OVERLOADED))
    reservations.set(request, reservation)
    reply.raw.once('close', () => reservations.get(request)?.resize(0))
    closeWithConnection(reply.raw)
    next()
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

  for (const route of ROUTES) {
    const semaphore = route.hasLargeAnswer
      ? new Semaphore(LARGE_ANSWERS_AT_ONCE, REQUEST_TIMEOUT_MS, systemClock)
      : null
    app.route<{ Params: { name?: string }; Body: Buffer | undefined }>({
      method: route.method,
      url: route.path.replace(/\{\w+\}/, ':name'),
      config: {
        needs: route.needs ?? ((route.method === 'GET' ? 'read' : 'write') satisfies Right),
        bodyBytesMax: route.bodyBytesMax,
      },
      bodyLimit: route.bodyBytesMax,
      // A stream has no end that a HEAD could wait for.
      exposeHeadRoute: route.path !== '/events',
      async handler(request, reply) {
        const { params, query, body = NO_BODY, headers } = request
        const reservation = reservations.get(request)
        reservations.delete(request)
        const turn = await semaphore?.acquire(WAIT_MS)
        try {
          if (turn?.isAcquired === false) return send(reply, problemOf(OVERLOADED))
          const answer = await route.answer({
            ...host,
            name: params.name ?? '',
            query: route.needs === 'nothing' ? {} : readQuery(route, query as object),
            body,
            isForwarded: FORWARDED_HEADER in headers,
            trace: readTrace((name) => headers[name]),
            right: () => guard.rightOf(headers),
            reserve: (bytes) => reservation!.resize(reservation!.bytes + bytes),
          })
          if (typeof answer === 'function') return await answer(reply.hijack().raw)
          // The answer stays in memory until the client has read it.
          const bytes = Buffer.from(answer.body)
          const fits = reservation?.resize(bytes.length) ?? true
          send(
            reply,
            fits ? { ...answer, body: bytes } : problemOf(route.method === 'GET' ? OVERLOADED : ANSWER_DROPPED),
          )
        } finally {
          turn?.release()
          if (reply.raw.closed || request.socket.destroyed) reservation?.resize(0)
          else if (reservation) reservations.set(request, reservation)
        }
        await reply
      },
    })
  }
  return app
}

/** A condition such as `?if_version=2` must not be passed over in silence. An empty value is no value. */
function readQuery({ query: schemas = {}, bodyBytesMax }: Route, query: object): QueryValues {
  const known = Object.keys(schemas)
  for (const [name, value] of Object.entries(query)) {
    if (Array.isArray(value)) throw invalidField(name, 'is given more than once')
    if (known.includes(name)) continue
    const advice =
      known.length > 0 ? suggest(name, known) : bodyBytesMax ? 'put it in the JSON body' : 'this route takes none'
    throw new Rejection('unknown_field', `unknown query parameter ${quote(name)}: ${advice}`, name)
  }
  return Object.fromEntries(Object.entries(query as QueryValues).filter(([, value]) => value !== ''))
}

function answerTo(error: FastifyError | Rejection, request: FastifyRequest, logger: Logger): HttpAnswer {
  if (error instanceof Rejection) return problemOf(refusal(error))
  if (error instanceof NoRoomForBody) return problemOf(OVERLOADED)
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
