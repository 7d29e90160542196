import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import type { Guard, Right } from '../../access/guard'
import type { Certificate } from '../../access/listening'
import { KafkaError } from '../../kafka/errors'
import { suggest } from '../../model/fields'
import { invalidField, Rejection } from '../../model/rejection'
import { readTrace } from '../../model/trace'
import type { HttpAnswer } from '../../runtime/http-call'
import type { Logger } from '../../runtime/logger'
import { quote } from '../../schedule/invalid-value'
import { problemOf, refusal } from './answers'
import type { QueryValues } from './backend'
import { FORWARDED_HEADER } from './one-job'
import { ROUTES } from './routes/table'
import type { Host, Route } from './routes/route'

/** How long a request may take to arrive. */
const REQUEST_TIMEOUT_MS = 30_000
const NO_BODY = Buffer.alloc(0)

export interface HttpOptions {
  host: Host
  guard: Guard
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
    // Long enough that an overlong id is refused by name, and not taken for an unknown route.
    routerOptions: { maxParamLength: 16 * 1024 },
    frameworkErrors: answerError,
  })
  // Before any body is read, and for paths that no route has too.
  app.addHook('onRequest', ({ headers, routeOptions }, reply, next) => {
    const { needs = 'read' } = routeOptions.config as Pick<Route, 'needs'>
    const denial = needs === 'nothing' ? null : guard.deny(headers, needs)
    if (denial) send(reply, problemOf(denial))
    else next()
  })
  // Bodies stay bytes, so that payloads are not rewritten.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body))
  app.setErrorHandler(answerError)
  app.setNotFoundHandler(({ method, url }, reply) =>
    send(reply, problemOf({ code: 'no_such_route', detail: `there is no route ${method} ${url.slice(0, 200)}` })),
  )

  for (const route of ROUTES) {
    app.route<{ Params: { name?: string }; Body: Buffer | undefined }>({
      method: route.method,
      url: route.path.replace(/\{\w+\}/, ':name'),
      config: { needs: route.needs ?? ((route.method === 'GET' ? 'read' : 'write') satisfies Right) },
      bodyLimit: route.bodyBytesMax,
      // A stream has no end that a HEAD could wait for.
      exposeHeadRoute: route.path !== '/events',
      async handler({ params: { name = '' }, query, body = NO_BODY, headers }, reply) {
        const answer = await route.answer({
          ...host,
          name,
          query: route.needs === 'nothing' ? {} : readQuery(route, query as object),
          body,
          isForwarded: FORWARDED_HEADER in headers,
          trace: readTrace((name) => headers[name]),
          right: () => guard.rightOf(headers),
        })
        if (typeof answer === 'function') return answer(reply.hijack().raw)
        send(reply, answer)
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

function send(reply: FastifyReply, { status, headers, body }: HttpAnswer): void {
  for (const [name, value] of Object.entries(headers)) if (value !== undefined) reply.header(name, value)
  reply.header('x-content-type-options', 'nosniff').code(status).send(body)
}
