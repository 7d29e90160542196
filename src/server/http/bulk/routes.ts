import { BULK_OPS } from '../../../model/bulk'
import { LIMITS } from '../../../model/limits'
import { count, described, flag, listOf, objectOf, oneOf, orNull, text } from '../../../support/json-schema'
import { REQUEST_ID } from '../operation-start'
import { internalRoute, reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { countOwnJobs, listBulks, showBulk, startBulk, stopBulk } from './bulk'

const FILTER = {
  undoes: described('For resume: the id of a bulk pause. Only the jobs that it has paused are resumed.', text),
  to_type: described('For move, which needs a type too: the type that the jobs get.', text),
  prefix: described('Of the job id.', text),
  type: text,
  status: described('One status, or several as a list or with commas between.', {
    type: ['string', 'array'],
    items: text,
  }),
}

export const BULK: Resource = {
  routes: [
    {
      method: 'POST',
      path: '/bulk',
      role: 'operate',
      takesSomeTypes: true,
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        id: 'startBulk',
        summary: 'Cancel, pause, resume, delete or move every job that fits at least one filter',
        body: {
          content: {
            'application/json': objectOf({ op: oneOf(BULK_OPS) }, { ...FILTER, dry_run: flag, request_id: REQUEST_ID }),
          },
        },
        answers: {
          200: { schema: ref('Matched'), description: 'How many jobs a dry run would change.' },
          202: { schema: ref('Matched'), description: 'The operation has begun.' },
        },
        problems: [400, 404, 409, 413, 503],
      },
      answer: withBackend((backend, request) => startBulk(backend, valuesOf(request), request)),
    },
    {
      method: 'GET',
      path: '/bulk',
      role: 'read',
      takesSomeTypes: true,
      operation: reading('listBulks', 'The latest bulk operations', objectOf({ bulks: listOf(ref('Bulk')) }), [503]),
      answer: withBackend(listBulks),
    },
    {
      method: 'GET',
      path: '/bulk/{id}',
      role: 'read',
      takesSomeTypes: true,
      operation: reading('getBulk', 'How far a bulk operation has come', ref('Bulk'), [404, 503]),
      answer: withBackend((backend, request) => showBulk(backend, request.name, request)),
    },
    {
      method: 'DELETE',
      path: '/bulk/{id}',
      role: 'operate',
      takesSomeTypes: true,
      operation: {
        id: 'stopBulk',
        summary: 'Call a bulk operation off',
        answers: { 202: { schema: objectOf({ id: text }), description: 'Each shard stops after its current step.' } },
        problems: [404, 503],
      },
      answer: withBackend((backend, request) => stopBulk(backend, request.name, request)),
    },
    internalRoute('bulk/count', countOwnJobs, { op: text, allowed_types: text, shared_pauses: flag, ...FILTER }),
  ],
  schemas: {
    Bulk: objectOf({
      id: text,
      op: oneOf(BULK_OPS),
      prefix: orNull(text),
      type: orNull(text),
      status: described('The statuses that it changes.', listOf(text)),
      undoes: described('For a resume: the id of the bulk pause that it undoes.', orNull(text)),
      to_type: described('For a move: the type that the jobs get.', orNull(text)),
      matched: described('How many jobs fitted when it began.', count),
      changed: count,
      done: flag,
      stopped: described('Whether it was called off.', flag),
    }),
  },
}
