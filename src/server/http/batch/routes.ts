import { LIMITS } from '../../../model/limits'
import { count, listOf, objectOf, orNull, text } from '../../../support/json-schema'
import { ok, problemOf, PROBLEM_DETAILS } from '../answers'
import { ref, type Resource, withBackend } from '../route'
import { applyBatch } from './batch'

export const BATCH: Resource = {
  routes: [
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
      method: 'POST',
      path: '/internal/batch',
      // Commands grow when they are given ids.
      bodyBytesMax: 2 * LIMITS.batchBytes,
      answer: withBackend(async (backend, { body, trace, reserve }) => {
        const results = await applyBatch(backend, body, { isForwarded: true, trace }, reserve)
        return Array.isArray(results) ? ok(results) : problemOf(results)
      }),
    },
  ],
  schemas: {
    BatchResult: objectOf(
      {
        job_id: orNull(text),
        outcome: { type: 'string', enum: ['created', 'changed', 'unchanged', 'accepted', 'rejected', 'unavailable'] },
      },
      { version: count, ...PROBLEM_DETAILS, field: text },
    ),
  },
}
