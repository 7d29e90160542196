import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import { v7 as uuidv7 } from 'uuid'
import type { CommandDocument } from '../../model/command'
import { readJobId } from '../../model/fields'
import { LIMITS } from '../../model/limits'
import { Rejection } from '../../model/rejection'
import { decodeCommandDocument } from '../../protocol/commands'
import type { HttpAnswer } from '../../runtime/http-call'
import type { Logger } from '../../runtime/logger'
import { quote } from '../../schedule/invalid-value'
import { json, problem, refusal } from './answers'
import { FORWARDED_HEADER, type JobService } from './job-service'

/** A server listens before it has reached Kafka, so that its probes can say so. */
export interface Backend {
  jobs: JobService | null
  isReady: boolean
}

type Request = FastifyRequest<{ Params: { jobId: string }; Body: Buffer | undefined }>

const REQUEST_TIMEOUT_MS = 30_000

export function buildHttpServer(backend: () => Backend, logger: Logger): FastifyInstance {
  const answerError = (error: FastifyError | Rejection, _: FastifyRequest, reply: FastifyReply): void =>
    send(reply, answerTo(error, logger))
  const app = fastify({
    bodyLimit: LIMITS.commandBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    forceCloseConnections: 'idle',
    // Long enough that an overlong id is refused by name, and not taken for an unknown route.
    routerOptions: { maxParamLength: 16 * 1024 },
    frameworkErrors: answerError,
  })
  // Bodies stay bytes, so that payloads are not rewritten.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body))
  app.setErrorHandler(answerError)
  app.setNotFoundHandler(({ method, url }, reply) =>
    send(reply, problem(404, 'no_such_route', `there is no route ${method} ${url.slice(0, 200)}`)),
  )

  const withJobs = (answer: (jobs: JobService, request: Request, isForwarded: boolean) => Promise<HttpAnswer>) => {
    return async (request: Request, reply: FastifyReply): Promise<void> => {
      refuseQuery(request)
      const { jobs } = backend()
      send(
        reply,
        jobs
          ? await answer(jobs, request, FORWARDED_HEADER in request.headers)
          : problem(503, 'no_owner', 'this server has not reached Kafka yet'),
      )
      await reply
    }
  }

  app.post(
    '/jobs',
    withJobs((jobs, request, isForwarded) => {
      const document = documentOf(request)
      return jobs.write('create', readJobId(document.values.job_id ?? uuidv7()), document, isForwarded)
    }),
  )
  app.get(
    '/jobs/:jobId',
    withJobs((jobs, { params }, isForwarded) => jobs.read(params.jobId, isForwarded)),
  )
  for (const [method, op] of [
    ['PUT', 'upsert'],
    ['PATCH', 'update'],
    ['DELETE', 'cancel'],
  ] as const) {
    const handler = withJobs((jobs, request, isForwarded) =>
      jobs.write(op, request.params.jobId, documentOf(request), isForwarded),
    )
    app.route({ method, url: '/jobs/:jobId', handler })
  }

  app.get('/healthz', (_, reply) => send(reply, json(200, '{"status":"alive"}')))
  app.get('/readyz', (_, reply) =>
    send(
      reply,
      backend().isReady
        ? json(200, '{"status":"ready"}')
        : problem(503, 'not_ready', 'this server has not restored its shards yet'),
    ),
  )
  return app
}

/** A condition such as `?if_version=2` must not be passed over in silence. */
function refuseQuery({ query }: Request): void {
  const [name] = Object.keys(query as object)
  if (name === undefined) return
  throw new Rejection(
    'unknown_field',
    `this route takes no query parameters: put ${quote(name)} in the JSON body`,
    name,
  )
}

function documentOf({ body, method }: Request): CommandDocument {
  if (body?.length) return decodeCommandDocument(body)
  if (method === 'DELETE') return { values: {}, payload: undefined }
  throw new Rejection('invalid_json', 'the request has no body: send a JSON object')
}

function answerTo(error: FastifyError | Rejection, logger: Logger): HttpAnswer {
  if (error instanceof Rejection) return refusal(error)
  const { statusCode = 500, message, stack } = error
  if (statusCode === 413) {
    return problem(
      413,
      'too_large',
      `the body is over ${LIMITS.commandBytes} bytes; a payload may have up to ${LIMITS.payloadBytes}`,
    )
  }
  if (statusCode < 500) return problem(statusCode, 'bad_request', message)
  logger.error({ stack }, `a request failed: ${message}`)
  return problem(500, 'internal_error', "something went wrong; the server's log says what")
}

function send(reply: FastifyReply, { status, headers, body }: HttpAnswer): void {
  for (const [name, value] of Object.entries(headers)) if (value !== undefined) reply.header(name, value)
  reply.code(status).send(body)
}
