import { readType } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { EVENT_LEVELS, PACED_BY_MODE } from '../../../model/type-settings'
import { count, described, flag, listOf, objectOf, orNull, text } from '../../../support/json-schema'
import { readSwitch } from '../query'
import { internalRoute, reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { COUNTS } from '../stats/routes'
import { changeType, listTypes, listTypeSettings, ownTypeTroubles, removeType } from './job-types'

const TYPE_SETTINGS = {
  paused: flag,
  rate: described('The limit on how often attempts start, such as 100/s.', orNull(text)),
  concurrency: orNull(count),
  lead: described('How early executions are published, up to 5s. Workers hold them until they are due.', orNull(text)),
  events: described('"outcomes" leaves out run.queued, and attempt.started for a short attempt.', {
    enum: [...EVENT_LEVELS, null],
  }),
  paced: described(
    'Due runs wait in their shards until workers are ready, so that keys and priorities count. In a change, false opts out, and null leaves it to the first job that has a key or a priority.',
    orNull(flag),
  ),
  per_key: described(
    'Limits for each key. They make the type paced. A change keeps the members that it leaves out, and null clears one.',
    orNull(
      objectOf(
        {},
        { concurrency: orNull(count), rate: orNull(text), ordered: { enum: [true, false, 'strict', null] } },
      ),
    ),
  ),
}

const PACING = described('What paced has been set to: null, true or false.', { enum: Object.keys(PACED_BY_MODE) })

/** Only in the list, and not with counts=false. */
const TYPE_STATE = {
  namespace_paused: described('While it is, no run starts, whatever paused says.', flag),
  counts: objectOf(COUNTS),
  waiting: described(
    "Runs whose time has come, and that have not been dispatched, such as a paced type's backlog.",
    count,
  ),
  overdue: described('Jobs with a run that has missed its alert_after.', count),
  blocked_keys: described('Keys that a failed run holds.', count),
  paused_keys: count,
}

export const TYPES: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/types',
      role: 'monitor',
      takesSomeTypes: true,
      query: {
        counts: {
          type: 'boolean',
          description: 'If false, only types with settings are listed, and no shard is needed.',
        },
      },
      operation: reading(
        'listTypes',
        "Each type's counts, pause and limits",
        objectOf(
          { types: listOf(ref('Type')) },
          { overdue_exact: described('False if there were too many overdue jobs to count them all.', flag) },
        ),
        [503],
      ),
      answer: withBackend((backend, { query, allowedTypes }) =>
        (readSwitch({ counts: 'true', ...query }, 'counts') ? listTypes : listTypeSettings)(backend, allowedTypes),
      ),
    },
    {
      method: 'PATCH',
      path: '/types',
      role: 'operate',
      takesSomeTypes: true,
      query: { type: text },
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        ...reading(
          'changeTypeByQuery',
          'As PATCH /types/{type}, for a name such as ".." that a browser will not put in a path',
          ref('Type'),
          [400, 409, 413, 503],
        ),
        body: { content: { 'application/json': ref('TypeChanges') } },
      },
      answer: withBackend((backend, request) =>
        changeType(backend, readType(request.query.type), valuesOf(request), request.actor),
      ),
    },
    {
      method: 'PATCH',
      path: '/types/{type}',
      role: 'operate',
      takesSomeTypes: true,
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        ...reading(
          'changeType',
          'Pause or limit a type, on every server and worker',
          ref('Type'),
          [400, 409, 413, 503],
        ),
        body: { content: { 'application/json': ref('TypeChanges') } },
      },
      answer: withBackend((backend, request) => changeType(backend, request.name, valuesOf(request), request.actor)),
    },
    {
      method: 'DELETE',
      path: '/types/{type}',
      role: 'operate',
      takesSomeTypes: true,
      operation: reading(
        'removeType',
        'Remove a type that has no unfinished jobs and no workers, with its topic and settings',
        objectOf({ type: text, topic: text }),
        [400, 404, 409, 503],
      ),
      answer: withBackend((backend, { name, actor }) => removeType(backend, name, actor)),
    },
    {
      method: 'DELETE',
      path: '/types',
      role: 'operate',
      takesSomeTypes: true,
      query: { type: text },
      operation: reading(
        'removeTypeByQuery',
        'As DELETE /types/{type}, for a name that a browser will not put in a path',
        objectOf({ type: text, topic: text }),
        [400, 404, 409, 503],
      ),
      answer: withBackend((backend, { query, actor }) => removeType(backend, readType(query.type), actor)),
    },
    internalRoute('type-troubles', ownTypeTroubles),
  ],
  schemas: {
    Type: objectOf({ type: text, ...TYPE_SETTINGS, pacing: PACING }, TYPE_STATE),
    TypeChanges: objectOf({}, TYPE_SETTINGS),
  },
}
