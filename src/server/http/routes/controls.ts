import { LIMITS } from '../../../model/limits'
import { groupDead, groupOwnDead, listDead, listOwnDead, retryDead, showRedrive } from '../dead/dead'
import { answerForecast, ownForecast } from '../forecast/forecast'
import { listOf, objectOf, ref, text } from '../schemas'
import { changeType, listTypes, removeType } from '../types/job-types'
import { ownPart, PAGE_QUERY, reading, type Route, valuesOf, withBackend } from './route'

const FAILURE_QUERY = {
  type: text,
  from: { ...text, description: 'Failed at or after this time.' },
  to: { ...text, description: 'Failed at or before this time.' },
  error: { ...text, description: 'Any part of the error or its code.' },
  pattern: { ...text, description: 'That of a group in /dead/groups.' },
}
const FORECAST_QUERY = {
  from: { ...text, description: 'The default is the start of the current step.' },
  to: { ...text, description: 'The default is a day later.' },
  step: { ...text, default: '1h' },
}

export const CONTROL_ROUTES: Route[] = [
  {
    method: 'GET',
    path: '/dead',
    query: { ...FAILURE_QUERY, ...PAGE_QUERY },
    operation: reading('listFailedRuns', 'Failed runs that have not been retried', ref('FailedRuns'), [400, 503]),
    hasLargeAnswer: true,
    answer: withBackend((backend, { query }) => listDead(backend, query)),
  },
  {
    method: 'GET',
    path: '/dead/groups',
    query: FAILURE_QUERY,
    operation: reading(
      'groupFailedRuns',
      'How many runs have failed with each kind of error',
      ref('FailureGroups'),
      [400, 503],
    ),
    answer: withBackend((backend, { query }) => groupDead(backend, query)),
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
    method: 'DELETE',
    path: '/types/{type}',
    operation: reading(
      'removeType',
      'Remove a type that has no unfinished jobs and no workers, with its topic and settings',
      objectOf({ type: text, topic: text }),
      [400, 404, 409, 503],
    ),
    answer: withBackend((backend, { name }) => removeType(backend, name)),
  },
  {
    method: 'GET',
    path: '/forecast',
    query: FORECAST_QUERY,
    operation: reading('getForecast', 'How many runs are due in each coming interval', ref('Forecast'), [400, 503]),
    hasLargeAnswer: true,
    answer: withBackend((backend, { query }) => answerForecast(backend, query)),
  },
  { ...ownPart('dead', listOwnDead, { ...FAILURE_QUERY, ...PAGE_QUERY }), hasLargeAnswer: true },
  ownPart('dead/groups', groupOwnDead, FAILURE_QUERY),
  { ...ownPart('forecast', ownForecast, FORECAST_QUERY), hasLargeAnswer: true },
]
