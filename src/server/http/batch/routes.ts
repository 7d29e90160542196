import { LIMITS } from '../../../model/limits'
import { count, described, flag, listOf, objectOf, orNull, text } from '../../../support/json-schema'
import { ok, PROBLEM_DETAILS, problemOf } from '../answers'
import { readSwitch } from '../query'
import { ref, type Resource, withBackend } from '../route'
import { applyBatch } from './batch'

export const BATCH: Resource = {
  routes: [
    {
      method: 'POST',
      path: '/batch',
      role: 'schedule',
      takesSomeTypes: true,
      query: { dry_run: described('Only check the commands, without a look at the stored jobs.', flag) },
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
      answer: withBackend(async (backend, request) => {
        const { body, reserve, query } = request
        const results = await applyBatch(backend, body, request, reserve, readSwitch(query, 'dry_run'))
        return Array.isArray(results) ? ok({ results }) : problemOf(results)
      }),
    },
    {
      method: 'POST',
      path: '/internal/batch',
      role: 'server',
      // Commands grow when they are given ids.
      bodyBytesMax: 2 * LIMITS.batchBytes,
      answer: withBackend(async (backend, request) => {
        const results = await applyBatch(backend, request.body, request, request.reserve)
        return Array.isArray(results) ? ok(results) : problemOf(results)
      }),
    },
  ],
  schemas: {
    BatchResult: objectOf(
      {
        job_id: orNull(text),
        outcome: {
          type: 'string',
          enum: ['created', 'changed', 'unchanged', 'accepted', 'rejected', 'unavailable', 'valid'],
        },
      },
      { version: count, ...PROBLEM_DETAILS, field: text },
    ),
  },
}
