import { type ServerResponse, STATUS_CODES } from 'node:http'
import type { Rejection, RejectionCode } from '../../model/rejection'
import { encodeJob } from '../../protocol/job-json'
import type { Outcome } from '../../shard/core/tasks'
import { type HttpAnswer, jobPath } from '../../support/http-call'
import { count, described, objectOf, text } from '../../support/json-schema'

export const PROBLEM_STATUSES = {
  invalid_json: 400,
  invalid_avro: 400,
  unknown_schema: 400,
  invalid_field: 400,
  unknown_field: 400,
  unknown_type: 400,
  unknown_calendar: 400,
  unreadable_batch: 400,
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  read_only: 403,
  forbidden_origin: 403,
  forbidden_target: 403,
  not_found: 404,
  no_such_route: 404,
  conflict: 409,
  not_paced: 409,
  too_many_keys: 409,
  too_many_types: 409,
  too_large: 413,
  internal_error: 500,
  no_owner: 503,
  command_lag: 503,
  overloaded: 503,
  not_ready: 503,
  outcome_unknown: 503,
  too_many_streams: 503,
} satisfies Record<RejectionCode, number> & Record<string, number>

export interface Problem {
  code: keyof typeof PROBLEM_STATUSES
  detail: string
  field?: string
  job_id?: string
}

export const PROBLEM_DETAILS = { code: described('Stays the same across releases.', text), detail: text }
export const PROBLEM_SCHEMA = objectOf(
  { type: text, title: text, status: count, ...PROBLEM_DETAILS },
  { field: text, job_id: text },
)

/** An answer that writes the response itself, for as long as it lasts. */
export type Streamer = (response: ServerResponse) => Promise<void>

export function json<Body extends string | Buffer>(
  status: number,
  body: Body,
  headers: HttpAnswer['headers'] = {},
): HttpAnswer<Body> {
  return { status, headers: { 'content-type': 'application/json; charset=utf-8', ...headers }, body }
}

export function ok(value: unknown): HttpAnswer {
  return json(200, JSON.stringify(value))
}

/** An RFC 9457 problem document. */
export function problemOf(problem: Problem, status: number = PROBLEM_STATUSES[problem.code]): HttpAnswer {
  return json(status, JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, ...problem }), {
    'content-type': 'application/problem+json; charset=utf-8',
    'www-authenticate': status === 401 ? 'Bearer' : undefined,
    'retry-after': status === 503 ? '1' : undefined,
  })
}

export function refusal({ code, message, field }: Rejection): Problem {
  return { code, detail: message, field }
}

export function noOwner(shard: number): Problem {
  return { code: 'no_owner', detail: `no server can answer for shard ${shard} just now; "duewheel status" says why` }
}

/** The response to a read, or to a command that asked for the job back. */
export function answerOf(outcome: Outcome): HttpAnswer {
  if (outcome.kind === 'rejected') return problemOf(refusal(outcome.rejection))
  const isNew = outcome.kind === 'created'
  const job = outcome.job!
  return json(isNew ? 201 : 200, encodeJob(job), { location: isNew ? jobPath(job.job_id) : undefined })
}

/** The response to a command that Kafka has stored, but that was not applied within the wait. */
export function accepted(jobId: string): HttpAnswer {
  return json(202, JSON.stringify({ job_id: jobId }), { location: jobPath(jobId) })
}
