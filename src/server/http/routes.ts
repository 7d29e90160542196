import { v7 as uuidv7 } from 'uuid'
import type { CommandDocument, Op } from '../../model/command'
import { readJobId } from '../../model/fields'
import { LIMITS } from '../../model/limits'
import { Rejection } from '../../model/rejection'
import { decodeCommandDocument } from '../../protocol/commands'
import type { HttpAnswer } from '../../runtime/http-call'
import { ok, problemOf } from './answers'
import type { Backend, QueryValues } from './backend'
import { applyBatch } from './batch'
import type { Streamer } from './event-streams'
import { DEFAULT_LIMIT, listJobs, listOwnJobs } from './listing'
import { readJob, writeJob } from './one-job'
import { type Operation, openApiDocument } from './openapi'
import { answerCluster, answerStats, ownRoles, ownStats } from './overview'
import { type JsonSchema, listOf, objectOf, ref, text } from './schemas'

export interface Request {
  jobId: string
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

function documentOf({ body }: Request, op: Op): CommandDocument {
  if (body.length > 0) return decodeCommandDocument(body)
  if (op === 'cancel') return { values: {}, payload: undefined }
  throw new Rejection('invalid_json', 'the request has no body: send a JSON object')
}

function writeRoute(method: Route['method'], op: Op, summary: string, problems: number[]): Route {
  const job = { schema: ref('Job') }
  const created: Operation['answers'] = { 201: { ...job, description: 'The new job.' } }
  return {
    method,
    path: op === 'create' ? '/jobs' : '/jobs/{job_id}',
    bodyBytesMax: LIMITS.commandBytes,
    operation: {
      id: `${op}Job`,
      summary,
      body: { content: { 'application/json': ref('Command') }, isOptional: op === 'cancel' },
      answers: {
        200: { ...job, description: 'The job.' },
        ...(op === 'create' || op === 'upsert' ? created : {}),
        202: { schema: objectOf({ job_id: text }), description: 'Safe in Kafka, but not applied within the wait.' },
      },
      problems: [400, ...problems, 413, 503],
    },
    answer: withBackend((backend, request) => {
      const document = documentOf(request, op)
      const jobId = op === 'create' ? readJobId(document.values.job_id ?? uuidv7()) : request.jobId
      return writeJob(backend, op, jobId, document, request.isForwarded)
    }),
  }
}

function reading(id: string, summary: string, schema: JsonSchema, problems: number[], type?: string): Operation {
  return { id, summary, answers: { 200: { schema, type, description: summary } }, problems }
}

const LIST_QUERY = {
  status: { ...text, description: 'One status, or several with commas between.' },
  type: text,
  prefix: { ...text, description: 'Of the job id.' },
  limit: { type: 'integer', minimum: 1, maximum: LIMITS.pageJobs, default: DEFAULT_LIMIT },
  cursor: { ...text, description: 'From the page before.' },
}

export const ROUTES: Route[] = [
  writeRoute('POST', 'create', 'Create a job, unless the same one is there', [409]),
  writeRoute('PUT', 'upsert', 'Create or replace a job', [409]),
  writeRoute('PATCH', 'update', 'Change some fields of a job', [404, 409]),
  writeRoute('DELETE', 'cancel', 'Cancel a job', [404, 409]),
  {
    method: 'GET',
    path: '/jobs/{job_id}',
    operation: reading('getJob', 'One job', ref('Job'), [400, 404, 503]),
    answer: withBackend((backend, { jobId, isForwarded }) => readJob(backend, jobId, isForwarded)),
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
  {
    method: 'GET',
    path: '/internal/jobs',
    query: LIST_QUERY,
    answer: withBackend(async (backend, { query }) => ok(await listOwnJobs(backend, query))),
  },
  { method: 'GET', path: '/internal/stats', answer: withBackend(async (backend) => ok(await ownStats(backend))) },
  { method: 'GET', path: '/internal/roles', answer: withBackend((backend) => ok(ownRoles(backend))) },
]
