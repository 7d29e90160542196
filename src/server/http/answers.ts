import { STATUS_CODES } from 'node:http'
import type { Rejection, RejectionCode } from '../../model/rejection'
import { encodeJob } from '../../protocol/job-json'
import { type HttpAnswer, jobPath } from '../../runtime/http-call'
import type { Outcome } from '../../shard/core/tasks'

const REJECTION_STATUSES: Record<RejectionCode, number> = {
  invalid_json: 400,
  invalid_field: 400,
  unknown_field: 400,
  not_found: 404,
  conflict: 409,
  too_many_types: 409,
  too_large: 413,
}

export function json(status: number, body: string, headers: HttpAnswer['headers'] = {}): HttpAnswer {
  return { status, headers: { 'content-type': 'application/json; charset=utf-8', ...headers }, body }
}

/** An RFC 9457 problem document. */
export function problem(status: number, code: string, detail: string, extra: object = {}): HttpAnswer {
  const body = JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, code, detail, ...extra })
  return json(status, body, {
    'content-type': 'application/problem+json; charset=utf-8',
    'retry-after': status === 503 ? '1' : undefined,
  })
}

export function refusal({ code, message, field }: Rejection): HttpAnswer {
  return problem(REJECTION_STATUSES[code], code, message, { field })
}

export function answerOf(outcome: Outcome): HttpAnswer {
  if (outcome.kind === 'rejected') return refusal(outcome.rejection)
  const isNew = outcome.kind === 'created'
  return json(isNew ? 201 : 200, encodeJob(outcome.job), { location: isNew ? jobPath(outcome.job.job_id) : undefined })
}

/** Safe in Kafka, but not applied within the wait. */
export function accepted(jobId: string): HttpAnswer {
  return json(202, JSON.stringify({ job_id: jobId }), { location: jobPath(jobId) })
}

export function noOwner(shard: number): HttpAnswer {
  return problem(503, 'no_owner', `no server can answer for shard ${shard} just now; nothing was changed`)
}

export function outcomeUnknown(jobId: string, cause: string): HttpAnswer {
  return problem(503, 'outcome_unknown', `the command may or may not take effect: ${cause}`, { job_id: jobId })
}
