import { v7 as uuidv7 } from 'uuid'
import { type CommandDocument, givesWholeJob, type Op } from '../../model/command'
import { readJobId } from '../../model/fields'
import { LIMITS } from '../../model/limits'
import { Rejection } from '../../model/rejection'
import { decodeCommandDocument, routeOf } from '../../protocol/commands'
import type { HttpAnswer } from '../../runtime/http-call'
import { ok, problemOf } from './answers'
import type { Backend, QueryValues } from './backend'
import { applyBatch } from './batch'
import { countOwnDead, listDead, listOwnDead, retryDead, showRedrive } from './dead'
import type { Streamer } from './event-streams'
import { answerForecast, ownForecast } from './forecast'
import { listJobs, listOwnJobs } from './listing'
import { readJob, writeJob } from './one-job'
import { type Operation, openApiDocument } from './openapi'
import { answerCluster, answerStats, ownRoles, ownStats } from './overview'
import { DEFAULT_LIMIT } from './pages'
import { type JsonSchema, listOf, objectOf, ref, text } from './schemas'
import { changeType, listTypes } from './types'

export interface Request {
  /** The path's one parameter. */
  name: string
  query: QueryValues
  body: Buffer
  isForwarded: boolean
  /** Null until the server has reached Kafka. */
  backend: Backend | null
}

type Answer = HttpAnswer | Streamer

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  path: string
  /** Any other parameter is refused. */
  query?: Record<string, JsonSchema>
  bodyBytesMax?: number
  /** Absent from the routes that only servers call. */
  operation?: Operation
  answer: (request: Request) => Promise<Answer> | Answer
}

function withBackend(answer: (backend: Backend, request: Request) => Promise<Answer> | Answer): Route['answer'] {
  return (request) =>
    request.backend
      ? answer(request.backend, request)
      : problemOf({ code: 'no_owner', detail: 'this server has not reached Kafka yet' })
}

const needsBody = (op: Op): boolean => givesWholeJob(op) || op === 'update' || op === 'backfill'

function valuesOf({ body }: Request): CommandDocument['values'] {
  return body.length > 0 ? decodeCommandDocument(body).values : {}
}

function documentOf({ body }: Request, op: Op): CommandDocument {
  if (body.length > 0) return decodeCommandDocument(body)
  if (!needsBody(op)) return { values: {}, payload: undefined }
  throw new Rejection('invalid_json', 'the request has no body: send a JSON object')
}

function writeRoute(op: Op, summary: string, problems: number[]): Route {
  const { method, suffix } = routeOf(op)
  const job = { schema: ref('Job') }
  const created: Operation['answers'] = { 201: { ...job, description: 'The new job.' } }
  return {
    method,
    path: op === 'create' ? '/jobs' : `/jobs/{job_id}${suffix}`,
    bodyBytesMax: LIMITS.commandBytes,
    operation: {
      id: `${op}Job`,
      summary,
      body: { content: { 'application/json': ref('Command') }, isOptional: !needsBody(op) },
      answers: {
        200: { ...job, description: 'The job.' },
        ...(givesWholeJob(op) ? created : {}),
        202: { schema: objectOf({ job_id: text }), description: 'Safe in Kafka, but not applied within the wait.' },
      },
      problems: [400, ...problems, 413, 503],
    },
    answer: withBackend((backend, request) => {
      const document = documentOf(request, op)
      const jobId = op === 'create' ? readJobId(document.values.job_id ?? uuidv7()) : request.name
      return writeJob(backend, op, jobId, document, request.isForwarded)
    }),
  }
}

function reading(id: string, summary: string, schema: JsonSchema, problems: number[], type?: string): Operation {
  return { id, summary, answers: { 200: { schema, type, description: summary } }, problems }
}

