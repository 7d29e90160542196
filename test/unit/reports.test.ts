import { decodeEvent, readReport } from '../../src/protocol/records'
import { messageOf } from '../../src/support/logger'

const read = (fields) =>
  readReport(
    decodeEvent(
      Buffer.from(JSON.stringify({ event: 'attempt.failed', job_id: 'a', scheduled_time: 1, token: 't', ...fields })),
    ),
  )

test.each([{ job_id: 'a\ud83d' }, { token: 7 }, { scheduled_time: '1' }, { scheduled_time: -1 }])(
  'a report with %j names no execution',
  (fields) => {
    expect(read(fields)).toBeNull()
  },
)

test('a long error is cut between characters, and a large result is dropped', () => {
  const { error, result } = read({ error: `x${'😀'.repeat(2000)}`, result: JSON.stringify('x'.repeat(20_000)) })
  expect([error.length, error.isWellFormed(), result]).toEqual([2000, true, undefined])
})

test('whatever a handler throws can be put into words', () => {
  const circular = {}
  circular.self = circular
  const thrown = [
    new Error('no'),
    new TypeError(),
    'text',
    null,
    { code: 7 },
    Object.assign(new Error(), { message: { a: 1 } }),
    Symbol('s'),
    circular,
  ]
  expect(thrown.map(messageOf)).toEqual([
    'no',
    'TypeError',
    'text',
    'null',
    '{"code":7}',
    '{"a":1}',
    'Symbol(s)',
    'an error that cannot be put into words',
  ])
})
