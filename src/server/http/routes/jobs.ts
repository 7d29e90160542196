import { v7 as uuidv7 } from 'uuid'
import { givesWholeJob, type Op } from '../../../model/command'
import type { CommandDocument } from '../../../model/command-document'
import { readJobId } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { Rejection } from '../../../model/rejection'
import { decodeCommandDocument, routeOf } from '../../../protocol/commands'
import { ok, problemOf } from '../answers'
import { applyBatch } from '../batch/batch'
import { listJobs, listOwnJobs } from '../jobs/listing'
import { readJob, writeJob } from '../jobs/one-job'
import { DEFAULT_TIME_COUNT, explainSchedule } from '../next/next'
import type { Operation } from '../openapi'
import { listOf, objectOf, ref, text } from '../schemas'
import { ownPart, PAGE_QUERY, reading, type Request, type Route, withBackend } from './route'

const needsBody = (op: Op): boolean => givesWholeJob(op) || op === 'update' || op === 'backfill'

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
      return writeJob(backend, op, jobId, document, request)
    }),
  }
}

const LIST_QUERY = {
  status: { ...text, description: 'One status, or several with commas between.' },
  type: text,
  prefix: { ...text, description: 'Of the job id.' },
  ...PAGE_QUERY,
}
const NEXT_QUERY = {
  cron: text,
  every: text,
  timezone: text,
  start_at: text,
  end_at: text,
  dst_gap: text,
  dst_repeat: text,
  job_id: { ...text, description: 'Whose times an H stands for.' },
  created_at: { ...text, description: 'From which every counts, if there is no start_at. The default is now.' },
  after: { ...text, description: 'The default is now.' },
  count: { type: 'integer', minimum: 1, maximum: LIMITS.nextTimes, default: DEFAULT_TIME_COUNT },
}

export const JOB_ROUTES: Route[] = [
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
    answer: withBackend((backend, request) => readJob(backend, request.name, request)),
  },
  {
    method: 'GET',
    path: '/jobs',
    query: LIST_QUERY,
    operation: reading('listJobs', 'Jobs by id; any page may be short or empty', ref('Page'), [400, 503]),
    hasLargeAnswer: true,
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
    answer: withBackend(async (backend, { body, trace, reserve }) => {
      const results = await applyBatch(backend, body, { isForwarded: false, trace }, reserve)
      return Array.isArray(results) ? ok({ results }) : problemOf(results)
    }),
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
    path: '/next',
    query: NEXT_QUERY,
    operation: reading('explainSchedule', 'A schedule in words, and its coming times', ref('Schedule'), [400]),
    answer: ({ query }) => explainSchedule(query),
  },
  {
    method: 'POST',
    path: '/internal/batch',
    // Commands grow when they are given ids.
    bodyBytesMax: 2 * LIMITS.batchBytes,
    answer: withBackend(async (backend, { body, trace, reserve }) => {
      const results = await applyBatch(backend, body, { isForwarded: true, trace }, reserve)
      return Array.isArray(results) ? ok(results) : problemOf(results)
    }),
  },
  { ...ownPart('jobs', listOwnJobs, LIST_QUERY), hasLargeAnswer: true },
]
