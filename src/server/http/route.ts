import type { Caller, Need } from '../../access/caller'
import type { AccessGuard } from '../../access/guard'
import type { CommandDocument } from '../../model/command'
import { decodeCommandDocument } from '../../protocol/commands'
import type { QueryValues } from '../../protocol/http-query'
import type { Names } from '../../protocol/names'
import { sleep } from '../../support/clock'
import type { HttpAnswer } from '../../support/http-call'
import type { JsonSchema } from '../../support/json-schema'
import type { ServerMetrics } from '../health/metrics'
import { ok, problemOf, type Streamer } from './answers'
import type { Backend } from './backend'
import type { Sender } from './sender'

const CUT_OVER_WAIT_MS = 100

/** The state that routes can use from the moment that the server listens. */
export interface ServerContext {
  names: Names
  metrics: ServerMetrics
  guard: AccessGuard
  /** Null until the server has reached Kafka. */
  backend: Backend | null
  /** What has last kept the server from getting that far. */
  startDelay: Error | null
}

export interface Request extends ServerContext, Sender {
  /** The path's first parameter, and its second. */
  name: string
  key: string
  query: QueryValues
  body: Buffer
  /** The header by which an event stream is resumed. */
  lastEventId: string | undefined
  /** The caller's address. */
  host: string
  /** Resolves to true once the answer has been sent, or to false as soon as the caller has gone. */
  delivery: () => Promise<boolean>
  /** Null on a route that is open to all. */
  caller: Caller | null
  /** Asks for more memory for this request, and returns whether there is room. */
  reserve: (bytes: number) => boolean
  openApiDocument: () => object
}

type Answer = HttpAnswer<string | Buffer> | Streamer

/** What the OpenAPI document says about a route. */
export interface Operation {
  id: string
  summary: string
  /** Schemas by media type. */
  body?: { content: Record<string, JsonSchema>; isOptional?: boolean }
  answers: Record<number, { description: string; schema: JsonSchema; type?: string }>
  /** The statuses that come with a problem document. */
  problems: number[]
}

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  path: string
  /** `none` is for a route that is open to all. */
  role: Need['role'] | 'none'
  /**
   * Opens the route to callers that have the role for some types only. A `type` in the path or the query is checked for
   * the route. For anything else that it shows or changes, the route must itself keep to the request's `allowedTypes`.
   */
  takesSomeTypes?: true
  /** Its answer can take long to come or to end, so the caller's right is checked again meanwhile. */
  isLongLived?: true
  /** Any other parameter is refused. */
  query?: Record<string, JsonSchema>
  bodyBytesMax?: number
  /** If set, only a few requests to this route are handled at once, to bound memory. */
  hasLargeAnswer?: boolean
  /** Answered even when requests have used up their memory. Only for a route with no body and a tiny answer. */
  isAlwaysAdmitted?: boolean
  /** Absent from the routes that only servers call. */
  operation?: Operation
  answer: (request: Request) => Promise<Answer> | Answer
}

export interface Resource {
  routes: Route[]
  /** Named schemas, which `ref` refers to. */
  schemas?: Record<string, JsonSchema>
}

export function ref(name: string): JsonSchema {
  return { $ref: `${name}#` }
}

export function withBackend(answer: (backend: Backend, request: Request) => Promise<Answer> | Answer): Route['answer'] {
  return (request) =>
    request.backend
      ? acrossCutOver(request.backend, () => answer(request.backend!, request))
      : problemOf({ code: 'no_owner', detail: 'this server is still starting, and its /readyz says what it waits for' })
}

/** Servers hear of a reshard's cut-over a moment apart. `no_owner` means that nothing was changed, so it is safe to ask again. */
async function acrossCutOver({ config }: Backend, answer: () => Promise<Answer> | Answer): Promise<Answer> {
  const first = await answer()
  const hasNoOwner = typeof first !== 'function' && first.status === 503 && first.body.includes('"code":"no_owner"')
  if (!hasNoOwner || !['cutting_over', 'pruning'].includes(config.reshard?.phase ?? '')) return first
  await Promise.allSettled([config.catchUp(), sleep(CUT_OVER_WAIT_MS)])
  return answer()
}

export function valuesOf({ body }: Request): CommandDocument['values'] {
  return body.length > 0 ? decodeCommandDocument(body).values : {}
}

/** The query for the shards, which then find only what the caller may see. */
export function narrowedQuery({ query, allowedTypes }: Request): QueryValues {
  return { ...query, allowed_types: allowedTypes ?? undefined }
}

/** An operation whose only successful answer is 200. */
export function reading(id: string, summary: string, schema: JsonSchema, problems: number[], type?: string): Operation {
  return { id, summary, answers: { 200: { schema, type, description: summary } }, problems }
}

/** A route by which another server asks for this server's part of an answer. */
export function internalRoute(
  name: string,
  ask: (backend: Backend, query: QueryValues) => Promise<unknown>,
  query?: Route['query'],
): Route {
  const answer = withBackend(async (backend, request) => ok(await ask(backend, request.query)))
  return { method: 'GET', path: `/internal/${name}`, role: 'server', query, answer }
}
