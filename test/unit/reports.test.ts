import fc from 'fast-check'
import { decodeEvent, readReport } from '../../src/protocol/records'
import { readUsualExecution, readUsualReport } from '../../src/protocol/usual-records'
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

describe('the short cuts for usual records', () => {
  const text = fc.oneof({ arbitrary: fc.stringMatching(/^[\w:.-]{1,40}$/), weight: 20 }, fc.string({ unit: 'binary' }))
  const count = fc.oneof({ arbitrary: fc.nat(), weight: 20 }, fc.maxSafeInteger(), fc.double())
  const bytesOf = (fields) => Buffer.from(JSON.stringify(fields))
  const names = { job_id: text, type: text }

  test('read a report as the general path does, or leave it to that', () => {
    const common = { ...names, at: count, scheduled_time: count, attempt: count, token: text, owner: text }
    const start = fc.record({ event: fc.constant('attempt.started'), ...common, lease_ms: count })
    const success = fc.record({
      event: fc.constant('attempt.succeeded'),
      ...common,
      started_at: count,
      duration_ms: count,
      logs: fc.oneof(fc.constant(undefined), text, fc.string({ unit: fc.constantFrom(...'é😀"\\\n\t\0\ud800n ') })),
    })
    const values = fc.sample(fc.oneof(start, success), 3000).map(bytesOf).filter(readUsualReport)
    expect(values.length).toBeGreaterThan(500)
    expect(values.filter((value) => value.includes('\\n')).length).toBeGreaterThan(10)
    for (const value of values) expect(readUsualReport(value)).toEqual(readReport(decodeEvent(value)))
  })

  test('read an execution as JSON.parse does, or leave it to the general path', () => {
    const numbers = { scheduled_time: count, attempt: count, max_attempts: count, timeout_ms: count }
    const record = fc.record({ ...names, ...numbers, token: text, not_before: fc.option(count, { nil: undefined }) })
    const read = (fields) => readUsualExecution(JSON.stringify(fields).slice(0, -1), null)
    const usual = fc.sample(record, 2000).filter(read)
    expect(usual.length).toBeGreaterThan(500)
    for (const fields of usual) expect(read(fields)).toEqual({ ...fields, payload: null })
  })
})
