import { readType } from '../../../model/field-readers'
import { readKey } from '../../../model/job-id'
import { KEY_HOLDS } from '../../../model/job-view'
import { KEY_STATES } from '../../../model/key-filter'
import { LIMITS } from '../../../model/limits'
import { count, described, flag, listOf, objectOf, oneOf, orNull, text, time } from '../../../support/json-schema'
import { NEXT_CURSOR, PAGE_QUERY } from '../pages'
import { internalRoute, reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { changeKey, listKeys, listKeySettings, readOneKey, readOwnKey, searchOwnKeys } from './keys'

const KEY_SETTINGS = {
  paused: flag,
  concurrency: described("In place of the type's per_key.concurrency.", orNull(count)),
  rate: described("In place of the type's per_key.rate.", orNull(text)),
  weight: described('The key gets this many times the usual share of turns.', count),
}

export const KEY_HOLD = {
  held: described("What keeps the key's runs from starting.", { enum: [...KEY_HOLDS, null] }),
  until: described('When the hold ends, if that is known.', orNull(time)),
  failed_run: described(
    'The run that must be retried or dismissed.',
    orNull(objectOf({ job_id: text, scheduled_time: time, failed_at: time })),
  ),
}

const LIST_QUERY = {
  prefix: described('Of the key. With it, keys whose runs are all still to come are listed too.', text),
  state: described(
    'A blocked key is held by a failed run. A limited one has a rate, a concurrency or a weight of its own.',
    oneOf(KEY_STATES),
  ),
  ...PAGE_QUERY,
}

const KEY_PAGE = objectOf({
  keys: listOf(ref('Key')),
  cursor: NEXT_CURSOR,
  exact: described('False if there were too many keys to look at all. A prefix or a state finds the rest.', flag),
})

export const KEYS: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/types/{type}/keys',
      role: 'read',
      takesSomeTypes: true,
      query: LIST_QUERY,
      operation: reading('listKeys', "A paced type's keys, those with the most waiting first", KEY_PAGE, [400, 503]),
      hasLargeAnswer: true,
      answer: withBackend((backend, { name, query }) => listKeys(backend, name, query)),
    },
    {
      method: 'GET',
      path: '/types/{type}/key-settings',
      role: 'read',
      takesSomeTypes: true,
      operation: reading(
        'listKeySettings',
        "All of a type's keys that have settings of their own",
        objectOf({ keys: { type: 'object', additionalProperties: objectOf(KEY_SETTINGS) } }),
        [400, 503],
      ),
      hasLargeAnswer: true,
      answer: withBackend((backend, { name }) => listKeySettings(backend, name)),
    },
    {
      method: 'GET',
      path: '/types/{type}/keys/{key}',
      role: 'read',
      takesSomeTypes: true,
      operation: reading('getKey', 'One key of a paced type', ref('Key'), [400, 503]),
      answer: withBackend((backend, { name, key }) => readOneKey(backend, name, key)),
    },
    {
      method: 'PATCH',
      path: '/types/{type}/keys/{key}',
      role: 'operate',
      takesSomeTypes: true,
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        ...reading(
          'changeKey',
          'Pause or limit one key',
          objectOf({ key: text, ...KEY_SETTINGS }),
          [400, 409, 413, 503],
        ),
        body: { content: { 'application/json': ref('KeyChanges') } },
      },
      answer: withBackend((backend, request) =>
        changeKey(backend, request.name, request.key, valuesOf(request), request.actor),
      ),
    },
    {
      method: 'GET',
      path: '/keys',
      role: 'read',
      takesSomeTypes: true,
      query: { type: text, ...LIST_QUERY },
      operation: reading(
        'listKeysByQuery',
        'As GET /types/{type}/keys, for a name that a browser will not put in a path',
        KEY_PAGE,
        [400, 503],
      ),
      hasLargeAnswer: true,
      answer: withBackend((backend, { query }) => listKeys(backend, readType(query.type), query)),
    },
    {
      method: 'PATCH',
      path: '/keys',
      role: 'operate',
      takesSomeTypes: true,
      query: { type: text, key: text },
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        ...reading(
          'changeKeyByQuery',
          'As PATCH /types/{type}/keys/{key}, likewise',
          objectOf({ key: text, ...KEY_SETTINGS }),
          [400, 409, 413, 503],
        ),
        body: { content: { 'application/json': ref('KeyChanges') } },
      },
      answer: withBackend((backend, request) =>
        changeKey(backend, readType(request.query.type), readKey(request.query.key), valuesOf(request), request.actor),
      ),
    },
    internalRoute('keys', searchOwnKeys, { type: text, ...LIST_QUERY }),
    internalRoute('key', readOwnKey, { type: text, key: text }),
  ],
  schemas: {
    Key: objectOf({
      key: text,
      waiting: described('Runs that are due and have not been dispatched.', count),
      running: described('Attempts that have been dispatched and have not ended.', count),
      ...KEY_HOLD,
      ...KEY_SETTINGS,
    }),
    KeyChanges: objectOf({}, { ...KEY_SETTINGS, paused: orNull(flag), weight: orNull(count) }),
  },
}
