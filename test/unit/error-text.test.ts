import { errorText } from '../../src/worker/handlers/error-text'

const coded = (message, code) => Object.assign(new Error(message), { code })
const circular = new Error('outer', { cause: new Error('inner') })
circular.cause.cause = circular

test.each([
  [coded('no cause', 'E1'), 'no cause'],
  ['a string', 'a string'],
  [
    new TypeError('fetch failed', { cause: coded('connect ECONNREFUSED 127.0.0.1:1', 'ECONNREFUSED') }),
    'fetch failed: connect ECONNREFUSED 127.0.0.1:1',
  ],
  [new Error('query failed', { cause: coded('duplicate key', '23505') }), 'query failed: duplicate key (23505)'],
  [
    new Error('fetch failed', {
      cause: Object.assign(new AggregateError([coded('v6', 'A'), coded('v4', 'B')]), { code: 'C' }),
    }),
    'fetch failed: AggregateError (C): v6 (A); v4 (B)',
  ],
  [new Error('saving: disk full', { cause: new Error('disk full') }), 'saving: disk full'],
  [new AggregateError([new Error('a')]), 'AggregateError: a'],
  [[new Error('one'), 'two'], 'one; two'],
  [new Response('', { status: 500 }), 'an HTTP response with the status 500'],
  ['', 'an empty string was thrown'],
  [circular, 'outer: inner'],
  [Object.defineProperty(new Error('odd'), 'cause', { get: () => JSON.parse('') }), 'odd'],
])('an error is recorded with its causes: %#', (error, text) => {
  expect(errorText(error)).toBe(text)
})
