import { v7 as uuidv7 } from 'uuid'
import { type CommandDocument, givesWholeJob, type Op } from '../../../model/command'
import { readJobId } from '../../../model/field-readers'
import { newJobId } from '../../../model/job-id'
import { LIMITS } from '../../../model/limits'
import { invalidField, Rejection } from '../../../model/rejection'
import { decodeCommandDocument, routeOf } from '../../../protocol/commands'
import { objectOf, text } from '../../../support/json-schema'
import { PAGE_QUERY } from '../pages'
import { readSwitch } from '../query'
import {
  internalRoute,
  narrowedQuery,
  type Operation,
  reading,
  ref,
  type Request,
  type Resource,
  type Route,
  withBackend,
} from '../route'
import { listJobs, listOwnJobs } from './listing'
import { readJob, writeJob } from './one-job'
import { JOB_SCHEMAS } from './schemas'

const needsBody = (op: Op): boolean => givesWholeJob(op) || op === 'update' || op === 'backfill'

function documentOf({ body }: Request, op: Op): CommandDocument {
  if (body.length > 0) return decodeCommandDocument(body)
  if (!needsBody(op)) return { values: {}, payload: undefined }
  throw new Rejection('invalid_json', 'the request has no body: send a JSON object')
}

function writeRoute(routeOp: Op, summary: string, problems: number[]): Route {
  const { method, suffix } = routeOf(routeOp)
  const job = { schema: ref('Job') }
  const created: Operation['answers'] = { 201: { ...job, description: 'The new job.' } }
  return {
    method,
    path: routeOp === 'create' ? '/jobs' : `/jobs/{job_id}${suffix}`,
    role: 'schedule',
    takesSomeTypes: true,
    bodyBytesMax: LIMITS.commandBytes,
    operation: {
      id: `${routeOp}Job`,
      summary,
      body: { content: { 'application/json': ref('Command') }, isOptional: !needsBody(routeOp) },
      answers: {
        200: {
          schema: { anyOf: [job.schema, objectOf({ job_id: text })] },
          description: 'The job. Only its id, if the `command_id` is a repeat and the job no longer exists.',
        },
        ...(givesWholeJob(routeOp) ? created : {}),
        202: { schema: objectOf({ job_id: text }), description: 'Safe in Kafka, but not applied within the wait.' },
      },
      problems: [400, ...problems, 413, 503],
    },
    answer: withBackend((backend, request) => {
      // An empty value counts as none elsewhere. Here the caller would believe that the data is gone.
      if (request.query.erase === '') throw invalidField('erase', 'must be true or false')
      const op = routeOp === 'cancel' && readSwitch(request.query, 'erase') ? 'delete' : routeOp
      const document = documentOf(request, op)
      const jobId =
        op === 'create' ? readJobId(document.values.job_id ?? newJobId(document.values.key, uuidv7())) : request.name
      return writeJob(backend, op, jobId, document, request)
    }),
  }
}

const LIST_QUERY = {
  status: { ...text, description: 'One status, or several with commas between.' },
  type: text,
  prefix: { ...text, description: 'Of the job id.' },
  recurring: { type: 'boolean', description: 'Only recurring jobs, or only one-off ones.' },
  parent: { ...text, description: 'Only the children of this job.' },
  waits_for: { ...text, description: 'Only jobs that have this one in their after.' },
  calendar: { ...text, description: 'Only jobs that name this calendar.' },
  overdue: {
    type: 'boolean',
    description: 'Only jobs with a run that has missed its alert_after, or only the others.',
  },
  ...PAGE_QUERY,
}

export const JOBS: Resource = {
  routes: [
    writeRoute('create', 'Create a job, unless the same one is there', [403, 409]),
    writeRoute('upsert', 'Create or replace a job', [403, 409]),
    writeRoute('update', 'Change some fields of a job', [403, 404, 409]),
    writeRoute('debounce', 'Run a job once its commands have stopped coming, with the latest payload', [403, 409]),
    {
      ...writeRoute('cancel', 'Cancel a job', [404, 409]),
      query: { erase: { type: 'boolean', description: 'Forget the job too, with its history and failed runs.' } },
    },
    writeRoute('pause', 'Hold a job', [404, 409]),
    writeRoute('resume', 'Release a job', [404, 409]),
    writeRoute('trigger', 'Run a job now', [404, 409]),
    writeRoute('backfill', "Run a recurring job's past occurrences", [404, 409]),
    writeRoute(
      'retry',
      'Try a failed, cancelled or retrying run again now, with a new payload if one is given',
      [404, 409],
    ),
    writeRoute('callback', 'Give the payload to a run that waits for a callback, or will', [404, 409]),
    writeRoute('dismiss', 'Drop a failed run', [404, 409]),
    {
      method: 'GET',
      path: '/jobs/{job_id}',
      role: 'read',
      takesSomeTypes: true,
      operation: reading('getJob', 'One job', ref('Job'), [400, 404, 503]),
      answer: withBackend((backend, request) => readJob(backend, request.name, request)),
    },
    {
      method: 'GET',
      path: '/job',
      role: 'read',
      takesSomeTypes: true,
      query: { job_id: text },
      operation: reading(
        'getJobByQuery',
        'As GET /jobs/{job_id}, for an id that a browser or a proxy would change in a path',
        ref('Job'),
        [400, 404, 503],
      ),
      answer: withBackend((backend, request) => readJob(backend, readJobId(request.query.job_id), request)),
    },
    {
      method: 'GET',
      path: '/jobs',
      role: 'read',
      takesSomeTypes: true,
      query: LIST_QUERY,
      operation: reading('listJobs', 'Jobs by id; any page may be short or empty', ref('Page'), [400, 503]),
      hasLargeAnswer: true,
      answer: withBackend((backend, request) => listJobs(backend, narrowedQuery(request))),
    },
    { ...internalRoute('jobs', listOwnJobs, { ...LIST_QUERY, allowed_types: text }), hasLargeAnswer: true },
  ],
  schemas: JOB_SCHEMAS,
}
