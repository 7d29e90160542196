import { flagOfText } from '../../../model/failure-filter'
import { LIMITS } from '../../../model/limits'
import { count, described, flag, listOf, objectOf, orNull, text, time } from '../../../support/json-schema'
import { ok } from '../answers'
import { REQUEST_ID } from '../operation-start'
import { NEXT_CURSOR, PAGE_QUERY } from '../pages'
import { internalRoute, narrowedQuery, reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { groupDead, listDead, listOwnDead, retryDead, showRedrive } from './dead'
import { countOnOwnShards, type CountRequest } from './failure-groups'

const FAILURE_QUERY = {
  type: text,
  from: { ...text, description: 'Failed at or after this time.' },
  to: { ...text, description: 'Failed at or before this time.' },
  error: { ...text, description: 'Any part of the error or its code.' },
  pattern: { ...text, description: "A group's pattern in /dead/groups. With that group's type, it selects the group." },
  group: { ...text, description: 'Another name for pattern.' },
  job_id: text,
  skip_superseded: {
    ...flag,
    description:
      'Leave out runs whose one-off job has succeeded since, or whose job was cancelled. Defaults to true for a redrive, and to false otherwise.',
  },
  skip_expired: { ...flag, description: 'Leave out runs that have expired. A redrive always does.' },
}

export const DEAD: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/dead',
      role: 'read',
      takesSomeTypes: true,
      query: { ...FAILURE_QUERY, ...PAGE_QUERY },
      operation: reading('listFailedRuns', 'Failed runs that have not been retried', ref('FailedRuns'), [400, 503]),
      hasLargeAnswer: true,
      answer: withBackend((backend, request) => listDead(backend, narrowedQuery(request))),
    },
    {
      method: 'GET',
      path: '/dead/groups',
      role: 'read',
      takesSomeTypes: true,
      query: FAILURE_QUERY,
      operation: reading(
        'groupFailedRuns',
        'How many runs have failed with each kind of error',
        ref('FailureGroups'),
        [400, 503],
      ),
      answer: withBackend((backend, request) => groupDead(backend, narrowedQuery(request))),
    },
    {
      method: 'POST',
      path: '/dead/retry',
      role: 'operate',
      takesSomeTypes: true,
      query: { ...FAILURE_QUERY, spread: text, dry_run: { type: 'boolean' }, request_id: REQUEST_ID },
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        id: 'redrive',
        summary: 'Retry every matching failed run; the parameters can be in the body or the query',
        body: {
          content: {
            'application/json': objectOf(
              {},
              { ...FAILURE_QUERY, spread: text, dry_run: { type: 'boolean' }, request_id: REQUEST_ID },
            ),
          },
          isOptional: true,
        },
        answers: {
          200: { schema: ref('Matched'), description: 'What a dry run has found.' },
          202: { schema: ref('Matched'), description: 'The redrive has begun.' },
        },
        problems: [400, 413, 503],
      },
      answer: withBackend((backend, request) => {
        const { query } = request
        return retryDead(backend, { ...query, dry_run: flagOfText(query.dry_run), ...valuesOf(request) }, request)
      }),
    },
    {
      method: 'GET',
      path: '/dead/retry/{id}',
      role: 'read',
      takesSomeTypes: true,
      operation: reading('getRedrive', 'How far a redrive has come', ref('Redrive'), [404, 503]),
      answer: withBackend((backend, request) => showRedrive(backend, request.name, request)),
    },
    {
      ...internalRoute('dead', listOwnDead, { ...FAILURE_QUERY, ...PAGE_QUERY, allowed_types: text }),
      hasLargeAnswer: true,
    },
    {
      method: 'POST',
      path: '/internal/dead/count',
      role: 'server',
      // JSON can double a pattern.
      bodyBytesMax: 2 * LIMITS.failureGroups * LIMITS.patternBytes + LIMITS.commandBytes,
      answer: withBackend(async (backend, { body }) =>
        ok(await countOnOwnShards(backend, JSON.parse(body.toString()) as CountRequest)),
      ),
    },
  ],
  schemas: {
    FailedRuns: objectOf({
      runs: listOf(
        objectOf({
          job_id: text,
          type: text,
          scheduled_time: time,
          attempts: count,
          failed_at: time,
          code: text,
          error: text,
          superseded: described('Its one-off job has succeeded since, or its job has been cancelled.', flag),
          expired: described("It is past its job's expire_after, so it cannot be retried.", flag),
          job_version: described('For if_version. Null if the job has been forgotten.', orNull(count)),
        }),
      ),
      cursor: NEXT_CURSOR,
    }),
    FailureGroups: objectOf({
      matched: count,
      exact: described('False if there were too many to count them all.', flag),
      last_failed_at: described('As "to", it selects only the runs that were counted.', orNull(time)),
      types: listOf(objectOf({ type: text, count })),
      groups: listOf(objectOf({ type: text, pattern: text, count, first_failed_at: time, last_failed_at: time })),
    }),
    Matched: objectOf(
      { matched: count, exact: described('False if there were too many to count them all.', flag) },
      {
        id: text,
        shared: described(
          'In a dry run of a bulk pause or its undoing: how many more jobs it covers that another bulk pause keeps paused.',
          count,
        ),
      },
    ),
    Redrive: objectOf({ id: text, retried: count, done: flag }),
  },
}