/** A route by which another server asks for this one's part of an answer. */
function ownPart(
  name: string,
  ask: (backend: Backend, query: QueryValues) => Promise<unknown>,
  query?: Route['query'],
): Route {
  const answer = withBackend(async (backend, request) => ok(await ask(backend, request.query)))
  return { method: 'GET', path: `/internal/${name}`, query, answer }
}

const PAGE_QUERY = {
  limit: { type: 'integer', minimum: 1, maximum: LIMITS.pageJobs, default: DEFAULT_LIMIT },
  cursor: { ...text, description: 'From the page before.' },
}
const LIST_QUERY = {
  status: { ...text, description: 'One status, or several with commas between.' },
  type: text,
  prefix: { ...text, description: 'Of the job id.' },
  ...PAGE_QUERY,
}
const FAILURE_QUERY = {
  type: text,
  from: { ...text, description: 'Failed at or after this time.' },
  to: { ...text, description: 'Failed at or before this time.' },
  error: { ...text, description: 'Any part of the error or its code.' },
}
const FORECAST_QUERY = {
  from: { ...text, description: 'The default is the start of the current step.' },
  to: { ...text, description: 'The default is a day later.' },
  step: { ...text, default: '1h' },
}

export const ROUTES: Route[] = [
  writeRoute('create', 'Create a job, unless the same one is there', [403, 409]),
  writeRoute('upsert', 'Create or replace a job', [403, 409]),
  writeRoute('update', 'Change some fields of a job', [403, 404, 409]),
  writeRoute('cancel', 'Cancel a job', [404, 409]),
  writeRoute('pause', 'Hold a job', [404, 409]),
  writeRoute('resume', 'Release a job', [404, 409]),
  writeRoute('trigger', 'Run a job now', [404, 409]),
  writeRoute('backfill', "Run a recurring job's past occurrences", [404, 409]),
  writeRoute('retry', 'Give a failed or cancelled run fresh attempts', [404, 409]),
  {
    method: 'GET',
    path: '/jobs/{job_id}',
    operation: reading('getJob', 'One job', ref('Job'), [400, 404, 503]),
    answer: withBackend((backend, { name, isForwarded }) => readJob(backend, name, isForwarded)),
  },
  {
    method: 'GET',
    path: '/jobs',
    query: LIST_QUERY,
    operation: reading('listJobs', 'Jobs by id; any page may be short or empty', ref('Page'), [400, 503]),
    answer: withBackend((backend, { query }) => listJobs(backend, query)),
  },
  {
    method: 'POST',
    path: '/batch',
    bodyBytesMax: LIMITS.batchBytes,
    operation: {
      id: 'applyBatch',
      summary: 'Apply many commands, each on its own',
      body: {
        content: {
          'application/json': { ...listOf(ref('Command')), maxItems: LIMITS.batchCommands },
          'application/x-ndjson': ref('Command'),
        },
      },
      answers: {
        200: {
          schema: objectOf({ results: listOf(ref('BatchResult')) }),
          description: 'One result for each, in order.',
        },
      },
      problems: [400, 413, 503],
    },
    answer: withBackend(async (backend, { body }) => ok({ results: await applyBatch(backend, body, false) })),
  },
  {
    method: 'GET',
    path: '/events',
    query: { job_id: text, type: text, from: { ...text, description: 'A time, or "start". The default is now.' } },
    operation: reading(
      'streamEvents',
      'Status events, as Server-Sent Events',
      ref('Event'),
      [400, 503],
      'text/event-stream',
    ),
    answer: withBackend(({ streams }, { query }) => streams.open(query)),
  },
  {
    method: 'GET',
    path: '/dead',
    query: { ...FAILURE_QUERY, ...PAGE_QUERY },
    operation: reading('listFailedRuns', 'Failed runs that have not been retried', ref('FailedRuns'), [400, 503]),
    answer: withBackend((backend, { query }) => listDead(backend, query)),
  },
  {
    method: 'POST',
    path: '/dead/retry',
    query: { ...FAILURE_QUERY, spread: text, dry_run: { type: 'boolean' } },
    bodyBytesMax: LIMITS.commandBytes,
    operation: {
      id: 'redrive',
      summary: 'Retry every failed run that fits; the parameters can be in the body or the query',
      body: {
        content: { 'application/json': objectOf({}, { ...FAILURE_QUERY, spread: text, dry_run: { type: 'boolean' } }) },
        isOptional: true,
      },
      answers: {
        200: { schema: ref('Matched'), description: 'What a dry run has found.' },
        202: { schema: ref('Matched'), description: 'It has begun.' },
      },
      problems: [400, 413, 503],
    },
    answer: withBackend((backend, request) => {
      const { dry_run: flag, ...query } = request.query
      const dryRun = flag === 'true' || (flag === 'false' ? false : flag)
      return retryDead(backend, { ...query, dry_run: dryRun, ...valuesOf(request) })
    }),
  },
  {
    method: 'GET',
    path: '/dead/retry/{id}',
    operation: reading('getRedrive', 'How far a redrive has come', ref('Redrive'), [404, 503]),
    answer: withBackend((backend, { name }) => showRedrive(backend, name)),
  },
  {
    method: 'GET',
    path: '/types',
    operation: reading(
      'listTypes',
      "Each type's counts, pause and limits",
      objectOf({ types: listOf(ref('Type')) }),
      [503],
    ),
    answer: withBackend(listTypes),
  },
  {
    method: 'PATCH',
    path: '/types/{type}',
    bodyBytesMax: LIMITS.commandBytes,
    operation: {
      ...reading('changeType', 'Pause or limit a type, on every server and worker', ref('Type'), [400, 413, 503]),
      body: { content: { 'application/json': ref('TypeChanges') } },
    },
    answer: withBackend((backend, request) => changeType(backend, request.name, valuesOf(request))),
  },
  {
    method: 'GET',
    path: '/forecast',
    query: FORECAST_QUERY,
    operation: reading('getForecast', 'How many runs are due in each coming interval', ref('Forecast'), [400, 503]),
    answer: withBackend((backend, { query }) => answerForecast(backend, query)),
  },
  {
    method: 'GET',
    path: '/stats',
    operation: reading('getStats', 'Counts, and how late recent dispatches were', ref('Stats'), [503]),
    answer: withBackend(answerStats),
  },
  {
    method: 'GET',
    path: '/cluster',
    operation: reading('getCluster', 'The servers, and who has each shard', ref('Cluster'), [503]),
    answer: withBackend(answerCluster),
  },
  {
    method: 'GET',
    path: '/healthz',
    operation: reading('getHealth', 'Whether the process is alive', objectOf({ status: text }), []),
    answer: () => ok({ status: 'alive' }),
  },
  {
    method: 'GET',
    path: '/readyz',
    operation: reading('getReadiness', 'Whether it has restored its shards', objectOf({ status: text }), [503]),
    answer: ({ backend }) =>
      backend?.ownership.isReady
        ? ok({ status: 'ready' })
        : problemOf({ code: 'not_ready', detail: 'this server has not restored its shards yet' }),
  },
  {
    method: 'GET',
    path: '/openapi.json',
    operation: reading('getOpenApi', 'This document', { type: 'object' }, []),
    answer: () => ok(openApiDocument(ROUTES)),
  },

  {
    method: 'POST',
    path: '/internal/batch',
    // Commands grow when they are given ids.
    bodyBytesMax: 2 * LIMITS.batchBytes,
    answer: withBackend(async (backend, { body }) => ok(await applyBatch(backend, body, true))),
  },
  ownPart('jobs', listOwnJobs, LIST_QUERY),
  ownPart('dead', listOwnDead, { ...FAILURE_QUERY, ...PAGE_QUERY }),
  ownPart('dead/count', countOwnDead, FAILURE_QUERY),
  ownPart('forecast', ownForecast, FORECAST_QUERY),
  ownPart('stats', ownStats),
  ownPart('roles', ownRoles),
]
